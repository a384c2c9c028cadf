// An HTTP server that knows nothing of what it serves. Only server.cc sees libmicrohttpd.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "os/event_loop.h"

struct MHD_Daemon;
struct MHD_OptionItem;

namespace cnuas::http {

struct Request {
  std::string method;
  std::string path;                               // decoded
  std::multimap<std::string, std::string> query;  // decoded
  std::map<std::string, std::string> headers;     // names in lower case; repeats are joined with commas
  std::optional<std::pair<std::string, std::string>> basic_credentials;
  std::string body;
  bool too_large = false;  // and then there is no body
  // Shows POLLRDHUP once the client has gone or the server is stopping, which ends whatever waits.
  int socket = -1;

  std::string header(const std::string& name) const;  // empty if there is none
};

struct Response {
  std::string content_type;  // may be empty
  std::string body;
  unsigned status = 200;
  std::map<std::string, std::string> headers;
  // For a body of unknown length, on a server with threads: waits for the piece after `body` and the earlier
  // ones, and gives nothing at the end. If it throws, the connection is cut, so that the client can tell.
  std::function<std::optional<std::string>()> next_piece;
};

// The handlers must not throw.
struct ServerSpec {
  std::string address = "127.0.0.1";
  std::uint16_t port = 0;         // 0 is any free one
  bool port_is_reserved = false;  // by os::reserve_loopback()
  std::size_t max_body_bytes = 0;
  unsigned max_connections = 0;  // other users of the machine get at most half
  // How long a connection may be silent between requests, or in the middle of one.
  unsigned idle_seconds = 0;
  // If there is one, it may refuse a request before any of its body is kept.
  std::function<std::optional<Response>(const Request&)> screen;
  std::function<Response(const Request&)> answer;
};

struct Certificate {
  std::string certificate, key;  // PEM
};

// The constructors throw std::system_error if the port cannot be had.
class Server {
 public:
  // Plain HTTP, with a thread for each connection, so a handler may wait.
  explicit Server(ServerSpec spec);
  // HTTPS, on the event loop's thread.
  Server(ServerSpec spec, Certificate certificate, os::EventLoop& loop);
  ~Server();
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  std::uint16_t port() const { return spec_.port; }

 private:
  void start(unsigned flags, std::vector<MHD_OptionItem> options);
  void take_turn();

  ServerSpec spec_;
  Certificate certificate_;
  std::atomic<int> room_for_other_users_ = 0;
  MHD_Daemon* daemon_ = nullptr;
  std::optional<os::Watch> watch_;
  std::optional<Timer> timeout_;
};

}  // namespace cnuas::http
