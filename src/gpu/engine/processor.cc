#include <fmt/core.h>
#include <sched.h>

#include <bit>
#include <cfenv>
#include <cstring>

#include "gpu/engine/lanewise.h"
#include "gpu/engine/warp.h"

namespace cnuas::gpu {
namespace {

void ensure_rows(std::vector<Row>& rows, std::size_t count) {
  if (rows.size() < count) rows.resize(count);
}

// This file is built for processors that cannot count bits in one instruction.
unsigned lane_count(LaneMask lanes) { return lanes == kAllLanes ? kLanes : std::popcount(lanes); }

void run_prologue(const Function& kernel, Variance variance, Warp& warp) {
  for (const Op* op = &kernel.ops[kernel.entries[variance]]; op != nullptr;)
    op = op->run(op, warp, kAllLanes);
}

// One access of the whole word, which another thread cannot see in part.
template <typename Access>
auto on_word(std::byte* word, unsigned bytes, Access access) {
  switch (bytes) {
    case 1: return access(std::atomic_ref(*reinterpret_cast<std::uint8_t*>(word)));
    case 2: return access(std::atomic_ref(*reinterpret_cast<std::uint16_t*>(word)));
    case 4: return access(std::atomic_ref(*reinterpret_cast<u32*>(word)));
    default: return access(std::atomic_ref(*reinterpret_cast<u64*>(word)));
  }
}

std::string describe_access(const char* problem, const char* access, unsigned bytes, std::uint64_t address) {
  return fmt::format("{} {} of {} bytes at {:#x}", problem, access, bytes, address);
}

}  // namespace

void Processor::prepare() {
  const Program& program = launch().program;
  const Function& kernel = launch().kernel;
  const LaunchShape& shape = launch().shape;
  ensure_rows(scratch_, kernel.scratch_rows);
  ensure_rows(uniforms_, kernel.uniform_rows);
  for (unsigned axis = 0; axis < 3; ++axis) {
    uniforms_[kBlockSizeRow + axis].lanes.fill(shape.block[axis]);
    uniforms_[kGridSizeRow + axis].lanes.fill(shape.grid[axis]);
  }
  uniforms_[kDynamicSharedRow].lanes.fill(static_cast<std::uint32_t>(shape.dynamic_shared_bytes));
  windows_ = {};

  ensure_rows(shared_, (kernel.shared_bytes + shape.dynamic_shared_bytes) / sizeof(Row) +
                           kernel.shared_slots.size() + 1);
  shared_windows_.assign(kernel.shared_slots.empty() ? 1 : kernel.shared_slots.back() + 1, {});
  auto* memory = reinterpret_cast<std::byte*>(shared_.data());
  for (const std::uint32_t slot : kernel.shared_slots) {
    const std::uint64_t bytes = slot == 0 ? shape.dynamic_shared_bytes : program.shared_variable(slot).bytes;
    shared_windows_[slot] = {shared_address(slot), bytes, memory};
    memory += round_up(bytes, sizeof(Row));
  }

  const std::size_t count = round_up(shape.block[0] * shape.block[1] * shape.block[2], kLanes) / kLanes;
  while (all_warps_.size() < count) all_warps_.push_back(std::make_unique<Warp>());
  warps_ = std::span(all_warps_).first(count);
  live_threads_ = 0;  // a kernel that faulted has left its own, and its program may be gone
  for (std::uint32_t index = 0; index < count; ++index) warps_[index]->prepare(*this, index);
  run_prologue(kernel, kPerLaunch, *warps_[0]);
  for (const auto& warp : warps_) run_prologue(kernel, kPerWarp, *warp);
}

void Processor::grow_scratch(std::uint32_t rows) {
  if (scratch_.size() >= rows) return;
  scratch_.resize(rows);
  for (const auto& warp : warps_) warp->areas[kScratchArea] = reinterpret_cast<std::byte*>(scratch_.data());
}

void Processor::work_on(Grid& grid) noexcept {
  grid_ = &grid;
  // The program may have changed the rounding, or flush denormals to zero.
  std::fenv_t callers;
  std::fegetenv(&callers);
  std::fesetenv(FE_DFL_ENV);
  try {
    // Long enough that processors seldom meet on the counter, and short enough to share the work evenly.
    const std::uint64_t batch = std::clamp<std::uint64_t>(grid.block_count / processor_count() / 32, 1, 64);
    bool prepared = false;
    for (std::uint64_t first = 0;
         !grid.failed && (first = grid.next_block.fetch_add(batch)) < grid.block_count;) {
      block_number_ = first;
      if (!std::exchange(prepared, true)) prepare();
      check_time();
      for (; block_number_ < std::min(first + batch, grid.block_count); ++block_number_) run_block();
    }
  } catch (...) {
    const std::lock_guard lock(grid.mutex);
    if (!grid.fault || block_number_ < grid.faulting_block) {
      grid.fault = std::current_exception();
      grid.faulting_block = block_number_;
    }
    grid.failed = true;
  }
  regions_.clear();
  std::fesetenv(&callers);
}

void Processor::run_block() {
  const LaunchShape& shape = launch().shape;
  const std::uint64_t row = block_number_ / shape.grid[0];
  block_index_ = {static_cast<std::uint32_t>(block_number_ % shape.grid[0]),
                  static_cast<std::uint32_t>(row % shape.grid[1]),
                  static_cast<std::uint32_t>(row / shape.grid[1])};
  for (unsigned axis = 0; axis < 3; ++axis) uniforms_[kBlockIndexRow + axis].lanes.fill(block_index_[axis]);
  run_prologue(launch().kernel, kPerBlock, *warps_[0]);
  live_threads_ = shape.block[0] * shape.block[1] * shape.block[2];
  if (std::exchange(busy_barriers_, 0) != 0) barriers_ = {};
  for (const auto& warp : warps_) warp->restart();

  constexpr unsigned kRoundsBetweenChecks = 256;
  for (unsigned round = 1; live_threads_ > 0; ++round) {
    Warp::Slice most = Warp::Slice::kNone;
    for (const auto& warp : warps_) most = std::max(most, warp->run_slice());
    if (most == Warp::Slice::kNone) fault_on_deadlock();
    // The block waits for another thread or process, which may need this core to get on.
    if (most == Warp::Slice::kSpun) sched_yield();
    if (round % kRoundsBetweenChecks == 0) check_time();
    // Its fault would be the one reported, so there is no point in going on.
    if (grid_->failed.load(std::memory_order_relaxed) && round > kRoundsBetweenChecks) return;
  }
}

void Processor::check_time() const {
  if (launch().stop) throw DeviceError(Status::kLaunchFailure, "");
  if (launch().time_limit.count() != 0 && std::chrono::steady_clock::now() > grid_->deadline) {
    std::string words = fmt::format(
        "kernel {} was stopped after {:g} s, the limit that CNUAS_GPU_TIMEOUT sets",
        demangled(launch().kernel.name), std::chrono::duration<double>(launch().time_limit).count());
    for (const auto& warp : warps_) {
      if (warp->group_count == 0 || live_threads_ == 0) continue;
      const Warp::Group& group = warp->groups[warp->group_count - 1];
      warp->enter(*group.frame);
      warp->fault(Status::kLaunchTimeout, group.op, std::countr_zero(group.lanes), "time ran out", words);
    }
    throw DeviceError(Status::kLaunchTimeout, words);
  }
}

// For a thread that reaches a whole-block barrier by another instruction than the one before it did.
void Processor::fault_if_others_wait(const Warp& warp, const Op* op, unsigned lane, unsigned number) const {
  for (const auto& other : warps_) {
    for (const Warp::Group& group : std::span(other->groups.data(), other->group_count)) {
      if (group.state != Warp::State::kAtBarrier || group.barrier != number) continue;
      warp.fault(
          Status::kLaunchFailure, op, lane, "a barrier cannot complete",
          fmt::format("{} threads wait at another, at {}; all of a block's threads must reach the same "
                      "__syncthreads()",
                      barriers_[number].arrived, other->place_of(group.op - 1, *group.frame->function)));
    }
  }
}

void Processor::arrive(Warp& warp, const Op* op, LaneMask active) {
  const unsigned lane = std::countr_zero(active);
  const u32 number = at<u32>(warp, op->inputs[0])[lane] % kBarriers;
  Barrier& barrier = barriers_[number];
  barrier.expected = at<u32>(warp, op->inputs[1])[lane];
  if (barrier.expected == 0 && barrier.arrived != 0 && barrier.op != op)
    fault_if_others_wait(warp, op, lane, number);
  barrier.op = op;
  barrier.arrived += lane_count(active);
  if (const LaneMask truths = active & *at<LaneMask>(warp, op->inputs[2]))
    barrier.true_count += std::popcount(truths);
  busy_barriers_ |= 1U << number;
  warp.set_aside(op + 1, active, op->immediate != 0 ? Warp::State::kReady : Warp::State::kAtBarrier,
                 static_cast<std::uint8_t>(number));
  if (is_complete(barrier)) release(number);
}

// As on real devices, a barrier does not wait for threads that have ended.
void Processor::leave(LaneMask lanes) {
  live_threads_ -= lane_count(lanes);
  for_each_lane(busy_barriers_, [&](unsigned number) {
    if (is_complete(barriers_[number])) release(number);
  });
}

void Processor::release(unsigned number) {
  Barrier& barrier = barriers_[number];
  const std::array tally{barrier.true_count, barrier.arrived - barrier.true_count};
  for (const auto& warp : warps_) {
    for (Warp::Group& group : std::span(warp->groups.data(), warp->group_count)) {
      if (group.state != Warp::State::kAtBarrier || group.barrier != number) continue;
      group.state = Warp::State::kReady;
      warp->barrier_tally = tally;
    }
  }
  barrier = {};
  busy_barriers_ &= ~(1U << number);
}

void Processor::fault_on_deadlock() {
  for (const Warp::State state : {Warp::State::kConverging, Warp::State::kAtBarrier}) {
    for (const auto& warp : warps_) {
      for (const Warp::Group& group : std::span(warp->groups.data(), warp->group_count)) {
        if (group.state != state) continue;
        warp->enter(*group.frame);
        const unsigned lane = std::countr_zero(group.lanes);
        if (state == Warp::State::kConverging) {
          warp->fault(Status::kLaunchFailure, group.op, lane, "a warp barrier cannot complete",
                      fmt::format("its mask names lanes {:#010x}, which wait elsewhere",
                                  warp->members(group.op, group.lanes) & ~group.lanes));
        }
        const Barrier& barrier = barriers_[group.barrier];
        warp->fault(Status::kLaunchFailure, group.op - 1, lane, "a barrier cannot complete",
                    fmt::format("{} of {} threads have reached it, and no other can", barrier.arrived,
                                barrier.expected != 0 ? barrier.expected : live_threads_));
      }
    }
  }
  throw DeviceError(Status::kLaunchFailure, "a block can make no progress");
}

Window Processor::window_for(const Warp& warp, const Op* op, unsigned lane, std::uint64_t address,
                             unsigned bytes, const char* access) {
  const auto holds = [&](const Window& window) {
    return Region{window.address, window.bytes}.holds(address, bytes);
  };
  std::string where;
  if (const std::uint64_t slot = (address - kSharedBase) / kSharedSlotBytes; slot < shared_windows_.size()) {
    const Window& window = shared_windows_[slot];
    if (holds(window)) return window;
    where = fmt::format("{} {}, which has {} bytes", relation_to(address, shared_address(slot), window.bytes),
                        demangled(launch().program.shared_variable(slot).name), window.bytes);
  } else if (is_in_space(address + UINT32_MAX, kSharedBase)) {
    where = "outside the block's shared memory";
  } else if (is_in_space(address, kParameterBase)) {
    const Window window{kParameterBase, launch().arguments.size(),
                        const_cast<std::byte*>(launch().arguments.data())};
    if (holds(window)) return window;
    where = "outside the kernel's arguments";
  } else {
    auto known = regions_.upper_bound(address);
    if (known == regions_.begin() || !(--known)->second.holds(address, bytes)) {
      std::optional<Region> region = launch().memory.find(address, bytes);
      known = region ? regions_.insert_or_assign(region->address, *region).first : regions_.end();
    }
    if (known != regions_.end()) return {known->first, known->second.bytes, known->second.memory.get()};
    where = launch().memory.explain(address);
  }
  warp.fault(Status::kIllegalAddress, op, lane, describe_access("invalid", access, bytes, address),
             "the address is " + where);
}

std::byte* locate(const Op* op, Warp& warp, unsigned lane, std::uint64_t address, unsigned bytes,
                  const char* access) {
  if ((address & op->alignment_mask) != 0) {
    const unsigned needed = op->alignment_mask + 1U;
    warp.fault(Status::kMisalignedAddress, op, lane, describe_access("misaligned", access, needed, address),
               fmt::format("the address must be a multiple of {}", needed));
  }
  if (is_in_space(address + UINT32_MAX, kLocalBase)) {
    const std::uint64_t offset = address - kLocalBase;
    if (offset >= warp.stack_bytes) {
      warp.fault(Status::kIllegalAddress, op, lane, describe_access("invalid", access, bytes, address),
                 fmt::format("the address is {} the thread's {} bytes of local memory",
                             relation_to(address, kLocalBase, warp.stack_bytes), warp.stack_bytes));
    }
    return reinterpret_cast<std::byte*>(warp.stack + offset / 4 * kLanes + lane) + offset % 4;
  }
  Window& window = warp.windows[op->window];
  if (const std::uint64_t offset = address - window.address;
      offset >= window.bytes || offset + bytes > window.bytes) {
    window = warp.processor->window_for(warp, op, lane, address, bytes, access);
  }
  return window.memory + (address - window.address);
}

std::uint64_t load_one(const Op* op, Lanes& lanes, unsigned lane, std::uint64_t address, unsigned bytes) {
  std::byte* source = locate(op, warp_of(lanes), lane, address, bytes, "read");
  const auto load = [](auto word) -> u64 { return word.load(std::memory_order_relaxed); };
  if (bytes == 8 && is_in_space(address, kLocalBase))
    return on_word(source, 4, load) | on_word(source + sizeof(Row), 4, load) << 32;
  return on_word(source, bytes, load);
}

void store_one(const Op* op, Lanes& lanes, unsigned lane, std::uint64_t address, unsigned bytes,
               std::uint64_t value) {
  std::byte* target = locate(op, warp_of(lanes), lane, address, bytes, "write");
  const auto store = [&]<typename T>(std::atomic_ref<T> word) {
    word.store(static_cast<T>(value), std::memory_order_relaxed);
  };
  if (bytes == 8 && is_in_space(address, kLocalBase)) {
    on_word(target, bytes = 4, store);
    target += sizeof(Row);
    value >>= 32;
  }
  on_word(target, bytes, store);
}

}  // namespace cnuas::gpu
