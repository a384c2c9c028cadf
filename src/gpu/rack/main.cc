// cnuas-gpud, one rack's accelerators. The lab starts it when one of them is first wanted, with a socket
// for standard input, and it ends when that closes.
#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <deque>
#include <fstream>
#include <random>

#include "gpu/function/gpu_function.h"
#include "gpu/rack/accelerator.h"
#include "os/program.h"
#include "os/unix_peer.h"
#include "os/unix_socket.h"
#include "pci/transport.h"

namespace cnuas::gpu::rack {
namespace {

template <typename Message>
bool receive(int socket, Message& message, std::vector<os::Fd>& fds) {
  return os::receive_with_fds(socket, {reinterpret_cast<std::uint8_t*>(&message), sizeof message}, fds) ==
         sizeof message;
}

struct Blade {
  Blade(const Handover& handover, os::Fd shared)
      : board_file(std::move(shared)), board(map_memory(sizeof(Board), board_file.get())) {
    if (!board) os::throw_errno("map a blade's board");
    for (std::uint32_t index = 0; index < handover.accelerators; ++index) {
      accelerators.emplace_back(handover.memory_bytes, reinterpret_cast<Board*>(board.get())->at(index),
                                std::filesystem::path(handover.blade_directory.data()) / link_socket(index),
                                aperture_of(index));
    }
  }

  os::Fd board_file;
  std::shared_ptr<std::byte> board;
  std::deque<Accelerator> accelerators;
};

// A host-mode program's connection. The program runs its own kernels, and only asks here for memory.
class Client {
 public:
  Client(os::EventLoop& loop, Blade& blade, os::Fd socket, const std::function<void()>& on_end)
      : blade_(blade),
        socket_(std::move(socket)),
        watch_(loop, socket_.get(), EPOLLIN, [this, on_end](std::uint32_t) {
          if (!serve()) std::function<void()>{on_end}();
        }) {}

 private:
  bool serve() {
    Request request;
    std::vector<os::Fd> unwanted;
    if (!receive(socket_.get(), request, unwanted) || request.version != kProtocolVersion) return false;
    std::vector<int> fds;
    const Reply reply = answer(request, fds);
    return os::send_with_fds(socket_.get(), {reinterpret_cast<const std::uint8_t*>(&reply), sizeof reply},
                             fds) > 0;
  }

  Reply answer(const Request& request, std::vector<int>& fds) {
    if (request.kind == Request::Kind::kCount) return blade_.accelerators.size();
    if (request.kind == Request::Kind::kWatch && request.value < blade_.accelerators.size()) {
      fds = {blade_.board_file.get()};
      return blade_.accelerators[request.value].bytes();
    }
    if (!tenant_) return request.kind == Request::Kind::kOpen ? open(request.value, fds) : kRefused;
    switch (request.kind) {
      case Request::Kind::kFreeBytes: return tenant_->free_bytes();
      case Request::Kind::kAllocate: return tenant_->take(request.value).value_or(kRefused);
      case Request::Kind::kRelease: return tenant_->give_back(request.value) ? 0 : kRefused;
      case Request::Kind::kShare: return tenant_->publish(request.value, new_key()).value_or(kRefused);
      case Request::Kind::kOpenShared: return tenant_->borrow(request.value).value_or(kRefused);
      default: return kRefused;
    }
  }

  // It is random so that a key from another blade, or from before a restart, names nothing.
  std::uint64_t new_key() const {
    static std::mt19937_64 random(std::random_device{}());
    return (random() >> 8) * kMaxPerBlade + index_;
  }

  Reply open(std::uint64_t index, std::vector<int>& fds) {
    if (index >= blade_.accelerators.size()) return kRefused;
    const ucred peer = os::peer_of(socket_.get());
    std::string name;
    std::getline(std::ifstream(fmt::format("/proc/{}/comm", peer.pid)), name);
    tenant_ = blade_.accelerators[index].admit(peer.pid, name);
    if (!tenant_) return kRefused;
    index_ = index;
    fds = {blade_.accelerators[index].file(), blade_.board_file.get()};
    return tenant_->line();
  }

  Blade& blade_;
  os::Fd socket_;
  std::unique_ptr<Accelerator::Tenant> tenant_;
  std::uint64_t index_ = 0;
  os::Watch watch_;
};

// One accelerator of a running guest. The lab closes the lifeline when the guest stops.
class GuestLink {
 public:
  GuestLink(os::EventLoop& loop, Accelerator& accelerator, os::Fd lifeline, pci::Link link,
            const std::function<void()>& on_end)
      : lifeline_(std::move(lifeline)),
        watch_(loop, lifeline_.get(), EPOLLIN, [on_end](std::uint32_t) { std::function<void()>{on_end}(); }),
        attachment_(pci::serve(loop, std::move(link), [&](pci::Bus& bus) {
          return function::make_gpu_function(loop, bus, std::bind_front(&Accelerator::admit, &accelerator));
        })) {
    os::send_with_fds(lifeline_.get(), bytes_of(accelerator.bytes()), std::array{accelerator.file()});
  }

 private:
  os::Fd lifeline_;
  os::Watch watch_;
  pci::Attachment attachment_;
};

class Rack {
 public:
  [[noreturn]] void run() {
    const os::Watch lab(loop_, STDIN_FILENO, EPOLLIN, [&](std::uint32_t) { take_handover(); });
    loop_.run();
    _exit(0);  // kernels may be running
  }

 private:
  void take_handover() {
    Handover handover;
    std::vector<os::Fd> fds;
    if (!receive(STDIN_FILENO, handover, fds)) return loop_.stop();
    if (fds.size() < 2) return;
    try {
      Blade& blade = blades_.try_emplace(handover.blade, handover, std::move(fds[0])).first->second;
      const std::uint64_t number = ++last_number_;
      const auto on_end = [this, number] { users_.erase(number); };
      if (handover.kind == Handover::Kind::kProgram) {
        users_[number] = std::make_shared<Client>(loop_, blade, std::move(fds[1]), on_end);
        return;
      }
      fds.resize(4);
      pci::Link link{
          handover.kind == Handover::Kind::kProxyLink ? pci::Transport::kProxy : pci::Transport::kVfioUser,
          std::move(fds[2]), std::move(fds[3])};
      users_[number] = std::make_shared<GuestLink>(loop_, blade.accelerators.at(handover.linked_accelerator),
                                                   std::move(fds[1]), std::move(link), on_end);
    } catch (const std::exception& error) {
      fmt::print(stderr, "cnuas-gpud: {}\n", error.what());
    }
  }

  os::EventLoop loop_;
  std::map<std::uint32_t, Blade> blades_;
  std::uint64_t last_number_ = 0;
  std::map<std::uint64_t, std::shared_ptr<void>> users_;
};

}  // namespace
}  // namespace cnuas::gpu::rack

int main() {
  int type = 0;
  if (socklen_t size = sizeof type;
      getsockopt(STDIN_FILENO, SOL_SOCKET, SO_TYPE, &type, &size) != 0 || type != SOCK_SEQPACKET) {
    fmt::print(stderr, "cnuas-gpud: a lab starts this when it is needed; use `cnuas up`\n");
    return 2;
  }
  std::signal(SIGPIPE, SIG_IGN);
  return cnuas::os::run_main("cnuas-gpud", [] {
    cnuas::gpu::rack::Rack().run();
    return 0;
  });
}
