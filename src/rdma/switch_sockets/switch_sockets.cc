#include "rdma/switch_sockets/switch_sockets.h"

#include <fmt/core.h>
#include <poll.h>

#include <deque>

#include "os/line_server.h"
#include "rdma/switch/management.h"

namespace cnuas::rdma {
namespace {

// Frames that wait for a slow client, beyond what its socket holds. InfiniBand is held back at the first
// figure, and Ethernet is dropped at the second.
constexpr std::size_t kHighWater = 256;
constexpr std::size_t kMaxWaiting = 2048;
// So that one busy client cannot keep the loop from the others.
constexpr int kMaxReadsPerTurn = 64;

// Each is here once per end. Switches share this because a cable between two can have a client at both ends,
// and then the last to leave puts it back.
thread_local std::map<Port*, Port*> displaced_cables;

// A connected process, in the place of the port's cable.
class Client {
 public:
  Client(os::EventLoop& loop, os::Fd socket, Port& switch_port, SwitchCounters& counters,
         std::function<void()> on_gone)
      : socket_(std::move(socket)),
        switch_port_(switch_port),
        counters_(counters),
        on_gone_(std::move(on_gone)),
        end_(loop.scheduler(), [this](std::vector<Frame>& frames) { pass_out(frames); }),
        watch_(loop, socket_.get(), EPOLLIN, [this](std::uint32_t events) { serve(events); }),
        credit_subscription_(end_.credit_observers().add([this] { update_watch(); })) {
    if (Port* peer = switch_port.peer())
      displaced_cables.insert({{&switch_port, peer}, {peer, &switch_port}});
    end_.plug_into(switch_port);
  }

  ~Client() {
    const auto cable = displaced_cables.find(&switch_port_);
    if (cable == displaced_cables.end() || cable->second->peer() != nullptr) return;
    Port& far_end = *cable->second;
    displaced_cables.erase(&switch_port_);
    displaced_cables.erase(&far_end);
    switch_port_.plug_into(far_end);
  }

  bool has_hung_up() const {
    pollfd state{.fd = socket_.get(), .events = POLLRDHUP};
    return poll(&state, 1, 0) > 0;
  }

  // False at the end of its input.
  bool pass_in(int max_frames) {
    for (int i = 0; i < max_frames; ++i) {
      std::uint8_t buffer[Frame::kMaxSize];
      const ssize_t size = recv(socket_.get(), buffer, sizeof buffer, MSG_DONTWAIT | MSG_TRUNC);
      if (size < 0)
        return errno == EAGAIN || errno == ECONNRESET;  // after a reset, what it sent is still there
      if (size == 0 && has_hung_up()) return false;
      if (static_cast<std::size_t>(size) > sizeof buffer) {
        counters_.add(SwitchCounter::kDropOversized);
      } else if (!end_.send(Frame(Bytes(buffer, size)))) {
        counters_.add(SwitchCounter::kDropLinkDown);
      }
    }
    return true;
  }

 private:
  void serve(std::uint32_t events) {
    if ((events & ~EPOLLOUT) != 0 && !pass_in(kMaxReadsPerTurn)) return std::function(on_gone_)();
    flush();
  }

  void pass_out(std::vector<Frame>& frames) {
    for (Frame& frame : frames) {
      if (waiting_.empty() && write(frame)) continue;
      if (waiting_.size() < kMaxWaiting) {
        frame.escort() = {};  // a client that does not read is as silent as one that does not answer
        waiting_.push_back(std::move(frame));
      } else {
        counters_.add(SwitchCounter::kDropClientStalled);
      }
    }
    update_watch();
  }

  // False if there is no room. Any other failure means that the client has gone, which reading will show.
  bool write(const Frame& frame) {
    return send(socket_.get(), frame.bytes().data(), frame.size(), MSG_DONTWAIT | MSG_NOSIGNAL) >= 0 ||
           errno != EAGAIN;
  }

  void flush() {
    while (!waiting_.empty() && write(waiting_.front())) waiting_.pop_front();
    update_watch();
  }

  void update_watch() {
    end_.withhold_credits(waiting_.size() >= kHighWater);
    watch_.set_events((end_.has_credits() ? std::uint32_t{EPOLLIN} : 0) |
                      (waiting_.empty() ? 0 : std::uint32_t{EPOLLOUT}));
  }

  os::Fd socket_;
  Port& switch_port_;
  SwitchCounters& counters_;
  std::function<void()> on_gone_;
  std::deque<Frame> waiting_;
  Port end_;
  os::Watch watch_;
  Subscription credit_subscription_;
};

}  // namespace

class SwitchSockets::PortSocket {
 public:
  PortSocket(os::EventLoop& loop, Switch& device, std::size_t index, const std::filesystem::path& path)
      : listener_(loop, path, SOCK_SEQPACKET, [this, &loop, &device, index](os::Fd socket) {
          // One that has just hung up is no reason to turn its successor away.
          if (client_ && !client_->has_hung_up()) return;
          if (client_) client_->pass_in(kMaxWaiting);
          client_.reset();
          client_.emplace(loop, std::move(socket), device.port(index), device.counters(index),
                          [this] { client_.reset(); });
        }) {}

 private:
  std::optional<Client> client_;
  os::UnixListener listener_;
};

class SwitchSockets::ManagementSocket : public os::LineServer {
 public:
  ManagementSocket(os::EventLoop& loop, Switch& device, const std::filesystem::path& path)
      : LineServer(
            loop, path,
            [&device](std::string_view request, const Reply& reply) {
              reply(answer_switch_line(device, request));
            },
            R"({"ok":false,"error":"the request is longer than 1 MiB"})") {}
};

SwitchSockets::SwitchSockets(os::EventLoop& loop, Switch& device, const std::filesystem::path& directory) {
  std::filesystem::create_directories(directory);
  for (std::size_t index = 0; index < device.port_count(); ++index) {
    ports_.push_back(
        std::make_unique<PortSocket>(loop, device, index, directory / fmt::format("port{}.sock", index)));
  }
  management_ = std::make_unique<ManagementSocket>(loop, device, directory / "management.sock");
}

SwitchSockets::~SwitchSockets() = default;

}  // namespace cnuas::rdma
