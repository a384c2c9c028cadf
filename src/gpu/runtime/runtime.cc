#include "gpu/runtime/runtime.h"

#include <fmt/core.h>

#include <thread>

#include "gpu/runtime/peers.h"

namespace cnuas::gpu::runtime {
namespace {

// A pointer from before a reset must not name anything after it.
constexpr std::uint64_t kGenerations = 32;

std::span<std::byte> host_bytes(const Allocation& allocation) {
  return {reinterpret_cast<std::byte*>(allocation.address), allocation.bytes};
}

// CUDA loses the output and the faults of kernels that nobody waited for. A moment's patience keeps them.
void wait_a_moment() {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  for (const auto& session : the_runtime().open_sessions()) {
    while (!session->everything().empty() && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    session->flush_printed();
  }
}

}  // namespace

void refuse(cudaError_t error, const std::string& words) {
  throw DeviceError(static_cast<Status>(error), words);
}

cudaError_t report_exception(const char* function) {
  const auto say = [&](const char* words) {
    if (*words != '\0')
      std::fprintf(stderr, "cnuas: %s%s%s\n", function ? function : "", function ? ": " : "", words);
  };
  try {
    throw;
  } catch (const DeviceError& error) {
    say(error.what());
    return static_cast<cudaError_t>(error.status());
  } catch (const std::bad_alloc&) {
    return cudaErrorMemoryAllocation;
  } catch (const std::exception& error) {
    say(error.what());
    return cudaErrorUnknown;
  }
}

cudaError_t& last_error() {
  thread_local cudaError_t error = cudaSuccess;
  return error;
}

Runtime& Runtime::instance() {
  static Runtime& only = *new Runtime;
  return only;
}

int& Runtime::current_ordinal() {
  thread_local int ordinal = 0;
  return ordinal;
}

const std::vector<Found>& Runtime::devices() {
  const std::lock_guard lock(mutex_);
  if (!devices_) {
    time_limit_ =
        std::chrono::nanoseconds(static_cast<std::int64_t>(setting("CNUAS_GPU_TIMEOUT", 0, 0, 1e9) * 1e9));
    devices_ = discover_devices();
    std::atexit(wait_a_moment);
  }
  if (devices_->empty()) refuse(cudaErrorNoDevice);
  return *devices_;
}

const Found& Runtime::device(int ordinal) {
  if (static_cast<std::size_t>(ordinal) >= devices().size()) refuse(cudaErrorInvalidDevice);
  return devices()[ordinal];
}

std::shared_ptr<Session> Runtime::session(int ordinal) {
  const std::lock_guard lock(mutex_);
  if (!sessions_.contains(ordinal)) {
    const Found& found = device(ordinal);
    std::unique_ptr<Device> opened =
        found.open(kGlobalBase + ordinal * kGlobalBytesPerDevice +
                   times_opened_[ordinal]++ % kGenerations * (kGlobalBytesPerDevice / kGenerations));
    for (const auto& [address, allocation] : allocations_) {
      if (allocation.type != cudaMemoryTypeDevice) opened->map_host(host_bytes(allocation));
    }
    sessions_[ordinal] = std::make_shared<Session>(ordinal, std::move(opened));
  }
  sessions_[ordinal]->check();
  return sessions_[ordinal];
}

std::vector<std::shared_ptr<Session>> Runtime::open_sessions() {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<Session>> all;
  for (const auto& open : sessions_) all.push_back(open.second);
  return all;
}

void Runtime::reset(int ordinal) {
  std::unique_lock lock(mutex_);
  device(ordinal);
  if (!sessions_.contains(ordinal)) return;
  const std::shared_ptr<Session> session = sessions_[ordinal];
  lock.unlock();
  // Programs call this to see their kernels' output, and also to be rid of one that never ends.
  wait_a_moment();
  session->device().stop();
  for (const Mark& mark : session->everything()) mark.wait();
  session->flush_printed();

  lock.lock();
  sessions_.erase(ordinal);
  std::erase_if(streams_, [&](const auto& entry) { return entry.second.session == session; });
  for (const auto& [address, allocation] : std::map(allocations_)) {
    if (allocation.ordinal == ordinal) remove(allocation);
  }
}

Stream Runtime::stream(cudaStream_t handle) {
  if (handle == nullptr || handle == cudaStreamLegacy || handle == cudaStreamPerThread)
    return session()->default_stream();
  const std::lock_guard lock(mutex_);
  const auto found = streams_.find(handle);
  if (found == streams_.end())
    refuse(cudaErrorInvalidResourceHandle, "the stream was never created, or has been destroyed");
  found->second.session->check();
  return found->second;
}

cudaStream_t Runtime::add_stream(Stream stream) {
  const std::lock_guard lock(mutex_);
  return streams_.emplace(reinterpret_cast<cudaStream_t>(++last_handle_), std::move(stream)).first->first;
}

void Runtime::remove_stream(cudaStream_t handle) {
  const std::lock_guard lock(mutex_);
  if (streams_.erase(handle) == 0)
    refuse(cudaErrorInvalidResourceHandle, "the stream was never created, or has been destroyed");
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
  for (const auto& [ordinal, session] : sessions_) {
    if (allocation.type != cudaMemoryTypeDevice || allocation.ordinal == ordinal)
      session->device().release(allocation.address);
  }
  allocations_.erase(allocation.address);
}

Allocation Runtime::allocation_at(const void* pointer) {
  const std::lock_guard lock(mutex_);
  const auto address = reinterpret_cast<std::uint64_t>(pointer);
  auto found = allocations_.upper_bound(address);
  if (found == allocations_.begin()) return {};
  --found;
  return address - found->first < found->second.bytes ? found->second : Allocation{};
}

}  // namespace cnuas::gpu::runtime
