// The state of a running kernel: a Grid is shared by the Processors that run its blocks, each a warp at a
// time.
#pragma once

#include <deque>
#include <exception>
#include <memory>
#include <mutex>

#include "gpu/engine/fault.h"
#include "gpu/engine/launch.h"

namespace cnuas::gpu {

struct Grid {
  const Launch& launch;
  std::string& printed;
  std::uint64_t block_count = 0;
  std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max();
  std::atomic<std::uint64_t> next_block = 0;
  std::atomic<bool> failed = false;
  std::mutex mutex;  // for `printed` and `fault`
  std::exception_ptr fault;
  std::uint64_t faulting_block = 0;
};

// One call of a function, by some of a warp's lanes.
struct Frame {
  const Function* function = nullptr;
  std::vector<Row> registers;
  Frame* caller = nullptr;
  const Op* call = nullptr;
  std::uint32_t depth = 0;
  std::uint32_t stack_start = 0;
  std::uint32_t rows_in_callers = 0;
  LaneMask lanes = 0;  // those that have yet to return
};

class Processor;

// A warp's lanes diverge into groups, of which the one that is furthest behind always runs. That brings
// them together again at the first op that they have in common.
class Warp : public Lanes {
 public:
  enum class State : std::uint8_t {
    kReady,
    kYielded,  // seems to be spinning, so the others go first
    kConverging,
    kAtBarrier,
  };
  struct Group {
    const Op* op;
    Frame* frame;
    LaneMask lanes;
    State state;
    std::uint8_t barrier;
  };

  void prepare(Processor& owner, std::uint32_t index);
  void restart();
  // In order of progress: no lane could run, the slice went on reads that may be a spin, or neither.
  enum class Slice : std::uint8_t { kNone, kSpun, kWorked };
  // Runs until every lane waits or has ended, or for one time slice.
  Slice run_slice();

  void set_aside(const Op* op, LaneMask lanes, State state = State::kReady, std::uint8_t barrier = 0) {
    groups[group_count++] = {op, frame, lanes, state, barrier};
  }
  // Takes the waiting lanes that are at the same op of the same call.
  LaneMask absorb(const Op* op, State state);
  // The live lanes that a `meet` op waits for.
  LaneMask members(const Op* op, LaneMask active) const;
  void enter(Frame& entered);
  Frame& push_frame(const Op* call, const Function& callee, LaneMask lanes);
  void pop_frame(Frame& ended) { spare_frames_.push_back(&ended); }

  // Throws DeviceError: "<what> in kernel K, block B, thread T, at LINE: <detail>".
  [[noreturn]] void fault(Status status, const Op* op, unsigned lane, const std::string& what,
                          const std::string& detail = "") const;
  std::string place_of(const Op* op, const Function& function) const;
  Extent3 thread_index(unsigned lane) const;

  Processor* processor = nullptr;
  Frame* frame = nullptr;
  const Op* horizon = nullptr;  // the running lanes may go on freely while they are before this
  std::int32_t slice_left = 0;
  bool polled = false;
  LaneMask live = 0;
  std::uint32_t group_count = 0;
  std::array<Group, kLanes> groups{};
  std::array<std::uint32_t, 2> barrier_tally{};

 private:
  // A quick no for the common cases: every lane has ended, or all wait at one barrier.
  bool can_run() const {
    return group_count > 1 || (group_count == 1 && groups[0].state != State::kAtBarrier);
  }
  bool take_next_group(Group& next);
  bool wake_groups();
  void grow_stack(std::uint64_t bytes);

  // These are in meetings.cc. The first lets go on the lanes whose members have all ended or come, by
  // whatever op.
  bool hold_meetings();
  LaneMask waiting_at(std::int64_t meeting, LaneMask mask);
  void hold_meeting(const Op* op, LaneMask present);

  LaneMask present_ = 0;
  Frame first_frame_;
  std::deque<Frame> frames_;
  std::vector<Frame*> spare_frames_;
  std::vector<Row> stack_rows_;
  std::array<Row, kWarpRows> indices_;
};

inline Warp& warp_of(Lanes& lanes) { return static_cast<Warp&>(lanes); }

// Runs blocks, one after another, on one thread. It keeps its buffers from launch to launch.
class Processor {
 public:
  static constexpr unsigned kBarriers = 32;  // PTX has 16, and cooperative_groups.h uses the rest

  // Takes blocks from the grid until none is left. A fault is left in the grid.
  void work_on(Grid& grid) noexcept;

  void arrive(Warp& warp, const Op* op, LaneMask active);
  void leave(LaneMask lanes);
  // The region that holds the access, which is not to local memory. Faults if there is none.
  Window window_for(const Warp& warp, const Op* op, unsigned lane, std::uint64_t address, unsigned bytes,
                    const char* access);

  Grid& grid() const { return *grid_; }
  const Launch& launch() const { return grid_->launch; }
  const Extent3& block_index() const { return block_index_; }

 private:
  friend class Warp;
  struct Barrier {
    const Op* op = nullptr;
    std::uint32_t expected = 0;  // 0 for the whole block
    std::uint32_t arrived = 0;
    std::uint32_t true_count = 0;
  };

  void prepare();
  // Only between ops that leave nothing in the scratch area, as a call does.
  void grow_scratch(std::uint32_t rows);
  void run_block();
  bool is_complete(const Barrier& barrier) const {
    return barrier.arrived >= (barrier.expected != 0 ? barrier.expected : live_threads_);
  }
  void release(unsigned number);
  [[gnu::cold]] void fault_if_others_wait(const Warp& warp, const Op* op, unsigned lane,
                                          unsigned number) const;
  void check_time() const;
  [[noreturn]] void fault_on_deadlock();

  Grid* grid_ = nullptr;
  std::uint64_t block_number_ = 0;
  Extent3 block_index_{};
  std::vector<std::unique_ptr<Warp>> all_warps_;
  std::span<const std::unique_ptr<Warp>> warps_;
  std::uint32_t live_threads_ = 0;
  std::uint32_t busy_barriers_ = 0;  // a bit for each
  std::array<Barrier, kBarriers> barriers_{};
  std::vector<Row> scratch_, uniforms_, shared_;
  std::vector<Window> shared_windows_;  // by slot
  std::array<Window, kWindowCount> windows_{};
  std::map<std::uint64_t, Region> regions_;  // those that this launch has used, held until it ends
};

// Where a lane's access lands, after every check. For local memory that is good for one word only.
std::byte* locate(const Op* op, Warp& warp, unsigned lane, std::uint64_t address, unsigned bytes,
                  const char* access);

}  // namespace cnuas::gpu
