// The state behind the CUDA runtime API. The API's functions check their arguments and call this.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <set>

#include "gpu/access/discovery.h"
#include "gpu/device/command_queue.h"
#include "gpu/include/cuda_runtime_api.h"

namespace cnuas::gpu::runtime {

// Ends an API call with the error. Words, if there are any, go to standard error.
[[noreturn]] void refuse(cudaError_t error, const std::string& words = "");

template <typename T>
T& out(T* pointer) {
  if (pointer == nullptr) refuse(cudaErrorInvalidValue, "a pointer that it needs is null");
  return *pointer;
}

// For inside a catch block: reports the exception and gives its error.
cudaError_t report_exception(const char* function);
cudaError_t& last_error();

// The C boundary: no exception gets past it.
template <typename Body>
cudaError_t api(Body body, const char* function = __builtin_FUNCTION()) noexcept {
  try {
    body();
    return cudaSuccess;
  } catch (...) {
    const cudaError_t error = report_exception(function);
    if (error != cudaErrorNotReady) last_error() = error;
    return error;
  }
}

// A point in a stream.
struct Mark {
  std::shared_ptr<CommandQueue> queue;
  CommandQueue::Ticket ticket = 0;

  bool is_reached() const { return !queue || queue->has_done(ticket); }
  void wait() const {
    if (queue) queue->wait(ticket);
  }
};

// Device code that is loaded as one module: a source file's, or that of all files compiled with -rdc.
struct Image {
  std::string ptx;
  std::size_t units = 0;
};

class Session;

struct Stream {
  std::shared_ptr<Session> session;
  std::shared_ptr<CommandQueue> queue;
  bool blocking = true;  // takes turns with the default stream
};

// The program's use of one device, from its first call until cudaDeviceReset.
class Session : public std::enable_shared_from_this<Session> {
 public:
  Session(int ordinal, std::unique_ptr<Device> device);

  int ordinal() const { return ordinal_; }
  Device& device() const { return *device_; }
  // After a fault the device does nothing more, and every call gives that fault's error.
  cudaError_t fault() const { return fault_; }
  void check() const;

  Stream default_stream() { return {shared_from_this(), default_queue_}; }
  Stream new_stream(bool blocking);

  // Queues a command. It is skipped if the device has faulted, and whatever it throws is a fault.
  Mark submit(const Stream& stream, std::function<void()> command, bool even_after_fault = false);
  // All that a new command on the stream would wait for.
  std::vector<Mark> before(const Stream& stream);
  std::vector<Mark> everything();
  // Waits, writes out what kernels have printed, and checks for a fault.
  void finish(const std::vector<Mark>& marks);
  void launch(const KernelCall& call, std::span<const std::byte> arguments);
  void flush_printed();

  // Loads it on first use.
  const ModuleInfo& module(const Image& image);

  std::atomic<std::uint64_t> heap_bytes = 8 << 20;
  std::mutex cooperative_turn;  // such a kernel needs every processor
  // Of a collective that failed. The next synchronisation gives it, once, and the device works on.
  std::atomic<cudaError_t> passing_error = cudaSuccess;

 private:
  struct Queue {
    std::weak_ptr<CommandQueue> queue;
    bool blocking;
  };
  std::vector<Mark> unfinished(bool only_blocking);

  int ordinal_;
  std::unique_ptr<Device> device_;
  std::atomic<cudaError_t> fault_ = cudaSuccess;
  std::shared_ptr<CommandQueue> default_queue_ = std::make_shared<CommandQueue>();
  std::mutex mutex_;  // for the next two
  std::vector<Queue> queues_;
  std::string printed_;
  std::mutex modules_mutex_;
  std::map<const Image*, ModuleInfo> modules_;
};

// The ordinal of memory that outlives any reset.
inline constexpr int kEveryDevice = -1;

struct Allocation {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  cudaMemoryType type = cudaMemoryTypeUnregistered;
  int ordinal = 0;
  std::shared_ptr<std::byte> host_memory;  // if the runtime made it
  bool is_variable = false;
};

class Runtime {
 public:
  // Never destroyed: programs free memory from their own static destructors.
  static Runtime& instance();

  const std::vector<Found>& devices();
  const Found& device(int ordinal);
  static int& current_ordinal();
  std::chrono::nanoseconds time_limit() const { return time_limit_; }

  // These open the device if need be, and refuse if it has faulted.
  std::shared_ptr<Session> session(int ordinal);
  std::shared_ptr<Session> session() { return session(current_ordinal()); }
  std::vector<std::shared_ptr<Session>> open_sessions();
  void reset(int ordinal);

  Stream stream(cudaStream_t handle);
  cudaStream_t add_stream(Stream stream);
  void remove_stream(cudaStream_t handle);

  // Host memory is mapped on every device, now and as others are opened.
  void add(const Allocation& allocation);
  void remove(const Allocation& allocation);
  // The one that the address is in; otherwise one of type cudaMemoryTypeUnregistered.
  Allocation allocation_at(const void* pointer);

 private:
  std::recursive_mutex mutex_;
  std::optional<std::vector<Found>> devices_;
  std::chrono::nanoseconds time_limit_{};
  std::map<int, std::shared_ptr<Session>> sessions_;
  std::map<int, std::uint64_t> times_opened_;
  std::map<cudaStream_t, Stream> streams_;
  std::uintptr_t last_handle_ = 0x1000;
  std::map<std::uint64_t, Allocation> allocations_;
};

inline Runtime& the_runtime() { return Runtime::instance(); }

// The device's copy of a __device__ or __constant__ variable, by the address of the host's.
Symbol find_symbol(const void* host_variable);

}  // namespace cnuas::gpu::runtime

// For CnuasCCL and OpenSHMEM, which come from the same build. They may use only its inline and virtual
// members.
extern "C" __attribute__((visibility("default"))) cudaError_t cnuasGetSession(
    int ordinal, std::shared_ptr<cnuas::gpu::runtime::Session>* session);
