#include "api/http.h"

#include <poll.h>

#include <nlohmann/json.hpp>
#include <system_error>

#include "api/json_text.h"
#include "base/error.h"

namespace cnuas::api {
namespace {

// Far above real use: the largest body is a command line, and a browser opens six connections.
constexpr std::size_t kMaxBodyBytes = 256 << 10;
constexpr unsigned kMaxConnections = 256;
constexpr unsigned kIdleSeconds = 30;

const std::map<std::string, std::string> kUsualHeaders{
    {"Cache-Control", "no-store"},
    {"Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "same-origin"},  // the page's address holds the token
    {"X-Content-Type-Options", "nosniff"}};

std::string_view kind_of(Status status) {
  switch (status) {
    case kUnauthorized:
    case kForbidden: return "refused";
    case kConflict:
    case kInternalError: return "failure";
    case kUnavailable: return "no_lab";
    default: return "input";
  }
}

Response response_to_exception() {
  try {
    throw;
  } catch (const HttpError& error) {
    return error_response(error.status, error.what());
  } catch (const InputError& error) {
    return error_response(kBadRequest, error.what());
  } catch (const Failure& error) {
    return error_response(kConflict, error.what());
  } catch (const std::exception& error) {
    return error_response(kInternalError, error.what());
  }
}

Response with_usual_headers(Response response) {
  response.headers.insert(kUsualHeaders.begin(), kUsualHeaders.end());
  return response;
}

}  // namespace

http::Server start_server(std::uint16_t port, const Handlers& handlers) {
  const auto screen = [check = handlers.screen](const Request& request) -> std::optional<Response> {
    try {
      check(request);
      return std::nullopt;
    } catch (const std::exception&) {
      return with_usual_headers(response_to_exception());
    }
  };
  const auto answer = [respond = handlers.answer](const Request& request) {
    try {
      if (request.too_large)
        throw HttpError(kContentTooLarge, "the body is longer than the limit of {} bytes", kMaxBodyBytes);
      return with_usual_headers(respond(request));
    } catch (const std::exception&) {
      return with_usual_headers(response_to_exception());
    }
  };
  try {
    return http::Server({.port = port,
                         .max_body_bytes = kMaxBodyBytes,
                         .max_connections = kMaxConnections,
                         .idle_seconds = kIdleSeconds,
                         .screen = screen,
                         .answer = answer});
  } catch (const std::system_error& error) {
    throw Failure("cannot listen on port {}: {}; give another --port, or none for any that is free", port,
                  error.code().message());
  }
}

bool has_hung_up(int socket) {
  pollfd watched{socket, POLLRDHUP, 0};
  return poll(&watched, 1, 0) > 0;
}

Response error_response(Status status, std::string_view words) {
  Response response{"application/json", json_text({{"error", words}, {"kind", kind_of(status)}}) + "\n",
                    status};
  if (status == kUnauthorized) response.headers["WWW-Authenticate"] = "Bearer";
  return response;
}

}  // namespace cnuas::api
