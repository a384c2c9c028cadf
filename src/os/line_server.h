// Requests and replies on a stream UNIX socket, one line each. What a line means is up to the user.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "os/unix_socket.h"

namespace cnuas::os {

inline constexpr std::size_t kMaxRequestLineBytes = 1 << 20;
inline constexpr std::size_t kMaxReplyLineBytes = 256 << 20;

// Never blocks. A client's next request is read only when its last reply has gone out, so one that stops
// reading holds one reply's worth of memory and delays nobody else.
class LineServer {
 public:
  // Takes the reply, which has no newline in it. Call it once, at any later time; if the client or the
  // server has gone by then, it does nothing.
  using Reply = std::function<void(std::string)>;
  // `request` has no line ending, and is valid during the call only. The handler must not throw, nor
  // destroy the server.
  using Handler = std::function<void(std::string_view request, Reply reply)>;

  // A request over kMaxRequestLineBytes is answered with `too_long_reply`, and its connection is closed.
  LineServer(EventLoop& loop, std::filesystem::path path, Handler handler, std::string too_long_reply);
  ~LineServer();

 private:
  class Connection;

  Handler handler_;
  std::string too_long_reply_;
  std::map<const Connection*, std::shared_ptr<Connection>> connections_;
  UnixListener listener_;
};

// The other end, for programs that can afford to block. Everything here throws std::system_error.
class LineClient {
 public:
  explicit LineClient(const std::filesystem::path& path);

  // Fails with ETIMEDOUT if the server is silent for `patience`, and with ECONNRESET if it goes away.
  std::string ask(std::string_view request, Duration patience);

 private:
  Fd socket_;
};

}  // namespace cnuas::os
