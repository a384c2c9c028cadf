#include "gpu/ccl/sockets.h"

#include <linux/sockios.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

namespace cnuas::gpu::ccl {

using link::FrameType;
using link::GpuId;

Sockets::Sockets(std::vector<os::Fd> connections, GpuId own_rank)
    : own_rank_(own_rank), readable_(os::checked(epoll_create1(EPOLL_CLOEXEC), "watch the other ranks")) {
  for (os::Fd& connection : connections) {
    epoll_event event{.events = EPOLLIN, .data = {.u64 = peers_.size()}};
    if (connection)
      os::checked(epoll_ctl(readable_.get(), EPOLL_CTL_ADD, connection.get(), &event), "watch a rank");
    peers_.push_back({std::move(connection)});
  }
}

bool Sockets::try_send(GpuId to, FrameType type, Bytes fields, Bytes data) {
  if (!peers_[to].unsent.empty()) return false;
  send(to, type, fields, data);
  return true;
}

void Sockets::send(GpuId to, FrameType type, Bytes fields, Bytes data) {
  Peer& peer = peers_[to];
  const link::Fields header = link::header_of(type, own_rank_, to, fields.size() + data.size());
  for (const Bytes part : {header.bytes(), fields, data})
    peer.unsent.insert(peer.unsent.end(), part.begin(), part.end());
  flush(peer);
}

bool Sockets::flush(Peer& peer) {
  if (peer.unsent.empty()) return false;
  const ssize_t size =
      ::send(peer.socket.get(), peer.unsent.data(), peer.unsent.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (size < 0 && errno == EAGAIN) return false;
  peer.unsent.erase(peer.unsent.begin(), size < 0 ? peer.unsent.end() : peer.unsent.begin() + size);
  return true;
}

bool Sockets::poll(const Receiver& receive) {
  bool moved = false;
  for (Peer& peer : peers_) moved |= flush(peer);
  std::array<epoll_event, 16> ready{};
  const int count = epoll_wait(readable_.get(), ready.data(), ready.size(), 0);
  for (int index = 0; index < count; ++index) read_from(static_cast<GpuId>(ready[index].data.u64), receive);
  return moved || count > 0;
}

void Sockets::read_from(GpuId rank, const Receiver& receive) {
  Peer& peer = peers_[rank];
  peer.received.resize(2 * link::kMaxFrameBytes);
  const ssize_t size =
      recv(peer.socket.get(), &peer.received[peer.filled], peer.received.size() - peer.filled, MSG_DONTWAIT);
  if (size < 0 && errno == EAGAIN) return;
  if (size <= 0) {
    epoll_ctl(readable_.get(), EPOLL_CTL_DEL, peer.socket.get(), nullptr);
    peer = {};
    return receive({FrameType::kKeepalive, rank, own_rank_});
  }
  Bytes rest(peer.received.data(), peer.filled + static_cast<std::size_t>(size));
  while (rest.size() >= link::kHeaderBytes) {
    const std::size_t length =
        link::kHeaderBytes + load_big_endian<std::uint32_t>(&rest[link::kHeaderBytes - 4]);
    if (length > rest.size()) break;
    if (link::Frame frame;
        parse_frame(rest.first(length), frame) == link::Flaw::kNone && frame.source == rank)
      receive(frame);
    rest = rest.subspan(length);
  }
  peer.filled = rest.size();
  std::memmove(peer.received.data(), rest.data(), rest.size());
}

void Sockets::prepare(link::Sleep& sleep) {
  sleep.descriptors.push_back({readable_.get(), POLLIN, 0});
  for (const Peer& peer : peers_) {
    if (!peer.unsent.empty()) sleep.descriptors.push_back({peer.socket.get(), POLLOUT, 0});
  }
}

bool Sockets::is_flushed() const {
  return std::all_of(peers_.begin(), peers_.end(), [](const Peer& peer) { return peer.unsent.empty(); });
}

bool Sockets::is_delivered() const {
  return is_flushed() && std::none_of(peers_.begin(), peers_.end(), [](const Peer& peer) {
           int unsent = 0;
           return peer.socket && ioctl(peer.socket.get(), SIOCOUTQNSD, &unsent) == 0 && unsent != 0;
         });
}

}  // namespace cnuas::gpu::ccl
