#include "rdma/host/connection.h"

#include <array>

#include "os/unix_peer.h"
#include "os/unix_socket.h"
#include "rdma/nic/verb_error.h"

namespace cnuas::rdma::host {

Connection::Connection(os::EventLoop& loop, Vigil& vigil, os::Fd socket, Open open,
                       std::function<void(Connection&)> on_closed)
    : socket_(std::move(socket)),
      open_(std::move(open)),
      on_closed_(std::move(on_closed)),
      watch_(loop, socket_.get(), EPOLLIN, [this, &vigil](std::uint32_t) {
        vigil.on_call();
        // The callback is moved out first, because it destroys this object.
        if (!take_request()) std::exchange(on_closed_, nullptr)(*this);
      }) {
  // A forked child may use its parent's file, so each call says who made it.
  const int on = 1;
  os::checked(setsockopt(socket_.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on),
              "ask for callers' credentials");
}

// False if the program has closed the file, or broken the protocol.
bool Connection::take_request() {
  static thread_local std::array<std::uint8_t, kMaxMessageSize> message;
  descriptors_.clear();
  const ssize_t size = os::receive_with_fds(socket_.get(), message, descriptors_, &caller_);
  if (size < 0 && errno == EAGAIN) return true;
  if (size < static_cast<ssize_t>(sizeof request_) || in_call_) return false;

  std::memcpy(&request_, message.data(), sizeof request_);
  body_.assign(message.begin() + sizeof request_, message.begin() + size);
  reply_.resize(sizeof(Reply));
  store_count_ = 0;
  in_call_ = true;
  finish_on_error(*this, [this] { file_ ? file_->handle(*this) : open_device(); });
  return true;
}

void Connection::open_device() {
  if (request_.call != Call::kOpen || request_.argument != kProtocolVersion) return finish(-EPROTO);
  // Not caller_: this message may have been sent before we asked for credentials.
  const ucred peer = os::peer_of(socket_.get());
  std::string device(body_.begin(), body_.end());
  file_ = open_(device, peer.pid);
  device_ = std::move(device);
  opener_ = peer.pid;
  send_reply(0, file_->descriptors_for_program());
}

void Connection::append_store(const Store& store, Bytes bytes) {
  for (const Bytes part : {bytes_of(store), bytes}) reply_.insert(reply_.end(), part.begin(), part.end());
  ++store_count_;
}

void Connection::store(std::uint64_t address, Bytes bytes) {
  append_store({.address = address, .size = static_cast<std::uint32_t>(bytes.size())}, bytes);
}

void Connection::store_descriptor(std::uint64_t address, os::Fd fd, Store::Kind kind) {
  append_store({.address = address, .kind = kind}, {});
  reply_descriptors_.push_back(std::move(fd));
}

void Connection::finish(std::int64_t result) {
  std::vector<int> descriptors;
  for (const os::Fd& fd : reply_descriptors_) descriptors.push_back(fd.get());
  send_reply(result, descriptors);
  reply_descriptors_.clear();
}

void Connection::send_reply(std::int64_t result, std::span<const int> descriptors) {
  const Reply header{.result = result, .store_count = store_count_};
  std::memcpy(reply_.data(), &header, sizeof header);
  in_call_ = false;
  // There is always room for one reply. A program that does not take them loses the file, as at a close.
  if (os::send_with_fds(socket_.get(), reply_, descriptors) < 0) shutdown(socket_.get(), SHUT_RDWR);
}

void finish_on_error(SystemCall& call, const std::function<void()>& work) {
  try {
    work();
  } catch (const VerbError& error) {
    call.finish(-error.code());
  } catch (const std::system_error& error) {
    call.finish(-error.code().value());
  }
}

}  // namespace cnuas::rdma::host
