// The state behind CUDA's driver API and its runtime API: contexts, allocations and handles.
#pragma once

#include <memory>
#include <mutex>
#include <set>

#include "gpu/access/discovery.h"
#include "gpu/driver/handles.h"
#include "gpu/driver/module.h"
#include "gpu/driver/session.h"

namespace cnuas::gpu::driver {

// A context is known by a number. A device's primary context has the device's ordinal, and those that a
// program creates have that plus a multiple of kMaxDevices.
inline constexpr int kNoContext = -1;
inline int ordinal_of(int context) { return context % static_cast<int>(kMaxDevices); }

// A flag of cudaStreamAddCallback for CnuasCCL, whose callbacks may run on whichever thread waits for them.
inline constexpr unsigned kLibraryCallback = 1U << 31;

struct Pool;

struct Allocation {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  cudaMemoryType type = cudaMemoryTypeUnregistered;
  int context = kNoContext;                // none for memory that outlives any reset
  std::shared_ptr<std::byte> host_memory;  // if the driver made it
  bool is_variable = false;
  std::shared_ptr<Pool> pool;  // if it was allocated in a stream's order
  bool is_imported = false;    // from another process

  bool holds(std::uint64_t start, __uint128_t length) const { return length <= bytes - (start - address); }
};

struct Event {
  std::shared_ptr<Session> session;
  bool timed = true;
  // Recording it again replaces these, and leaves alone whoever waits for the old ones.
  Mark mark;
  struct Captured {
    std::uint64_t capture;
    std::vector<cudaGraphNode_t> nodes;
  };
  std::shared_ptr<Instant> time;     // null until it is recorded
  std::optional<Captured> captured;  // if its last record was in a capture
};

// It has no destructor, since a program's static destructors run after those of its main thread.
class ContextStack {
 public:
  int top() const { return depth_ > 0 ? contexts_[depth_ - 1] : kNoContext; }
  void push(int context);
  void pop() { depth_ -= depth_ > 0 ? 1 : 0; }
  void replace_top(int context) { pop(), push(context); }

 private:
  std::array<int, 256> contexts_{};
  std::size_t depth_ = 0;
};

class Driver {
 public:
  // Never destroyed: programs free memory from their own static destructors.
  static Driver& instance();

  // Of the calling thread.
  static ContextStack& contexts();
  // The runtime makes device 0's primary context current in a thread that has none.
  static int current_context();
  static int current_ordinal() { return ordinal_of(std::max(contexts().top(), 0)); }
  static cudaStream_t& default_stream();  // what the null stream stands for
  static bool& is_in_callback();
  // Whether the runtime has been called, and so holds the primary contexts.
  static std::atomic<bool>& has_runtime();

  // Any call that needs the devices starts the driver, as cuInit does.
  bool has_started();
  const std::vector<Found>& devices();
  const Found& device(int ordinal);
  std::chrono::nanoseconds time_limit() const { return time_limit_; }

  // These start a primary context if need be. The last two refuse one that has faulted.
  std::shared_ptr<Session> open(int context);
  std::shared_ptr<Session> session(int context);
  std::shared_ptr<Session> session() { return session(current_context()); }
  std::vector<std::shared_ptr<Session>> open_sessions();
  bool is_open(int context);
  int create_context(int ordinal);
  // Waits for its work, and frees all that it has.
  void reset(int context);
  // Refuses a callback or a forked child, and the second also a session that has faulted.
  static void check_caller();
  static void check_use(const Session& session);

  // These know the default streams too. The second refuses one that is not the current context's.
  Stream stream(cudaStream_t handle);
  Stream current_devices_stream(cudaStream_t handle);
  Handles<cudaStream_t, Stream> streams{"stream"};
  Handles<cudaEvent_t, Event> events{"event"};
  Handles<CUmodule, std::shared_ptr<Module>> modules{"module"};
  Handles<CUfunction, std::shared_ptr<Kernel>> kernels{"function"};

  // Host memory is mapped in every context, now and as others are opened, and device memory in its peers.
  void add(const Allocation& allocation);
  void remove(const Allocation& allocation);
  // The one that has any of the bytes; otherwise one of type cudaMemoryTypeUnregistered.
  Allocation allocation_at(const void* pointer, std::uint64_t bytes = 1);
  // Lets one context's kernels reach another's memory, or ends that. False if that is so already.
  bool set_peer_access(int context, int owner, bool allowed);

 private:
  std::shared_ptr<Session> start(int context);
  std::uint64_t unused_addresses(int ordinal);
  bool is_mapped_in(int context, const Allocation& allocation) const;
  void map(Device& device, const Allocation& allocation);

  std::recursive_mutex mutex_;
  std::optional<std::vector<Found>> devices_;
  std::chrono::nanoseconds time_limit_{};
  std::map<int, std::shared_ptr<Session>> sessions_;
  std::map<int, std::uint64_t> times_opened_;
  int contexts_created_ = 0;
  std::set<int> faulted_;
  std::set<std::pair<int, int>> peers_;  // a context, and one whose memory it reaches
  std::map<std::uint64_t, Allocation> allocations_;
};

inline Driver& the_driver() { return Driver::instance(); }

// For the twins that a file compiled with --default-stream per-thread calls.
template <typename Call>
auto with_own_default_stream(Call call) {
  Driver::default_stream() = cudaStreamPerThread;
  const auto result = call();
  Driver::default_stream() = cudaStreamLegacy;
  return result;
}

inline std::uint64_t address_of(const void* pointer) { return reinterpret_cast<std::uint64_t>(pointer); }

}  // namespace cnuas::gpu::driver

// For CnuasCCL and OpenSHMEM, which come from the same build.
extern "C" __attribute__((visibility("default"))) cudaError_t cnuasGetSession(
    int context, std::shared_ptr<cnuas::gpu::driver::Session>* session);
