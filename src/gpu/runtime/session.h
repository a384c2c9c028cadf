#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "gpu/device/command_queue.h"
#include "gpu/device/device.h"
#include "gpu/runtime/boundary.h"

namespace cnuas::gpu::runtime {

// A point in a stream.
struct Mark {
  std::shared_ptr<CommandQueue> queue;
  CommandQueue::Ticket ticket = 0;

  bool is_reached() const { return !queue || queue->has_done(ticket); }
  void wait() const {
    if (queue) queue->wait(ticket);
  }
};

bool all_reached(const std::vector<Mark>& marks);

// Device code that is loaded as one module: a source file's, or that of all files compiled with -rdc.
struct Image {
  std::string ptx;
  std::size_t units = 0;
};

class Session;

struct Stream {
  std::shared_ptr<Session> session;
  std::shared_ptr<CommandQueue> queue;
  bool blocking = true;  // takes turns with the legacy stream

  bool is_legacy() const;
  // A new command would start at once.
  bool is_idle() const;
};

// What the program has asked of a device. It all starts afresh at a reset.
struct Settings {
  // A size that cannot change once a kernel that needs it has been launched.
  struct Room {
    std::atomic<std::uint64_t> bytes;
    std::atomic<bool> is_in_use = false;
  };

  std::atomic<unsigned> flags = 0;
  std::atomic<std::uint64_t> stack_bytes = 1024;
  Room printed{kUsualPrintedBytes};
  Room heap{8 << 20};
};

// The program's use of one device, from its first call until cudaDeviceReset.
class Session : public std::enable_shared_from_this<Session> {
 public:
  Session(int ordinal, std::unique_ptr<Device> device);

  int ordinal() const { return ordinal_; }
  Device& device() const { return *device_; }
  // After a fault the device does nothing more, and every call that needs it gives that fault's error.
  cudaError_t fault() const { return fault_; }
  void check() const;
  // Ends running kernels too. Only the first error counts.
  void fail(cudaError_t error);

  Stream legacy_stream() { return {shared_from_this(), legacy_queue_}; }
  Stream calling_threads_stream();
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
  // The dynamic shared memory that a launch may ask for.
  std::uint64_t shared_allowance(const KernelInfo& kernel);
  void set_shared_allowance(const KernelInfo& kernel, std::uint64_t bytes);

  Settings settings;
  std::mutex cooperative_turn;  // such a kernel needs every processor
  // Of a collective that failed. The next synchronisation gives it, once, and the device works on.
  std::atomic<cudaError_t> passing_error = cudaSuccess;

 private:
  // A queue with work is kept by its own thread, so one that has expired was idle.
  struct Queue {
    std::weak_ptr<CommandQueue> queue;
    bool blocking;
    std::uint64_t thread = 0;  // whose default stream it is, if any's
  };
  Stream add_stream(bool blocking, std::uint64_t thread);
  std::vector<Mark> unfinished(bool only_blocking);

  int ordinal_;
  std::unique_ptr<Device> device_;
  std::atomic<cudaError_t> fault_ = cudaSuccess;
  std::shared_ptr<CommandQueue> legacy_queue_ = std::make_shared<CommandQueue>();
  std::mutex mutex_;  // for the next three
  std::vector<Queue> queues_;
  std::string printed_;
  std::map<const KernelInfo*, std::uint64_t> shared_allowances_;
  std::mutex modules_mutex_;
  std::map<const Image*, ModuleInfo> modules_;
};

// All of a block's shared memory, unless its kernel has opted in to more.
inline constexpr std::uint64_t kUsualSharedBytes = 48 << 10;

}  // namespace cnuas::gpu::runtime
