// An HTTP server on loopback, with a thread for each connection. Only http.cc sees libmicrohttpd.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

struct MHD_Daemon;

namespace cnuas::api {

// Far above real use: the largest body is a command line, and a browser opens six connections.
inline constexpr std::size_t kMaxBodyBytes = 256 << 10;
inline constexpr std::size_t kMaxHeaderBytes = 32 << 10;
inline constexpr unsigned kMaxConnections = 256;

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

struct Request {
  std::string method;
  std::string path;                               // decoded
  std::multimap<std::string, std::string> query;  // decoded
  std::map<std::string, std::string> headers;     // names in lower case; repeats are joined with commas
  std::string body;
  // Shows POLLRDHUP once the client has gone or the server is stopping, which ends whatever waits.
  int socket = -1;

  std::string header(const std::string& name) const;  // empty if there is none
};

struct Response {
  std::string content_type;
  std::string body;
  Status status = kOk;
  std::map<std::string, std::string> headers;
  // For a body of unknown length: waits for the piece after `body` and the earlier ones, and gives nothing at
  // the end. If it throws, the connection is cut, so that the client can tell.
  std::function<std::optional<std::string>()> next_piece;
};

// Both throw to refuse. `screen` sees the request before any of its body is kept.
struct Handlers {
  std::function<void(const Request&)> screen;
  std::function<Response(const Request&)> answer;
};

class HttpServer {
 public:
  // Port 0 is any free one.
  HttpServer(std::uint16_t port, Handlers handlers);
  ~HttpServer();
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;

  std::uint16_t port() const { return port_; }

 private:
  Handlers handlers_;
  std::uint16_t port_ = 0;
  MHD_Daemon* daemon_ = nullptr;
};

bool has_hung_up(int socket);
// {"error": WORDS, "kind": ...}
Response error_response(Status status, std::string_view words);

}  // namespace cnuas::api
