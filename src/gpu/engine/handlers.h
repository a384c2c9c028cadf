// The ops that are more than a function of each lane's own values. A comment lists the inputs.
#pragma once

#include "gpu/engine/op.h"

namespace cnuas::gpu {
// In the order of __cnuas_rounding.
enum class Rounding : std::uint32_t { kNearest, kTowardZero, kDown, kUp };
}  // namespace cnuas::gpu

namespace cnuas::gpu::handlers {

// The type of every handler.
using Action = const Op*(const Op* op, Lanes& lanes, LaneMask active);

// In control.cc.
Action stop;  // ends a prologue
Action jump;
Action branch;  // predicate
Action call;    // address; the immediate is the call site
Action give_back;
Action exit;
Action trap;
Action poll;           // marks a read that a thread may be spinning on
Action barrier;        // number, thread count or 0, predicate; the immediate is 1 to arrive without waiting
Action barrier_tally;  // how many predicates were true (immediate 0) or false (1) at the last barrier
Action active_mask;
Action local_address;  // the immediate is the offset
Action set_rounding;   // the immediate is a Rounding
Action clock;          // nanoseconds
Action fence;
Action load_backwards;  // address; as a load of 8 bytes, from the last lane to the first
Action parameter_32;    // the immediate is the offset, and the alignment mask tells the size
Action parameter_64;

// In meetings.cc.
enum Shuffle { kUp, kDown, kButterfly, kIndex };
// The first two give the members whose predicate is true, and the others give 0 if their claim holds.
enum Vote { kBallot, kAny, kAll, kUniform };
// Only lanes whose ops have the same one meet.
struct Meeting {
  enum Kind : std::uint32_t { kBarrier, kShuffle, kVote, kMatch, kReduce } kind;
  std::uint32_t mode;  // a Shuffle, a Vote, 1 if all must match, or a Combine
};
// Member mask, value (a predicate to vote, 64 bits to match), source lane; the immediate is a Meeting.
Action meet;
Action shuffle_source;  // lane or distance, clamp and segment; gives a lane, plus kLanes if out of range

// In atomics.cc.
enum Combine {
  kAdd,
  kMinSigned,
  kMaxSigned,
  kMin,
  kMax,
  kAnd,
  kOr,
  kXor,
  kIncrement,
  kDecrement,
  kExchange,
  kCompareExchange,
  kAddFloat,
  kAddHalf,
  kAddBrainFloat
};
std::uint32_t combine_words(Combine how, std::uint32_t a, std::uint32_t b);
// Address, value, and a second value; the immediate is a Combine, and the alignment mask tells the size.
Action atomic_32;
Action atomic_64;

// In services.cc: the functions that PTX expects the system to provide.
Action print;           // format, arguments
Action fail_assertion;  // text, file, line, function
Action heap_allocate;   // bytes
Action heap_free;       // address

}  // namespace cnuas::gpu::handlers
