// Routes that are not one of the daemon's operations run `cnuas` itself, so they do just what it does.
#pragma once

#include "api/http.h"
#include "api/routes.h"

namespace cnuas::api {

// What is kept of a command's output when it is not streamed.
inline constexpr std::size_t kMaxOutputBytes = 16 << 20;
// A client that accepts this type gets the standard output as it comes.
inline constexpr char kStreamType[] = "application/octet-stream";

// The command is ended if the client goes first.
Response run_command(const Route& route, const nlohmann::json& arguments, const Request& request);

}  // namespace cnuas::api
