#include "gpu/runtime/runtime.h"

#include <fmt/core.h>
#include <pthread.h>

#include <thread>

#include "gpu/device/matrix_unit.h"
#include "gpu/runtime/peers.h"

namespace cnuas::gpu::runtime {
namespace {

// A pointer from before a reset must not name anything after it.
constexpr std::uint64_t kGenerations = 32;

std::span<std::byte> host_bytes(const Allocation& allocation) {
  return {reinterpret_cast<std::byte*>(allocation.address), allocation.bytes};
}

// The threads that run commands are not copied into a child.
bool is_forked_child = false;

using Sessions = std::vector<std::shared_ptr<Session>>;

// Gives those that are still at work.
Sessions wait_a_moment(Sessions sessions) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    std::erase_if(sessions, [](const auto& session) { return session->everything().empty(); });
    if (sessions.empty() || std::chrono::steady_clock::now() > deadline) return sessions;
  }
}

// CUDA drops the work, the output and the faults that nobody waited for. A moment's patience keeps most.
// This runs at exit, and again as the library is unloaded, for what static destructors have launched since.
__attribute__((destructor)) void end_all_work() {
  if (is_forked_child) return;
  const Sessions all = the_runtime().open_sessions();
  Sessions busy = all;
  std::erase_if(busy, [](const auto& session) { return session->fault() == cudaErrorCudartUnloading; });
  busy = wait_a_moment(busy);
  for (const auto& session : busy) {
    std::fprintf(stderr,
                 "cnuas: the program ended while device %d was at work, which was cut short; call "
                 "cudaDeviceSynchronize() first\n",
                 session->ordinal());
    session->fail(cudaErrorCudartUnloading);
  }
  // A kernel hands over what it has printed when it stops.
  wait_a_moment(busy);
  wait_for_running_products();
  for (const auto& session : all) session->flush_printed();
}

}  // namespace

Runtime& Runtime::instance() {
  static Runtime& only = *new Runtime;
  return only;
}

int& Runtime::current_ordinal() {
  thread_local int ordinal = 0;
  return ordinal;
}

cudaStream_t& Runtime::default_stream() {
  thread_local cudaStream_t stream = cudaStreamLegacy;
  return stream;
}

bool& Runtime::is_in_callback() {
  thread_local bool inside = false;
  return inside;
}

const std::vector<Found>& Runtime::devices() {
  const std::lock_guard lock(mutex_);
  if (!devices_) {
    time_limit_ =
        std::chrono::nanoseconds(static_cast<std::int64_t>(setting("CNUAS_GPU_TIMEOUT", 0, 0, 1e9) * 1e9));
    devices_ = discover_devices();
    std::atexit(end_all_work);
    pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });
  }
  if (devices_->empty()) refuse(cudaErrorNoDevice);
  return *devices_;
}

const Found& Runtime::device(int ordinal) {
  if (static_cast<std::size_t>(ordinal) >= devices().size()) refuse(cudaErrorInvalidDevice);
  return devices()[ordinal];
}

std::shared_ptr<Session> Runtime::open(int ordinal) {
  check_caller();
  const std::lock_guard lock(mutex_);
  if (!sessions_.contains(ordinal)) {
    const Found& found = device(ordinal);
    if (faulted_.contains(ordinal)) {
      refuse(cudaErrorDevicesUnavailable,
             fmt::format("device {} has faulted, which a reset does not mend; start the program again",
                         ordinal));
    }
    std::unique_ptr<Device> opened =
        found.open(kGlobalBase + ordinal * kGlobalBytesPerDevice +
                   times_opened_[ordinal]++ % kGenerations * (kGlobalBytesPerDevice / kGenerations));
    for (const auto& [address, allocation] : allocations_) {
      if (allocation.type != cudaMemoryTypeDevice) opened->map_host(host_bytes(allocation));
    }
    sessions_[ordinal] = std::make_shared<Session>(ordinal, std::move(opened));
  }
  return sessions_[ordinal];
}

std::shared_ptr<Session> Runtime::session(int ordinal) {
  std::shared_ptr<Session> session = open(ordinal);
  session->check();
  return session;
}

void Runtime::check_caller() {
  if (is_forked_child) {
    refuse(cudaErrorInitializationError,
           "this process was forked after its parent had used CUDA; fork first, or start a new program");
  }
  if (is_in_callback()) refuse(cudaErrorNotPermitted, "a stream's callback may not call CUDA");
}

void Runtime::check_use(const Session& session) {
  check_caller();
  session.check();
}

std::vector<std::shared_ptr<Session>> Runtime::open_sessions() {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<Session>> all;
  for (const auto& open : sessions_) all.push_back(open.second);
  return all;
}

void Runtime::reset(int ordinal) {
  check_caller();
  std::unique_lock lock(mutex_);
  device(ordinal);
  if (!sessions_.contains(ordinal)) return;
  const std::shared_ptr<Session> session = sessions_[ordinal];
  lock.unlock();
  for (const Mark& mark : session->everything()) mark.wait();
  session->flush_printed();

  lock.lock();
  sessions_.erase(ordinal);
  if (session->fault() != cudaSuccess) faulted_.insert(ordinal);
  const auto is_its = [&](const auto& object) { return object.session == session; };
  streams.remove_if(is_its);
  events.remove_if(is_its);
  for (const auto& [address, allocation] : std::map(allocations_)) {
    if (allocation.ordinal == ordinal) remove(allocation);
  }
}

Stream Runtime::stream(cudaStream_t handle) {
  if (handle == nullptr) handle = default_stream();
  if (handle == cudaStreamLegacy) return session()->legacy_stream();
  if (handle == cudaStreamPerThread) return session()->calling_threads_stream();
  Stream found = streams.get(handle);
  check_use(*found.session);
  return found;
}

Stream Runtime::current_devices_stream(cudaStream_t handle) {
  Stream found = stream(handle);
  if (found.session->ordinal() != current_ordinal()) {
    refuse(cudaErrorInvalidResourceHandle,
           fmt::format("the stream is device {0}'s, and device {1} is current; call cudaSetDevice({0}) first",
                       found.session->ordinal(), current_ordinal()));
  }
  return found;
}

void Runtime::add(const Allocation& allocation) {
  const std::lock_guard lock(mutex_);
  for (auto next = sessions_.begin(); allocation.type != cudaMemoryTypeDevice && next != sessions_.end();
       ++next) {
    try {
      next->second->device().map_host(host_bytes(allocation));
    } catch (const DeviceError&) {
      for (auto done = sessions_.begin(); done != next; ++done)
        done->second->device().release(allocation.address);
      throw;
    }
  }
  allocations_[allocation.address] = allocation;
}

void Runtime::remove(const Allocation& allocation) {
  revoke_from_adapters(allocation.address);
  const std::lock_guard lock(mutex_);
  // A reset may have come before a free in another device's stream.
  if (allocations_.erase(allocation.address) == 0) return;
  for (const auto& [ordinal, session] : sessions_) {
    if (allocation.type != cudaMemoryTypeDevice || allocation.ordinal == ordinal)
      session->device().release(allocation.address);
  }
}

Allocation Runtime::allocation_at(const void* pointer, std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  const std::uint64_t first = address_of(pointer);
  auto found = allocations_.upper_bound(first + std::min(bytes - 1, ~first));
  if (found == allocations_.begin()) return {};
  --found;
  return found->first + found->second.bytes > first ? found->second : Allocation{};
}

}  // namespace cnuas::gpu::runtime
