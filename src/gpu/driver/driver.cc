#include "gpu/driver/driver.h"

#include <fmt/core.h>
#include <pthread.h>

#include <algorithm>
#include <thread>

#include "gpu/device/matrix_unit.h"
#include "gpu/driver/allocator.h"
#include "gpu/driver/peers.h"

namespace cnuas::gpu::driver {
namespace {

// Each context has a part of its device's addresses, so that a pointer from another context, or from before a
// reset, names nothing.
constexpr std::uint64_t kAddressRanges = 256;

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
  const Sessions all = the_driver().open_sessions();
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

Driver& Driver::instance() {
  static Driver& only = *new Driver;
  return only;
}

void ContextStack::push(int context) {
  if (depth_ == contexts_.size())
    refuse(cudaErrorInvalidValue,
           fmt::format("a thread's stack holds {} contexts at most", contexts_.size()));
  contexts_[depth_++] = context;
}

ContextStack& Driver::contexts() {
  thread_local ContextStack stack;
  return stack;
}

int Driver::current_context() {
  if (contexts().top() == kNoContext) contexts().push(0);
  return contexts().top();
}

std::atomic<bool>& Driver::has_runtime() {
  static std::atomic<bool> has = false;
  return has;
}

bool Driver::has_started() {
  const std::lock_guard lock(mutex_);
  return devices_.has_value();
}

cudaStream_t& Driver::default_stream() {
  thread_local cudaStream_t stream = cudaStreamLegacy;
  return stream;
}

bool& Driver::is_in_callback() {
  thread_local bool inside = false;
  return inside;
}

const std::vector<Found>& Driver::devices() {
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

const Found& Driver::device(int ordinal) {
  if (static_cast<std::size_t>(ordinal) >= devices().size()) refuse(cudaErrorInvalidDevice);
  return devices()[ordinal];
}

std::uint64_t Driver::unused_addresses(int ordinal) {
  for (std::uint64_t tried = 0; tried < kAddressRanges; ++tried) {
    const std::uint64_t first =
        kGlobalBase + ordinal * kGlobalBytesPerDevice +
        times_opened_[ordinal]++ % kAddressRanges * (kGlobalBytesPerDevice / kAddressRanges);
    if (std::ranges::none_of(sessions_,
                             [&](const auto& open) { return open.second->first_address() == first; }))
      return first;
  }
  refuse(cudaErrorMemoryAllocation, fmt::format("a device has {} contexts at most", kAddressRanges));
}

std::shared_ptr<Session> Driver::start(int context) {
  const int ordinal = ordinal_of(context);
  const Found& found = device(ordinal);
  if (faulted_.contains(ordinal)) {
    refuse(
        cudaErrorDevicesUnavailable,
        fmt::format("device {} has faulted, which a reset does not mend; start the program again", ordinal));
  }
  const std::uint64_t first_address = unused_addresses(ordinal);
  std::unique_ptr<Device> opened = found.open(first_address);
  for (const auto& [address, allocation] : allocations_) {
    if (is_mapped_in(context, allocation)) map(*opened, allocation);
  }
  return sessions_[context] = std::make_shared<Session>(context, ordinal, first_address, std::move(opened));
}

std::shared_ptr<Session> Driver::open(int context) {
  check_caller();
  const std::lock_guard lock(mutex_);
  if (const auto found = sessions_.find(context); found != sessions_.end()) return found->second;
  if (context != ordinal_of(context)) refuse(cudaErrorContextIsDestroyed, "the context has been destroyed");
  return start(context);
}

std::shared_ptr<Session> Driver::session(int context) {
  std::shared_ptr<Session> session = open(context);
  session->check();
  return session;
}

bool Driver::is_open(int context) {
  const std::lock_guard lock(mutex_);
  return sessions_.contains(context);
}

int Driver::create_context(int ordinal) {
  check_caller();
  const std::lock_guard lock(mutex_);
  device(ordinal);
  return start(ordinal + ++contexts_created_ * static_cast<int>(kMaxDevices))->context();
}

void Driver::check_caller() {
  if (is_forked_child) {
    refuse(cudaErrorInitializationError,
           "this process was forked after its parent had used CUDA; fork first, or start a new program");
  }
  if (is_in_callback()) refuse(cudaErrorNotPermitted, "a stream's callback may not call CUDA");
}

void Driver::check_use(const Session& session) {
  check_caller();
  session.check();
}

std::vector<std::shared_ptr<Session>> Driver::open_sessions() {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<Session>> all;
  for (const auto& open : sessions_) all.push_back(open.second);
  return all;
}

void Driver::reset(int context) {
  check_caller();
  std::unique_lock lock(mutex_);
  device(ordinal_of(context));
  if (!sessions_.contains(context)) return;
  const std::shared_ptr<Session> session = sessions_[context];
  lock.unlock();
  for (const Mark& mark : session->everything()) mark.wait();
  session->flush_printed();

  lock.lock();
  sessions_.erase(context);
  if (session->fault() != cudaSuccess) faulted_.insert(session->ordinal());
  const auto is_its = [&](const auto& object) { return object.session == session; };
  streams.remove_if(is_its);
  events.remove_if(is_its);
  modules.remove_if([&](const auto& module) { return module->context() == context; });
  kernels.remove_if([&](const auto& kernel) { return kernel->context == context; });
  for (const auto& [address, allocation] : std::map(allocations_)) {
    if (allocation.context != context) continue;
    if (allocation.pool) allocation.pool->used = 0;
    remove(allocation);
  }
  std::erase_if(peers_, [&](const auto& pair) { return pair.first == context || pair.second == context; });
}

Stream Driver::stream(cudaStream_t handle) {
  if (handle == nullptr) handle = default_stream();
  if (handle == cudaStreamLegacy) return session()->legacy_stream();
  if (handle == cudaStreamPerThread) return session()->calling_threads_stream();
  Stream found = streams.get(handle);
  check_use(*found.session);
  return found;
}

Stream Driver::current_devices_stream(cudaStream_t handle) {
  Stream found = stream(handle);
  if (found.session->context() != current_context()) {
    if (found.session->ordinal() == current_ordinal())
      refuse(cudaErrorInvalidResourceHandle, "the stream belongs to another context than the current one");
    refuse(cudaErrorInvalidResourceHandle,
           fmt::format("the stream is device {0}'s, and device {1} is current; call cudaSetDevice({0}) first",
                       found.session->ordinal(), current_ordinal()));
  }
  return found;
}

// As in CUDA, peer access leaves out what came from a stream's pool or from another process.
bool Driver::is_mapped_in(int context, const Allocation& allocation) const {
  return allocation.type != cudaMemoryTypeDevice ||
         (peers_.contains({context, allocation.context}) && !allocation.pool && !allocation.is_imported);
}

void Driver::map(Device& device, const Allocation& allocation) {
  if (allocation.type != cudaMemoryTypeDevice) return device.map_host(host_bytes(allocation));
  // A peer's kernel may still hold the memory when its owner is reset.
  struct Borrowed {
    std::shared_ptr<Session> owner;
    std::shared_ptr<std::byte> memory;
  };
  const auto borrowed = std::make_shared<Borrowed>(Borrowed{sessions_.at(allocation.context)});
  borrowed->memory = borrowed->owner->device().reach(allocation.address, allocation.bytes);
  device.map_peer({allocation.address, allocation.bytes, {borrowed, borrowed->memory.get()}});
}

void Driver::add(const Allocation& allocation) {
  const std::lock_guard lock(mutex_);
  if (allocation.type == cudaMemoryTypeDevice && allocations_.contains(allocation.address)) return;
  std::vector<Device*> done;
  try {
    for (const auto& [context, session] : sessions_) {
      if (!is_mapped_in(context, allocation)) continue;
      map(session->device(), allocation);
      done.push_back(&session->device());
    }
  } catch (const DeviceError&) {
    for (Device* device : done) device->release(allocation.address);
    throw;
  }
  allocations_[allocation.address] = allocation;
}

void Driver::remove(const Allocation& allocation) {
  revoke_from_adapters(allocation.address);
  const std::lock_guard lock(mutex_);
  // A reset may have come before a free in another device's stream.
  if (allocations_.erase(allocation.address) == 0) return;
  for (const auto& [context, session] : sessions_) {
    if (is_mapped_in(context, allocation) || (allocation.context == context && !allocation.is_variable))
      session->device().release(allocation.address);
  }
}

bool Driver::set_peer_access(int context, int owner, bool allowed) {
  const std::shared_ptr<Session> reader = session(context);
  session(owner);
  const std::lock_guard lock(mutex_);
  if (peers_.contains({context, owner}) == allowed) return false;
  peers_.insert({context, owner});
  for (const auto& [address, allocation] : allocations_) {
    if (allocation.context == owner && allocation.type == cudaMemoryTypeDevice &&
        is_mapped_in(context, allocation))
      allowed ? map(reader->device(), allocation) : reader->device().release(address);
  }
  if (!allowed) peers_.erase({context, owner});
  return true;
}

Allocation Driver::allocation_at(const void* pointer, std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  const std::uint64_t first = address_of(pointer);
  auto found = allocations_.upper_bound(first + std::min(bytes - 1, ~first));
  if (found == allocations_.begin()) return {};
  --found;
  return found->first + found->second.bytes > first ? found->second : Allocation{};
}

}  // namespace cnuas::gpu::driver
