#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "gpu/driver/command.h"
#include "gpu/driver/module.h"

namespace cnuas::gpu::driver {

bool all_reached(const std::vector<Mark>& marks);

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

// One life of a context: from its first use until it is reset or destroyed.
class Session : public std::enable_shared_from_this<Session> {
 public:
  Session(int context, int ordinal, std::uint64_t first_address, std::unique_ptr<Device> device);

  int context() const { return context_; }
  std::uint64_t first_address() const { return first_address_; }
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

  // Queues a command, or adds it to the stream's capture. Whatever it throws is a fault.
  Mark submit(const Stream& stream, Command command);
  // All that a new command on the stream would wait for.
  std::vector<Mark> before(const Stream& stream);
  std::vector<Mark> everything();
  // Waits, writes out what kernels have printed, and checks for a fault.
  void finish(const std::vector<Mark>& marks);
  void launch(const KernelCall& call, std::span<const std::byte> arguments);
  void flush_printed();

  // For text that is a part of the program, and so is loaded into each context on first use.
  Module& module(const ModuleText& text);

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

  int context_, ordinal_;
  std::uint64_t first_address_;
  std::unique_ptr<Device> device_;
  std::atomic<cudaError_t> fault_ = cudaSuccess;
  std::shared_ptr<CommandQueue> legacy_queue_ = std::make_shared<CommandQueue>();
  std::mutex mutex_;  // for the next two
  std::vector<Queue> queues_;
  std::string printed_;
  std::mutex modules_mutex_;
  std::map<const ModuleText*, Module> modules_;
};

}  // namespace cnuas::gpu::driver
