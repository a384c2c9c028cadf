#include <fmt/core.h>

#include <bit>
#include <cfenv>
#include <cstring>

#include "base/error.h"
#include "gpu/engine/handlers.h"
#include "gpu/engine/lanewise.h"
#include "gpu/engine/warp.h"

namespace cnuas::gpu::handlers {
namespace {

// What a read that may be a spin costs of the warp's time slice.
constexpr std::int32_t kPollCost = 256;

const Op* go_to(const Op* target, Warp& warp, LaneMask active) {
  if (target < warp.horizon) return target;
  warp.set_aside(target, active);
  return nullptr;
}

void copy_slot(Warp& warp, const Frame& from, Slot source, const Frame& to, Slot target, LaneMask active) {
  const u32* words = warp.stack + (from.stack_start + source.offset) / 4 * kLanes;
  u32* copies = warp.stack + (to.stack_start + target.offset) / 4 * kLanes;
  for (u32 done = 0; done < std::min(source.bytes, target.bytes);
       done += 4, words += kLanes, copies += kLanes) {
    if (active == kAllLanes) {
      std::memcpy(copies, words, sizeof(Row));
    } else {
      for_each_lane(active, [&](unsigned lane) { copies[lane] = words[lane]; });
    }
  }
}

// Null unless a device function has the address. One that is called through a pointer may be decoded now.
const Function* function_at(u64 address, const Program& program) {
  const u64 index = address - kFunctionBase;
  if (index >= program.headings().size() || program.headings()[index].is_kernel) return nullptr;
  try {
    return &program.function(index);
  } catch (const InputError& error) {
    throw DeviceError(Status::kIllegalInstruction, error.what());
  }
}

template <typename T>
const Op* broadcast(const Op* op, Lanes& lanes, LaneMask active, T value) {
  T* result = at<T>(lanes, op->result);
  if ((active | op->expendable) == kAllLanes) {
    std::fill_n(result, kLanes, value);
  } else {
    for_each_lane(active, [&](unsigned lane) { result[lane] = value; });
  }
  return run_next(op, lanes, active);
}

template <typename T>
const Op* parameter(const Op* op, Lanes& lanes, LaneMask active) {
  T value = 0;
  std::memcpy(&value, &warp_of(lanes).processor->launch().arguments[op->immediate], op->alignment_mask + 1U);
  return broadcast(op, lanes, active, value);
}

}  // namespace

const Op* stop(const Op*, Lanes&, LaneMask) { return nullptr; }

const Op* jump(const Op* op, Lanes& lanes, LaneMask active) {
  return go_to(op + op->targets[0], warp_of(lanes), active);
}

const Op* branch(const Op* op, Lanes& lanes, LaneMask active) {
  Warp& warp = warp_of(lanes);
  const LaneMask taken = active & *at<LaneMask>(lanes, op->inputs[0]);
  if (taken == active) return go_to(op + op->targets[0], warp, active);
  if (taken == 0) return go_to(op + op->targets[1], warp, active);
  warp.set_aside(op + op->targets[0], taken);
  warp.set_aside(op + op->targets[1], active & ~taken);
  return nullptr;
}

const Op* call(const Op* op, Lanes& lanes, LaneMask active) {
  Warp& warp = warp_of(lanes);
  const CallSite& site = warp.frame->function->call_sites[op->immediate];
  const u64* addresses = at<u64>(lanes, op->inputs[0]);
  const unsigned first = std::countr_zero(active);
  const Function* found = function_at(addresses[first], warp.processor->launch().program);
  if (found == nullptr || found->parameters.size() != site.arguments.size()) {
    warp.fault(Status::kInvalidProgramCounter, op, first,
               fmt::format("invalid call of {:#x}", addresses[first]),
               "that is not a device function with these parameters");
  }
  LaneMask callers = 0;
  for_each_lane(active,
                [&](unsigned lane) { callers |= addresses[lane] == addresses[first] ? kLaneBit[lane] : 0; });
  if (callers != active) warp.set_aside(op, active & ~callers);

  const Function& callee = *found;
  Frame& frame = warp.push_frame(op, callee, callers);
  for (std::size_t argument = 0; argument < site.arguments.size(); ++argument) {
    copy_slot(warp, *warp.frame, site.arguments[argument], frame, callee.parameters[argument], callers);
  }
  warp.enter(frame);
  warp.set_aside(&callee.ops[callee.entries[kEveryTime]], callers);
  return nullptr;
}

const Op* give_back(const Op*, Lanes& lanes, LaneMask active) {
  Warp& warp = warp_of(lanes);
  Frame& frame = *warp.frame;
  const CallSite& site = frame.caller->function->call_sites[frame.call->immediate];
  copy_slot(warp, frame, frame.function->result, *frame.caller, site.result, active);
  warp.enter(*frame.caller);
  warp.set_aside(frame.call + 1, active);
  if ((frame.lanes &= ~active) == 0) warp.pop_frame(frame);
  return nullptr;
}

const Op* exit(const Op*, Lanes& lanes, LaneMask active) {
  Warp& warp = warp_of(lanes);
  warp.live &= ~active;
  warp.processor->leave(active);
  return nullptr;
}

const Op* trap(const Op* op, Lanes& lanes, LaneMask active) {
  warp_of(lanes).fault(Status::kLaunchFailure, op, std::countr_zero(active), "trap");
}

const Op* poll(const Op* op, Lanes& lanes, LaneMask active) {
  Warp& warp = warp_of(lanes);
  warp.polled = true;
  warp.slice_left -= kPollCost;
  return run_next(op, lanes, active);
}

const Op* barrier(const Op* op, Lanes& lanes, LaneMask active) {
  warp_of(lanes).processor->arrive(warp_of(lanes), op, active);
  return nullptr;
}

const Op* barrier_tally(const Op* op, Lanes& lanes, LaneMask active) {
  return broadcast(op, lanes, active, warp_of(lanes).barrier_tally[op->immediate]);
}

const Op* active_mask(const Op* op, Lanes& lanes, LaneMask active) {
  return broadcast(op, lanes, active, active);
}

const Op* local_address(const Op* op, Lanes& lanes, LaneMask active) {
  return broadcast<u64>(op, lanes, active, kLocalBase + warp_of(lanes).frame->stack_start + op->immediate);
}

const Op* set_rounding(const Op* op, Lanes& lanes, LaneMask active) {
  static constexpr std::array kModes{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  std::fesetround(kModes[op->immediate]);
  return run_next(op, lanes, active);
}

const Op* clock(const Op* op, Lanes& lanes, LaneMask active) {
  return broadcast<u64>(op, lanes, active, std::chrono::steady_clock::now().time_since_epoch().count());
}

const Op* fence(const Op* op, Lanes& lanes, LaneMask active) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return run_next(op, lanes, active);
}

const Op* load_backwards(const Op* op, Lanes& lanes, LaneMask active) {
  const u64* addresses = at<u64>(lanes, op->inputs[0]);
  u64* result = at<u64>(lanes, op->result);
  const Window& window = lanes.windows[op->window];
  for (unsigned lane = kLanes; lane-- > 0;) {
    if ((active & kLaneBit[lane]) == 0) continue;
    const u64 address = addresses[lane] + op->immediate, offset = address - window.address;
    if (address % sizeof(u64) == 0 && offset < window.bytes && offset + sizeof(u64) <= window.bytes) {
      result[lane] =
          std::atomic_ref(*reinterpret_cast<u64*>(window.memory + offset)).load(std::memory_order_acquire);
    } else {
      result[lane] = load_one(op, lanes, lane, address, sizeof(u64));
    }
  }
  return run_next(op, lanes, active);
}

const Op* parameter_32(const Op* op, Lanes& lanes, LaneMask active) {
  return parameter<u32>(op, lanes, active);
}
const Op* parameter_64(const Op* op, Lanes& lanes, LaneMask active) {
  return parameter<u64>(op, lanes, active);
}

}  // namespace cnuas::gpu::handlers
