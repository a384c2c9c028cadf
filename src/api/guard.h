// Who may ask. The token runs programs as its user, and loopback is open to other users and to every web
// page.
#pragma once

#include <string>

#include "api/http.h"

namespace cnuas::api {

inline constexpr char kTokenVariable[] = "CNUAS_TOKEN";
inline constexpr char kTokenParameter[] = "token";

// $CNUAS_TOKEN, or else a random one. It needs no escaping in a URL or a page.
std::string choose_token();

// Throws HttpError for a foreign Host, another origin, or a missing or wrong token.
void check_caller(const Request& request, const std::string& token);

}  // namespace cnuas::api
