// The state behind the CUDA runtime API. The API's functions check their arguments and call this.
#pragma once

#include <memory>
#include <mutex>
#include <set>

#include "gpu/access/discovery.h"
#include "gpu/runtime/handles.h"
#include "gpu/runtime/session.h"

namespace cnuas::gpu::runtime {

// The ordinal of memory that outlives any reset.
inline constexpr int kEveryDevice = -1;

// A flag of cudaStreamAddCallback for CnuasCCL, whose callbacks may run on whichever thread waits for them.
inline constexpr unsigned kLibraryCallback = 1U << 31;

struct Allocation {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  cudaMemoryType type = cudaMemoryTypeUnregistered;
  int ordinal = 0;
  std::shared_ptr<std::byte> host_memory;  // if the runtime made it
  bool is_variable = false;
  bool is_stream_ordered = false;

  bool holds(std::uint64_t start, __uint128_t length) const { return length <= bytes - (start - address); }
};

struct Event {
  using Time = std::chrono::steady_clock::time_point;

  std::shared_ptr<Session> session;
  bool timed = true;
  // Recording it again replaces these, and leaves alone whoever waits for the old ones.
  Mark mark;
  std::shared_ptr<Time> time;  // null until it is recorded
};

class Runtime {
 public:
  // Never destroyed: programs free memory from their own static destructors.
  static Runtime& instance();

  // Of the calling thread.
  static int& current_ordinal();
  static cudaStream_t& default_stream();  // what the null stream stands for
  static bool& is_in_callback();

  const std::vector<Found>& devices();
  const Found& device(int ordinal);
  std::chrono::nanoseconds time_limit() const { return time_limit_; }

  // These open the device if need be. The last two refuse if it has faulted.
  std::shared_ptr<Session> open(int ordinal);
  std::shared_ptr<Session> session(int ordinal);
  std::shared_ptr<Session> session() { return session(current_ordinal()); }
  std::vector<std::shared_ptr<Session>> open_sessions();
  void reset(int ordinal);
  // Refuses a callback or a forked child, and the second also a session that has faulted.
  static void check_caller();
  static void check_use(const Session& session);

  // These know the default streams too. The second refuses one that is not the current device's.
  Stream stream(cudaStream_t handle);
  Stream current_devices_stream(cudaStream_t handle);
  Handles<cudaStream_t, Stream> streams{"stream"};
  Handles<cudaEvent_t, Event> events{"event"};

  // Host memory is mapped on every device, now and as others are opened.
  void add(const Allocation& allocation);
  void remove(const Allocation& allocation);
  // The one that has any of the bytes; otherwise one of type cudaMemoryTypeUnregistered.
  Allocation allocation_at(const void* pointer, std::uint64_t bytes = 1);

 private:
  std::recursive_mutex mutex_;
  std::optional<std::vector<Found>> devices_;
  std::chrono::nanoseconds time_limit_{};
  std::map<int, std::shared_ptr<Session>> sessions_;
  std::map<int, std::uint64_t> times_opened_;
  std::set<int> faulted_;
  std::map<std::uint64_t, Allocation> allocations_;
};

inline Runtime& the_runtime() { return Runtime::instance(); }

inline std::uint64_t address_of(const void* pointer) { return reinterpret_cast<std::uint64_t>(pointer); }

// The device's copy of a __device__ or __constant__ variable, by the address of the host's.
Symbol find_symbol(const void* host_variable);

}  // namespace cnuas::gpu::runtime

// For CnuasCCL and OpenSHMEM, which come from the same build. They may use only its inline and virtual
// members.
extern "C" __attribute__((visibility("default"))) cudaError_t cnuasGetSession(
    int ordinal, std::shared_ptr<cnuas::gpu::runtime::Session>* session);
