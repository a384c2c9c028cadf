// A stream socket that carries messages, on the event loop. It never blocks.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "base/bytes.h"
#include "os/event_loop.h"

namespace cnuas::os {

class Stream {
 public:
  // Given the bytes that are waiting, it handles the first message and gives its size, or 0 if that is not
  // whole yet. It must close() on one that is too long to wait for. It must not destroy the stream.
  using Reader = std::function<std::size_t(Bytes)>;

  Stream(EventLoop& loop, Fd socket, Reader reader);

  // What the peer has no room for is queued; the caller bounds backlog(). After the end, it is dropped.
  void send(Bytes message, Bytes more = {});
  std::size_t backlog() const { return unsent_.size(); }

  // For a reader: the descriptors that came with the message in hand, which is `size` long.
  std::vector<Fd> take_descriptors(std::size_t size);

  // Also happens when the peer closes.
  void close();
  bool closed() const { return !socket_; }
  // It must not destroy the stream.
  std::function<void()> on_close;

 private:
  struct Attachment {
    std::uint64_t end = 0;  // of the read that brought it, counted from the start of the stream
    Fd descriptor;
  };

  void receive();
  void flush();

  Fd socket_;
  Reader reader_;
  std::vector<std::uint8_t> received_;
  std::size_t filled_ = 0;
  std::uint64_t consumed_ = 0;
  std::deque<Attachment> attachments_;
  std::vector<std::uint8_t> unsent_;
  std::optional<Watch> watch_;
};

}  // namespace cnuas::os
