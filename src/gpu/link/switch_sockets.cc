#include "gpu/link/switch_sockets.h"

#include <poll.h>
#include <sys/ioctl.h>

#include <random>

#include "gpu/link/management.h"

namespace cnuas::gpu::link {
namespace {

constexpr int kFramesPerTurn = 16;
constexpr std::size_t kBuffersKept = 128;
// A frame shorter than this is copied out, so that a queue of them does not hold a buffer each.
constexpr std::size_t kShortFrameBytes = 16 << 10;
constexpr int kSocketBytes = 1 << 20;

// An empty message reads just as the end does.
bool has_ended(int socket) {
  pollfd state{socket, POLLRDHUP, 0};
  int unread = 0;
  return poll(&state, 1, 0) == 1 && ioctl(socket, FIONREAD, &unread) == 0 && unread == 0;
}

}  // namespace

class SwitchSockets::Connection {
 public:
  Connection(SwitchSockets& owner, std::size_t port, os::Fd socket)
      : owner_(owner),
        device_(owner.device_),
        socket_(std::move(socket)),
        flush_(owner.loop_.scheduler(), [this] { flush(); }),
        lane_(device_.attach(port, [this] { flush_.arm_at_once(); })),
        report_wanted_(port == device_.console_port()) {
    setsockopt(socket_.get(), SOL_SOCKET, SO_SNDBUF, &kSocketBytes, sizeof kSocketBytes);
    if (lane_ != nullptr) flush();
  }
  ~Connection() {
    if (lane_ != nullptr) device_.detach(*lane_);
  }

  bool is_attached() const { return lane_ != nullptr; }

 private:
  void serve(std::uint32_t events) {
    if ((events & ~EPOLLOUT) != 0 && !read_some()) {
      owner_.connections_.erase(this);
      return;
    }
    flush();
  }

  // False at the end. What was sent before it is all read first.
  bool read_some() {
    for (int count = 0; count < kFramesPerTurn && !lane_->paused() && !report_wanted_; ++count) {
      Packet packet{owner_.spare_buffer()};
      const ssize_t size = recv(socket_.get(), packet.memory.get(), kMaxFrameBytes + 1, MSG_DONTWAIT);
      // A client that closed with frames unread gives one reset, ahead of what it sent.
      if (size < 0) return errno == EAGAIN || errno == EINTR || errno == ECONNRESET;
      if (size == 0 && has_ended(socket_.get())) return false;
      packet.size = static_cast<std::size_t>(size);
      if (lane_->port() == device_.console_port()) {
        report_wanted_ = true;
      } else {
        device_.receive(*lane_, packet.size < kShortFrameBytes ? Packet::make(packet.bytes()) : packet);
      }
    }
    return true;
  }

  void flush() {
    if (report_wanted_) send_report();
    while (const Packet* packet = lane_->next()) {
      const int memory = packet->brings_shared_memory ? device_.fast_path().file() : -1;
      const bool sent =
          os::send_with_fds(socket_.get(), packet->bytes(), {&memory, memory < 0 ? 0U : 1U}) >= 0;
      if (!sent && errno != EPIPE && errno != ECONNRESET) break;
      device_.pop(*lane_, sent ? Counter::kTxFrames : Counter::kDropLaneClosed);
    }
    const bool has_output = report_wanted_ || lane_->next() != nullptr;
    const std::uint32_t events =
        (lane_->paused() || report_wanted_ ? 0U : EPOLLIN) | (has_output ? EPOLLOUT : 0U);
    // A watch for nothing would still report a hang-up, again and again.
    if (events == 0) return watch_.reset();
    if (watch_) return watch_->set_events(events);
    watch_.emplace(owner_.loop_, socket_.get(), events, [this](std::uint32_t ready) { serve(ready); });
  }

  void send_report() {
    report_wanted_ = false;
    if (!device_.ports()[lane_->port()].enabled) return;
    const std::string text = render_telemetry(telemetry(device_));
    report_wanted_ =
        send(socket_.get(), text.data(), text.size(), MSG_DONTWAIT | MSG_NOSIGNAL) < 0 && errno == EAGAIN;
  }

  SwitchSockets& owner_;
  Switch& device_;
  os::Fd socket_;
  Timer flush_;
  Switch::Lane* lane_;
  bool report_wanted_;
  std::optional<os::Watch> watch_;
};

SwitchSockets::SwitchSockets(os::EventLoop& loop, Switch& device, const std::filesystem::path& directory)
    : loop_(loop), device_(device) {
  std::filesystem::create_directories(directory);
  for (std::size_t port = 0; port < device.ports().size(); ++port) {
    ports_.emplace_back(loop, directory / port_socket(port), SOCK_SEQPACKET, [this, port](os::Fd socket) {
      auto connection = std::make_unique<Connection>(*this, port, std::move(socket));
      const Connection* key = connection.get();
      if (key->is_attached()) connections_.emplace(key, std::move(connection));
    });
  }
  management_.emplace(
      loop, directory / kManagementSocket,
      [&device](std::string_view line, const os::LineServer::Reply& reply) {
        reply(answer_line(device, line));
      },
      refusal_line("the request is longer than the limit of 1 MiB"));
}

SwitchSockets::~SwitchSockets() = default;

// Freeing each buffer would have the allocator give its pages back and fault them in again.
std::shared_ptr<std::uint8_t[]> SwitchSockets::spare_buffer() {
  for (const auto& buffer : buffers_) {
    if (buffer.use_count() == 1) return buffer;
  }
  std::shared_ptr<std::uint8_t[]> buffer = Packet::make({}, {}, kMaxFrameBytes + 1).memory;
  if (buffers_.size() < kBuffersKept) buffers_.push_back(buffer);
  return buffer;
}

std::uint64_t new_fabric_id() {
  std::random_device source;
  return std::uint64_t{source()} << 32 | source() | 1;
}

}  // namespace cnuas::gpu::link
