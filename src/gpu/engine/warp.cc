#include "gpu/engine/warp.h"

#include <fmt/core.h>

#include <bit>

#include "gpu/engine/lanewise.h"

namespace cnuas::gpu {
namespace {

// In branches and calls. It bounds how long a kernel takes to stop, and how long a spinning warp holds up
// the one that it waits for.
constexpr std::int32_t kSlice = 4096;

std::byte* bytes_of(const Row* rows) { return reinterpret_cast<std::byte*>(const_cast<Row*>(rows)); }

}  // namespace

void Warp::prepare(Processor& owner, std::uint32_t index) {
  processor = &owner;
  const Launch& launch = owner.launch();
  const Extent3& size = launch.shape.block;
  const std::uint32_t first = index * kLanes;
  const std::uint32_t threads = std::min(size[0] * size[1] * size[2] - first, kLanes);
  present_ = kAllLanes >> (kLanes - threads);
  Extent3 thread{first % size[0], first / size[0] % size[1], first / size[0] / size[1]};
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    for (unsigned axis = 0; axis < 3; ++axis) indices_[kThreadIndexRow + axis].lanes[lane] = thread[axis];
    for (unsigned axis = 0; axis < 3 && ++thread[axis] == size[axis]; ++axis) thread[axis] = 0;
  }
  indices_[kWarpIndexRow].lanes.fill(index);

  areas[kScratchArea] = bytes_of(owner.scratch_.data());
  areas[kUniformArea] = bytes_of(owner.uniforms_.data());
  areas[kWarpArea] = bytes_of(indices_.data());
  windows = owner.windows_.data();
  first_frame_.function = &launch.kernel;
  if (first_frame_.registers.size() < launch.kernel.frame_rows) {
    first_frame_.registers.resize(launch.kernel.frame_rows);
  }
  grow_stack(launch.kernel.local_bytes);
  enter(first_frame_);
}

void Warp::restart() {
  // A thread that exits inside a call leaves its frames taken.
  if (spare_frames_.size() != frames_.size()) {
    spare_frames_.clear();
    for (Frame& spare : frames_) spare_frames_.push_back(&spare);
  }
  const Function& kernel = *first_frame_.function;
  live = present_;
  groups[0] = {&kernel.ops[kernel.entries[kEveryTime]], &first_frame_, live, State::kReady, 0};
  group_count = 1;
}

void Warp::grow_stack(std::uint64_t bytes) {
  if (stack_rows_.size() < bytes / 4) stack_rows_.resize(bytes / 4);
  stack = reinterpret_cast<std::uint32_t*>(stack_rows_.data());
}

void Warp::enter(Frame& entered) {
  frame = &entered;
  areas[kFrameArea] = bytes_of(entered.registers.data());
  areas[kConstantArea] = bytes_of(entered.function->constants.data());
  stack_bytes = entered.stack_start + entered.function->local_bytes;
}

Frame& Warp::push_frame(const Op* call, const Function& callee, LaneMask lanes) {
  const std::uint32_t rows = frame->rows_in_callers + frame->function->frame_rows;
  const std::uint32_t depth = std::min(processor->launch().call_depth, kMaxCallDepth);
  if (frame->depth >= depth || rows * sizeof(Row) > kMaxRegisterBytes ||
      stack_bytes + callee.local_bytes > kMaxStackBytes) {
    fault(Status::kStackOverflow, call, std::countr_zero(lanes), "stack overflow",
          fmt::format("a thread may use {} KiB of local memory and be {} calls deep; cudaLimitStackSize "
                      "raises that as far as {}",
                      kMaxStackBytes >> 10, depth, kMaxCallDepth));
  }
  if (spare_frames_.empty()) spare_frames_.push_back(&frames_.emplace_back());
  Frame& pushed = *spare_frames_.back();
  spare_frames_.pop_back();
  if (pushed.registers.size() < callee.frame_rows) pushed.registers.resize(callee.frame_rows);
  pushed.function = &callee;
  pushed.caller = frame;
  pushed.call = call;
  pushed.depth = frame->depth + 1;
  pushed.stack_start = static_cast<std::uint32_t>(stack_bytes);
  pushed.rows_in_callers = rows;
  pushed.lanes = lanes;
  grow_stack(stack_bytes + callee.local_bytes);
  processor->grow_scratch(callee.scratch_rows);
  return pushed;
}

LaneMask Warp::absorb(const Op* op, State state) {
  LaneMask lanes = 0;
  for (std::uint32_t index = group_count; index-- > 0;) {
    if (groups[index].op == op && groups[index].frame == frame && groups[index].state == state) {
      lanes |= groups[index].lanes;
      groups[index] = groups[--group_count];
    }
  }
  return lanes;
}

[[gnu::always_inline]] inline bool Warp::take_next_group(Group& next) {
  // A warp that has not diverged, as it nearly always is at its start and after a barrier.
  if (group_count == 1 && groups[0].state == State::kReady && groups[0].frame == frame) {
    next.op = groups[0].op;
    next.lanes = groups[0].lanes;
    group_count = 0;
    horizon = std::to_address(frame->function->ops.end());
    return true;
  }
  const Group* best = nullptr;
  for (const Group& group : std::span(groups.data(), group_count)) {
    if (group.state != State::kReady) continue;
    if (best == nullptr || group.frame->depth > best->frame->depth ||
        (group.frame->depth == best->frame->depth && std::less()(group.op, best->op))) {
      best = &group;
    }
  }
  if (best == nullptr) return false;
  next = *best;
  if (frame != next.frame) enter(*next.frame);
  next.lanes = absorb(next.op, State::kReady);
  horizon = std::to_address(frame->function->ops.end());
  for (const Group& group : std::span(groups.data(), group_count)) {
    if (group.state == State::kReady && group.frame == frame) horizon = std::min(horizon, group.op);
  }
  return true;
}

// For when no group is ready.
bool Warp::wake_groups() {
  bool woke = hold_meetings();
  for (Group& group : std::span(groups.data(), group_count)) {
    if (group.state != State::kYielded) continue;
    group.state = State::kReady;
    woke = true;
  }
  return woke;
}

Warp::Slice Warp::run_slice() {
  slice_left = kSlice;
  polled = false;
  bool ran = false;
  for (Group group{}; can_run() && (take_next_group(group) || (wake_groups() && take_next_group(group)));
       ran = true) {
    const Op* op = group.op;
    do op = op->run(op, *this, group.lanes);
    while (--slice_left > 0 && op != nullptr);
    if (slice_left > 0) continue;
    if (op != nullptr) set_aside(op, group.lanes, polled ? State::kYielded : State::kReady);
    processor->check_time();
    return polled ? Slice::kSpun : Slice::kWorked;
  }
  return ran ? Slice::kWorked : Slice::kNone;
}

Extent3 Warp::thread_index(unsigned lane) const {
  return {indices_[0].lanes[lane], indices_[1].lanes[lane], indices_[2].lanes[lane]};
}

std::string Warp::place_of(const Op* op, const Function& function) const {
  const Origin& origin = function.origins[op - function.ops.data()];
  const auto& files = processor->launch().program.files();
  const auto file = files.find(origin.source.file);
  return origin.source.line != 0 && file != files.end()
             ? fmt::format("{}:{}", file->second, origin.source.line)
             : fmt::format("PTX line {}", origin.ptx_line);
}

void Warp::fault(Status status, const Op* op, unsigned lane, const std::string& what,
                 const std::string& detail) const {
  const Launch& launch = processor->launch();
  const Extent3& block = processor->block_index();
  const Extent3 thread = thread_index(lane);
  std::string words = fmt::format("{} in kernel {}, block ({},{},{}), thread ({},{},{}), at {}", what,
                                  demangled(launch.kernel.name), block[0], block[1], block[2], thread[0],
                                  thread[1], thread[2], place_of(op, *frame->function));
  constexpr int kCallersShown = 4;
  int shown = 0;
  for (const Frame* inner = frame; inner->caller != nullptr && shown++ < kCallersShown;
       inner = inner->caller) {
    words += ", called from " + place_of(inner->call, *inner->caller->function);
  }
  if (!detail.empty()) words += ": " + detail;
  if (launch.program.files().empty()) words += " (compile with -g to see source lines)";
  throw DeviceError(status, words);
}

}  // namespace cnuas::gpu
