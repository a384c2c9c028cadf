#include "gpu/link/relay.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include <fstream>

#include "base/error.h"
#include "gpu/link/frame.h"
#include "os/process.h"

namespace cnuas::gpu::link {
namespace {

constexpr int kLongestWaitMilliseconds = 500;

bool becomes_ready(const os::Fd& socket, short events) {
  pollfd state{socket.get(), events, 0};
  return poll(&state, 1, kLongestWaitMilliseconds) == 1;
}

os::Fd open_ivshmem() {
  std::error_code none;
  for (const std::filesystem::path& device :
       std::filesystem::directory_iterator("/sys/bus/pci/devices", none)) {
    std::string identity;
    std::getline(std::ifstream(device / "modalias"), identity);
    if (identity.starts_with("pci:v00001AF4d00001110"))
      return os::Fd(open((device / "resource2").c_str(), O_RDWR | O_CLOEXEC));
  }
  return {};
}

// It ends when the other end of the socket has closed, and all that was written there has been passed on.
class Pumps {
 public:
  Pumps(os::Fd socket, DeviceLane lane)
      : socket_(std::move(socket)),
        lane_(std::move(lane)),
        outward_(pump(&Pumps::send_all)),
        inward_(pump(&Pumps::receive_all)) {}

 private:
  std::jthread pump(void (Pumps::*work)()) {
    return std::jthread([this, work] {
      try {
        (this->*work)();
      } catch (const std::exception&) {
        shutdown(socket_.get(), SHUT_RDWR);  // which the lane takes for the end of the switch
      }
    });
  }

  void send_all() {
    std::vector<std::uint8_t> frame(kMaxFrameBytes);
    for (ssize_t size = 0; (size = recv(socket_.get(), frame.data(), frame.size(), 0)) != 0;) {
      while (size > 0 && !lane_.send({frame.data(), static_cast<std::size_t>(size)})) continue;
    }
    lane_.close();
  }

  void receive_all() {
    for (;;) {
      if (const std::string frame = lane_.receive(); !frame.empty())
        TEMP_FAILURE_RETRY(send(socket_.get(), frame.data(), frame.size(), MSG_NOSIGNAL));
    }
  }

  os::Fd socket_;
  DeviceLane lane_;
  std::jthread outward_, inward_;
};

}  // namespace

std::uint64_t GuestLanes::add(Cable cable) {
  if (!cable.socket) return 0;
  const std::lock_guard lock(mutex_);
  sockets_[++last_number_] = std::make_shared<os::Fd>(std::move(cable.socket));
  return last_number_;
}

std::shared_ptr<os::Fd> GuestLanes::find(std::uint64_t lane) {
  const std::lock_guard lock(mutex_);
  const auto found = sockets_.find(lane);
  if (found == sockets_.end()) throw Failure("there is no lane {}", lane);
  return found->second;
}

void GuestLanes::close(std::uint64_t lane) {
  shutdown(find(lane)->get(), SHUT_RDWR);
  const std::lock_guard lock(mutex_);
  sockets_.erase(lane);
}

bool GuestLanes::send(std::uint64_t lane, Bytes frame) {
  const std::shared_ptr<os::Fd> socket = find(lane);
  if (!becomes_ready(*socket, POLLOUT)) return false;
  if (::send(socket->get(), frame.data(), frame.size(), MSG_DONTWAIT | MSG_NOSIGNAL) >= 0) return true;
  if (errno != EAGAIN) throw Failure("the lane has closed");
  return false;
}

std::string GuestLanes::receive(std::uint64_t lane) {
  const std::shared_ptr<os::Fd> socket = find(lane);
  if (!becomes_ready(*socket, POLLIN)) return "";
  std::string frame(kMaxFrameBytes, '\0');
  const ssize_t size = recv(socket->get(), frame.data(), frame.size(), MSG_DONTWAIT);
  if (size <= 0) throw Failure("the lane has closed");
  frame.resize(static_cast<std::size_t>(size));
  return frame;
}

Cable relay(DeviceLane lane) {
  std::pair<os::Fd, os::Fd> ends = os::make_socket_pair(SOCK_SEQPACKET);
  return {std::make_shared<Pumps>(std::move(ends.first), std::move(lane)), std::move(ends.second),
          open_ivshmem()};
}

}  // namespace cnuas::gpu::link
