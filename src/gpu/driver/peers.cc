#include "gpu/driver/peers.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "gpu/device/host_view.h"
#include "gpu/driver/driver.h"
#include "os/device_memory.h"

namespace cnuas::gpu::driver {
namespace {

using namespace std::chrono_literals;

// In a guest, this much is held in the program's memory at a time.
constexpr std::uint64_t kBytesAtOnce = 4 << 20;
constexpr Duration kPatience = 300s;

// A second mapping of an allocation, which can be taken away without disturbing its neighbours.
struct Window {
  void* pages = nullptr;
  std::size_t bytes = 0;
  std::uint64_t start = 0;
};

std::mutex windows_mutex;
auto& windows = *new std::map<std::uint64_t, Window>;

std::uint64_t open_window(const Allocation& allocation) {
  const auto memory =
      the_driver().session(allocation.context)->device().reach(allocation.address, allocation.bytes);
  const std::lock_guard lock(windows_mutex);
  if (!windows.contains(allocation.address)) {
    const std::size_t lead = reinterpret_cast<std::uintptr_t>(memory.get()) % getpagesize();
    // With an old size of 0, this maps shared pages a second time.
    void* pages = mremap(memory.get() - lead, 0, lead + allocation.bytes, MREMAP_MAYMOVE);
    if (pages == MAP_FAILED)
      refuse(cudaErrorNotSupported, "only a blade's accelerators can be reached by RDMA");
    windows[allocation.address] = {pages, lead + allocation.bytes,
                                   reinterpret_cast<std::uint64_t>(pages) + lead};
  }
  return windows[allocation.address].start;
}

}  // namespace

Allocation device_allocation(std::uint64_t address, std::uint64_t bytes) {
  Allocation found = the_driver().allocation_at(reinterpret_cast<void*>(address));
  if (found.type != cudaMemoryTypeDevice || bytes == 0 || !found.holds(address, bytes))
    refuse(cudaErrorInvalidValue,
           fmt::format("{} bytes at {:#x} are not within one device allocation", bytes, address));
  return found;
}

PeerCopier::PeerCopier(Device& to, Device& from) : to_(to), from_(from) {
  link::Cable out = from.plug(), in = to.plug();
  if (!out.socket || !in.socket) return;
  sender_.emplace(std::move(out), true);
  receiver_.emplace(std::move(in), true);
  sender_->add_peer(receiver_->address());
  receiver_->add_peer(sender_->address());
}

void PeerCopier::copy(std::uint64_t to, std::uint64_t from, std::uint64_t bytes) {
  for (std::uint64_t done = 0; done < bytes; done += kBytesAtOnce) {
    const std::uint64_t part = std::min(bytes - done, kBytesAtOnce);
    HostView source(from_, from + done, part), target(to_, to + done, part);
    if (sender_) {
      send(source.load(), target.room(), to + done);
    } else {
      std::memcpy(target.room().data(), source.load().data(), part);
    }
    target.store();
  }
}

// This thread works both ends. The doorbell follows the data, and so says that it has all arrived.
void PeerCopier::send(Bytes data, MutableBytes room, std::uint64_t address) {
  link::Endpoint source(*sender_, [](std::uint64_t, std::uint64_t) { return nullptr; });
  link::Endpoint target(*receiver_, [&](std::uint64_t at, std::uint64_t bytes) {
    return at - address <= room.size() && bytes <= room.size() - (at - address) ? &room[at - address]
                                                                                : nullptr;
  });
  std::size_t unsent = 0;
  source.write(receiver_->address().id, address, data, unsent);
  source.ring(receiver_->address().id, 0, 0, unsent);
  for (const Instant deadline = std::chrono::steady_clock::now() + kPatience;
       !target.take_ring(sender_->address().id, 0);) {
    if (source.send_some() || target.receive_some() || source.receive_some()) continue;
    if (std::chrono::steady_clock::now() > deadline) throw Failure("a copy over CnuasLink has stalled");
    link::Sleep sleep{1s};
    sender_->prepare(sleep);
    receiver_->prepare(sleep);
    sleep.take();
  }
}

// The addresses stay reserved, because the adapter may still have them.
void revoke_from_adapters(std::uint64_t allocation) {
  const std::lock_guard lock(windows_mutex);
  const auto window = windows.extract(allocation);
  if (window && mmap(window.mapped().pages, window.mapped().bytes, PROT_NONE,
                     MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
    os::throw_errno("take device memory away from the adapter");
}

}  // namespace cnuas::gpu::driver

using namespace cnuas::gpu::driver;

extern "C" __attribute__((visibility("default"))) cnuas::os::DeviceMemoryResolver cnuasResolveDeviceMemory;

std::uint64_t cnuasResolveDeviceMemory(std::uint64_t address, std::uint64_t bytes) {
  try {
    const Allocation allocation = device_allocation(address, bytes);
    return open_window(allocation) + (address - allocation.address);
  } catch (...) {
    report_exception("ibv_reg_mr");
    return 0;
  }
}

cudaError_t cnuasGetSession(int context, std::shared_ptr<Session>* session) {
  return attempt([&] { *session = the_driver().session(context); });
}
