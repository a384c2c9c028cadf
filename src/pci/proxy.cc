// QEMU's multi-process protocol (include/hw/remote/mpqemu-link.h there).
#include <fmt/core.h>

#include <cerrno>

#include "os/stream.h"
#include "os/unix_socket.h"
#include "pci/device.h"
#include "pci/transport.h"
#include "pci/wire_struct.h"

namespace cnuas::pci {
namespace {

enum class Command : std::uint32_t {
  kMemoryMap,
  kReply,
  kConfigWrite,
  kConfigRead,
  kBarWrite,
  kBarRead,
  kLegacyInterrupt,
  kReset
};

struct Header {
  Command command = Command::kReply;
  std::uint32_t padding = 0;
  std::uint64_t body_size = 0;
};

struct MemoryMap {
  std::array<std::uint64_t, 8> addresses, sizes, file_offsets;
};

struct ConfigAccess {
  std::uint32_t offset, value, size;
};

struct BarAccess {
  std::uint64_t address, value;
  std::uint32_t size;
};

// Where x86 takes interrupt messages. qtest would write anywhere, our own registers included.
constexpr std::uint64_t kInterruptWindow = 0xFEE;
// Enough for a small message and its acknowledgement to cross three switches.
constexpr int kMaxTurnsBeforeReply = 16;

class ProxyServer {
 public:
  ProxyServer(os::EventLoop& loop, Link link, const FunctionMaker& make)
      : scheduler_(loop.scheduler()),
        qtest_(std::move(link.qtest)),
        stream_(loop, std::move(link.socket), [this](Bytes waiting) { return take_message(waiting); }),
        late_reply_(scheduler_, [this] { reply_when_idle(); }),
        resend_(scheduler_, [this] { device_.deliver_interrupts(); }),
        device_(make, [this](const Msix::Message& message) { return send_interrupt(message); }) {}

 private:
  std::size_t take_message(Bytes waiting) {
    if (waiting.size() < sizeof(Header)) return 0;
    const auto header = read_as<Header>(waiting);
    if (header.body_size > sizeof(MemoryMap)) stream_.close();
    if (stream_.closed() || waiting.size() - sizeof header < header.body_size) return 0;
    const std::size_t size = sizeof header + header.body_size;
    handle(header.command, waiting.subspan(sizeof header, header.body_size), stream_.take_descriptors(size));
    return size;
  }

  void handle(Command command, Bytes body, const std::vector<os::Fd>& files) {
    const auto config = read_as<ConfigAccess>(body);
    const auto access = read_as<BarAccess>(body);
    const auto place =
        device_.config().locate(access.address).value_or(ConfigSpace::Place{ConfigSpace::kBars});
    switch (command) {
      case Command::kMemoryMap: return map_memory(read_as<MemoryMap>(body), files);
      case Command::kConfigRead: return reply(device_.config().read(config.offset, config.size));
      case Command::kConfigWrite:
        device_.write_config(config.offset, config.size, config.value);
        return reply(0);
      case Command::kBarRead: return reply(device_.read(place.bar, place.offset, access.size));
      case Command::kBarWrite:
        device_.write(place.bar, place.offset, access.size, access.value);
        turns_left_ = kMaxTurnsBeforeReply;
        return reply_when_idle();
      case Command::kReset: device_.reset(); return reply(0);
      default: return;
    }
  }

  void map_memory(const MemoryMap& map, const std::vector<os::Fd>& files) {
    device_.ram().clear();
    for (std::size_t i = 0; i < std::min(files.size(), map.sizes.size()); ++i) {
      device_.ram().add({map.addresses[i], map.sizes[i]}, files[i].get(), map.file_offsets[i]);
    }
  }

  // The guest's processor sleeps until the reply. Once woken it may take our core and poll for the very work
  // that we have yet to do, for a whole time slice; so the work that a doorbell starts gets a short lead.
  void reply_when_idle() {
    if (scheduler_.next_deadline() == kAtOnce && turns_left_-- > 0) return late_reply_.arm_at_once();
    reply(0);
  }

  void reply(std::uint64_t value) {
    stream_.send(bytes_of(Header{.body_size = sizeof value}), bytes_of(value));
  }

  bool send_interrupt(const Msix::Message& message) {
    if (message.masked || !device_.config().msix_may_send()) return false;
    if (message.address >> 20 != kInterruptWindow) return true;
    const std::string line = fmt::format("writel {:#x} {:#x}\n", message.address, message.data);
    const Bytes bytes(reinterpret_cast<const std::uint8_t*>(line.data()), line.size());
    if (os::send_with_fds(qtest_.get(), bytes, {}) >= 0 || errno != EAGAIN) return true;
    resend_.arm_after(std::chrono::milliseconds(1));
    return false;
  }

  Scheduler& scheduler_;
  os::Fd qtest_;
  os::Stream stream_;
  int turns_left_ = 0;
  Timer late_reply_;
  Timer resend_;
  Device device_;
};

}  // namespace

Attachment serve_proxy(os::EventLoop& loop, Link link, const FunctionMaker& make) {
  return std::make_shared<ProxyServer>(loop, std::move(link), make);
}

}  // namespace cnuas::pci
