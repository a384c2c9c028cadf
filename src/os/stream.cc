#include "os/stream.h"

#include <cerrno>

#include "os/unix_socket.h"

namespace cnuas::os {
namespace {

constexpr std::size_t kReadSize = 64 << 10;

}  // namespace

Stream::Stream(EventLoop& loop, Fd socket, Reader reader)
    : socket_(std::move(socket)), reader_(std::move(reader)) {
  watch_.emplace(loop, socket_.get(), EPOLLIN, [this](std::uint32_t events) {
    if ((events & EPOLLOUT) != 0) flush();
    if (events != EPOLLOUT && !closed()) receive();
  });
}

void Stream::send(Bytes message, Bytes more) {
  if (closed()) return;
  const bool waiting_for_room = !unsent_.empty();
  unsent_.insert(unsent_.end(), message.begin(), message.end());
  unsent_.insert(unsent_.end(), more.begin(), more.end());
  if (!waiting_for_room) flush();
}

// A broken socket is left for receive() to close, once it has read what the peer sent last.
void Stream::flush() {
  const ssize_t sent = send_with_fds(socket_.get(), unsent_, {});
  if (sent >= 0) {
    unsent_.erase(unsent_.begin(), unsent_.begin() + sent);
  } else if (errno != EAGAIN) {
    unsent_.clear();
  }
  if (watch_) watch_->set_events(unsent_.empty() ? EPOLLIN : EPOLLIN | EPOLLOUT);
}

void Stream::receive() {
  if (received_.size() < filled_ + kReadSize) received_.resize(filled_ + kReadSize);
  std::vector<Fd> descriptors;
  const ssize_t size = receive_with_fds(socket_.get(), MutableBytes(received_).subspan(filled_), descriptors);
  if (size < 0 && errno == EAGAIN) return;
  if (size <= 0) return close();
  filled_ += size;
  // Linux ends a read at a message with descriptors, so they belong to the one that holds its last byte.
  for (Fd& descriptor : descriptors) attachments_.push_back({consumed_ + filled_, std::move(descriptor)});

  Bytes waiting(received_.data(), filled_);
  while (!waiting.empty() && !closed()) {
    const std::size_t used = reader_(waiting);
    if (used == 0) break;
    take_descriptors(used);
    consumed_ += used;
    waiting = waiting.subspan(used);
  }
  std::memmove(received_.data(), waiting.data(), waiting.size());
  filled_ = waiting.size();
}

std::vector<Fd> Stream::take_descriptors(std::size_t size) {
  std::vector<Fd> taken;
  for (; !attachments_.empty() && attachments_.front().end <= consumed_ + size; attachments_.pop_front()) {
    taken.push_back(std::move(attachments_.front().descriptor));
  }
  return taken;
}

void Stream::close() {
  if (!closed() && on_close) on_close();
  watch_.reset();
  socket_ = Fd();
  unsent_.clear();
}

}  // namespace cnuas::os
