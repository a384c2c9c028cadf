// The decoded form of a kernel: a row of ops, each of which does one thing for all 32 lanes of a warp and
// then jumps straight to the next.
//
// This header is also compiled for AVX2 and AVX-512, so it must define no function that could be emitted
// out of line: the linker might pick that copy for a processor that cannot run it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace cnuas::gpu {

using LaneMask = std::uint32_t;
inline constexpr unsigned kLanes = 32;
inline constexpr LaneMask kAllLanes = ~LaneMask{0};

// A register is 32 lanes of 32 bits (narrower values leave the upper bits undefined), 32 lanes of 64 bits,
// or a predicate, which is one LaneMask.
enum class Width : std::uint8_t { kNone, kPredicate, k32, k64 };

enum Area : std::uint32_t {
  kFrameArea,     // registers of the running call
  kScratchArea,   // values that die before the warp can be set aside, so all warps share them
  kUniformArea,   // values that are the same for a whole block
  kWarpArea,      // thread indices
  kConstantArea,  // immediates
  kAreaCount,
};

struct Place {
  Area area = kFrameArea;
  std::uint32_t offset = 0;
};

// The region that a load or store used last, so that the next use needs no lookup.
struct Window {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  std::byte* memory = nullptr;
};
inline constexpr std::uint32_t kWindowCount = 256;

// The part of a warp that every op sees. Warp has the rest.
struct Lanes {
  std::byte* areas[kAreaCount] = {};
  Window* windows = nullptr;
  // Local memory is interleaved as on real devices: word W of lane L is stack[W * kLanes + L].
  std::uint32_t* stack = nullptr;
  std::uint64_t stack_bytes = 0;  // for each lane, up to the end of the running call's part
};

struct Op;
// Gives the op to go on with, or null once the lanes have been set aside. Faults are thrown.
using Handler = const Op* (*)(const Op* op, Lanes& lanes, LaneMask active);

struct Op {
  Handler run = nullptr;
  Place result;
  Place inputs[4];
  // All ones if no inactive lane of the result will ever be read, which allows a plain store.
  LaneMask expendable = 0;
  std::uint16_t window = 0;
  std::uint16_t alignment_mask = 0;
  union {
    std::int64_t immediate = 0;
    std::int32_t targets[2];  // of a branch, relative to this op: taken, then not taken
  };
};

// A pure function of its inputs, by a name such as "add.u32".
struct Operation {
  const char* name;
  Handler run;
  Width result;
  Width inputs[4];
};

// All that is compiled once for each instruction set.
struct SimdTarget {
  const char* name;
  const Operation* operations;
  std::size_t operation_count;
  Handler loads[4];  // of 1, 2, 4 and 8 bytes
  Handler stores[4];
};

// The slow path of loads and stores, a lane at a time: it checks the access, and moves the op's window.
std::uint64_t load_one(const Op* op, Lanes& lanes, unsigned lane, std::uint64_t address, unsigned bytes);
void store_one(const Op* op, Lanes& lanes, unsigned lane, std::uint64_t address, unsigned bytes,
               std::uint64_t value);

}  // namespace cnuas::gpu
