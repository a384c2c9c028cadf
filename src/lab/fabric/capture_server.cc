#include "lab/fabric/capture_server.h"

#include <array>

#include "lab/control/capture.h"
#include "rdma/capture/pcap_format.h"

namespace cnuas::lab {
namespace {

// What the daemon holds for a slow reader. Past this it drops frames from the capture, never from the wire.
constexpr std::size_t kMaxCaptureBacklog = 64 << 20;
constexpr int kMessagesPerTurn = 16;
// Gathering frames for this long saves a system call and a wake-up of the reader for each of them.
constexpr Duration kGatheringTime = std::chrono::milliseconds(2);

}  // namespace

class CaptureServer::Session {
 public:
  Session(CaptureServer& server, os::Fd socket)
      : server_(server),
        socket_(std::move(socket)),
        watch_(server.loop_, socket_.get(), EPOLLIN, [this](std::uint32_t events) { on_ready(events); }),
        gathered_(server.loop_.scheduler(), [this] { send_backlog(); }) {}

  // What the socket still takes of the backlog is not lost when the lab ends.
  ~Session() {
    while (!backlog_.empty() && send_oldest()) backlog_.pop_front();
  }

 private:
  struct Message {
    CaptureProgress progress;
    std::vector<std::uint8_t> records;
  };

  void on_ready(std::uint32_t events) {
    if ((events & (EPOLLHUP | EPOLLERR)) != 0) return close();
    if ((events & EPOLLIN) != 0) {
      if (tap_ || progress_.finished != 0) {
        finish();
      } else if (!start()) {
        return close();
      }
    }
    send_backlog();
  }

  bool start() {
    if (recv(socket_.get(), &request_, sizeof request_, MSG_TRUNC) != sizeof request_) return false;
    if (request_.adapter >= server_.fabric_.adapters().size()) return false;
    rdma::NicPort& port = server_.fabric_.adapters()[request_.adapter].port();
    link_layer_ = port.link_layer();
    rdma::append_pcap_header(backlog_.emplace_back().records, link_layer_);
    tap_ = port.cable().taps().add([this](rdma::Direction, Bytes frame) { record(frame); });
    return true;
  }

  void record(Bytes frame) {
    if (backlog_.empty() || backlog_.back().records.size() >= kFullCaptureMessage) {
      if (backlog_.size() >= kMaxCaptureBacklog / kFullCaptureMessage) {
        ++progress_.dropped;
        return;
      }
      backlog_.emplace_back().records.reserve(kFullCaptureMessage + rdma::Frame::kMaxSize);
    }
    rdma::append_pcap_record(backlog_.back().records, link_layer_, std::chrono::system_clock::now(), frame);
    ++progress_.frames;
    backlog_.back().progress = progress_;
    if (progress_.frames == request_.max_frames) finish();
    if (!gathered_.armed()) gathered_.arm_after(kGatheringTime);
  }

  void finish() {
    tap_.reset();
    if (std::exchange(progress_.finished, 1) == 0) backlog_.push_back({progress_});
  }

  bool send_oldest() {
    Message& message = backlog_.front();
    std::array<iovec, 2> parts{
        {{&message.progress, sizeof message.progress}, {message.records.data(), message.records.size()}}};
    const msghdr header{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
    return sendmsg(socket_.get(), &header, MSG_NOSIGNAL) >= 0;
  }

  // The client closes the connection, so that the last message cannot be lost to a reset.
  void send_backlog() {
    for (int sent = 0; sent < kMessagesPerTurn && !backlog_.empty() && send_oldest(); ++sent)
      backlog_.pop_front();
    watch_.set_events((progress_.finished == 0 ? EPOLLIN : 0U) | (backlog_.empty() ? 0U : EPOLLOUT));
  }

  // Destroys this session.
  void close() { server_.sessions_.erase(this); }

  CaptureServer& server_;
  os::Fd socket_;
  os::Watch watch_;
  Timer gathered_;
  CaptureRequest request_;
  rdma::LinkLayer link_layer_ = rdma::LinkLayer::kEthernet;
  CaptureProgress progress_;
  std::deque<Message> backlog_;
  Subscription tap_;
};

CaptureServer::CaptureServer(os::EventLoop& loop, const LabDirectory& directory, Fabric& fabric)
    : loop_(loop),
      fabric_(fabric),
      listener_(loop, directory.capture_socket(), SOCK_SEQPACKET, [this](os::Fd socket) {
        auto session = std::make_unique<Session>(*this, std::move(socket));
        const Session* key = session.get();
        sessions_[key] = std::move(session);
      }) {}

CaptureServer::~CaptureServer() = default;

}  // namespace cnuas::lab
