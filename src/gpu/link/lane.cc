#include "gpu/link/lane.h"

#include <sys/mman.h>

#include "base/error.h"
#include "os/unix_socket.h"

namespace cnuas::gpu::link {
namespace {

using namespace std::chrono_literals;

constexpr int kWelcomeMilliseconds = 60'000;
constexpr int kFramesPerPoll = 8;
constexpr int kSocketBytes = 1 << 20;
// Nobody rings when an inbox has room again.
constexpr Duration kInboxRetry = 300us;

[[noreturn]] void report_link_down(std::uint16_t port) {
  throw Failure("the CnuasLink cable on port {} is down; see `cnuas link`", port);
}

[[noreturn]] void report_switch_gone() {
  throw Failure("the CnuasLink switch has gone; the lab may be down");
}

}  // namespace

Lane::Lane(Cable cable, bool may_share_memory)
    : cable_(std::move(cable)), address_{kBroadcast}, buffer_(kMaxFrameBytes) {
  const int socket = cable_.socket.get();
  setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &kSocketBytes, sizeof kSocketBytes);
  send_switched(kTheSwitch, FrameType::kDiscovery, {}, {});
  Frame frame;
  std::vector<os::Fd> files;
  // Somebody's broadcast may come first.
  while (frame.source != kTheSwitch) {
    pollfd answered{socket, POLLIN, 0};
    TEMP_FAILURE_RETRY(::poll(&answered, 1, kWelcomeMilliseconds));
    const ssize_t size = os::receive_with_fds(socket, buffer_, files);
    if (size <= 0) throw Failure("the CnuasLink switch does not answer; a port takes 256 lanes at most");
    parse_frame({buffer_.data(), static_cast<std::size_t>(size)}, frame);
  }
  address_ = {frame.destination, Welcome::read(frame.payload)};
  if (!address_.place.link_up) report_link_down(address_.place.port);
  ports_in_use_.insert(address_.place.port);

  const int file = files.empty() ? cable_.shared_memory.get() : files.front().get();
  void* memory = may_share_memory && address_.place.inbox < kInboxes
                     ? mmap(nullptr, kSharedBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                     : MAP_FAILED;
  if (memory == MAP_FAILED) {
    address_.place.inbox = Welcome::kNoInbox;
    return;
  }
  inboxes_ = static_cast<Inbox*>(memory);
  own_ = &inboxes_[address_.place.inbox];
}

Lane::~Lane() {
  if (inboxes_ != nullptr) munmap(inboxes_, kSharedBytes);
}

void Lane::add_peer(const Address& peer) {
  ports_in_use_.insert(peer.place.port);
  if (own_ != nullptr && peer.place.inbox < kInboxes) fast_peers_[peer.id] = &inboxes_[peer.place.inbox];
}

bool Lane::try_send(GpuId to, FrameType type, Bytes fields, Bytes data) {
  const auto fast = fast_peers_.find(to);
  if (fast == fast_peers_.end()) return send_switched(to, type, fields, data);
  const std::size_t payload = fields.size() + data.size();
  Inbox& inbox = *fast->second;
  if (!inbox.try_put(header_of(type, address_.id, to, payload).bytes(), fields, data)) {
    inbox_was_full_ = true;
    return false;
  }
  own_->sent_bytes.fetch_add(kHeaderBytes + payload, std::memory_order_relaxed);
  if (inbox.asleep != 0 && inbox.asleep.exchange(0) != 0) sleepers_.insert(to);
  wake_sleepers();
  return true;
}

// The doorbell goes through the switch, which reaches guests too.
void Lane::wake_sleepers() {
  std::erase_if(sleepers_, [&](GpuId id) { return send_switched(id, FrameType::kDoorbell, {}, {}); });
}

bool Lane::send_switched(GpuId to, FrameType type, Bytes fields, Bytes data) {
  const Fields header = header_of(type, address_.id, to, fields.size() + data.size());
  const auto part = [](Bytes bytes) { return iovec{const_cast<std::uint8_t*>(bytes.data()), bytes.size()}; };
  std::array parts{part(header.bytes()), part(fields), part(data)};
  const msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  if (sendmsg(cable_.socket.get(), &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0) return true;
  if (errno == EPIPE || errno == ECONNRESET) report_switch_gone();
  socket_was_full_ = true;
  return false;
}

bool Lane::poll(const Receiver& receive) {
  wake_sleepers();
  int count = 0;
  for (std::optional<Bytes> bytes; own_ != nullptr && count < kFramesPerPoll && (bytes = own_->front());
       ++count) {
    own_->received_bytes.fetch_add(bytes->size(), std::memory_order_relaxed);
    if (Frame frame; parse_frame(*bytes, frame) == Flaw::kNone) receive(frame);
    own_->pop();
  }
  return poll_switch(receive) || count != 0;
}

bool Lane::poll_switch(const Receiver& receive) {
  for (int count = 0; count < kFramesPerPoll; ++count) {
    const ssize_t size = recv(cable_.socket.get(), buffer_.data(), buffer_.size(), MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN) return count != 0;
    if (size <= 0) report_switch_gone();
    Frame frame;
    if (parse_frame({buffer_.data(), static_cast<std::size_t>(size)}, frame) != Flaw::kNone) continue;
    if (frame.type == FrameType::kDoorbell && frame.source == kTheSwitch) {
      const auto port = FieldReader(frame.payload).take<std::uint16_t>();
      if (ports_in_use_.contains(port)) report_link_down(port);
    } else if (!frame.payload.empty()) {
      receive(frame);
    }
  }
  return true;
}

void Lane::prepare(Sleep& sleep) {
  const bool wants_room = std::exchange(socket_was_full_, false);
  sleep.descriptors.push_back(
      {cable_.socket.get(), static_cast<short>(POLLIN | (wants_room ? POLLOUT : 0)), 0});
  if (std::exchange(inbox_was_full_, false)) sleep.no_longer_than(kInboxRetry);
  if (own_ == nullptr) return;
  own_->asleep = 1;
  if (own_->front()) sleep.no_longer_than({});
}

}  // namespace cnuas::gpu::link
