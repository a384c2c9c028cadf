// How `cnuas serve` speaks HTTP: its limits, its usual headers, and errors as JSON.
#pragma once

#include <fmt/core.h>

#include <stdexcept>

#include "http/server.h"

namespace cnuas::api {

using http::Request;
using http::Response;

enum Status : unsigned {
  kOk = 200,
  kBadRequest = 400,
  kUnauthorized = 401,
  kForbidden = 403,
  kNotFound = 404,
  kMethodNotAllowed = 405,
  kConflict = 409,
  kContentTooLarge = 413,
  kInternalError = 500,
  kUnavailable = 503,
};

// Ends a request with a status. InputError stands for 400, and Failure for 409.
class HttpError : public std::runtime_error {
 public:
  template <typename... Args>
  HttpError(Status code, fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)), status(code) {}

  Status status;
};

// Both throw to refuse. `screen` sees the request before any of its body is kept.
struct Handlers {
  std::function<void(const Request&)> screen;
  std::function<Response(const Request&)> answer;
};

// On loopback, with a thread for each connection. Port 0 is any free one.
http::Server start_server(std::uint16_t port, const Handlers& handlers);

bool has_hung_up(int socket);
// {"error": WORDS, "kind": ...}
Response error_response(Status status, std::string_view words);

}  // namespace cnuas::api
