// Bytes to and from a terminal, a pipe or a stream socket, on the event loop. Like a UART, it never blocks,
// and loses what the other end leaves unread for too long. SIGPIPE must be ignored.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "os/event_loop.h"

namespace cnuas::os {

class SerialLine {
 public:
  using Receiver = std::function<void(Bytes)>;

  // Neither callback may destroy the line.
  SerialLine(EventLoop& loop, Fd device, Receiver receiver, std::function<void()> on_close = {});

  // All of it, or past the limit of what may be waiting, none.
  void send(Bytes bytes);
  void send(std::string_view text) {
    send({reinterpret_cast<const std::uint8_t*>(text.data()), text.size()});
  }
  bool closed() const { return !watch_; }

 private:
  void receive();
  void flush();

  Fd device_;
  Receiver receiver_;
  std::function<void()> on_close_;
  std::string unsent_;
  std::optional<Watch> watch_;
};

// A receiver that hands on whole lines, without their ends. A line of over a megabyte is lost.
SerialLine::Receiver split_lines(std::function<void(std::string_view)> take_line);

// A pseudo-terminal in raw mode, which only our user can open.
struct Pty {
  Pty();

  Fd ours;
  std::string path;
  Fd held_open;  // the other end, without which ours would hang up between one program and the next
};

// Opens a terminal in raw mode.
Fd open_terminal(const std::string& path);

}  // namespace cnuas::os
