// A PTX module, decoded for one address space and ready to run.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "gpu/engine/address_space.h"
#include "gpu/engine/operations.h"
#include "gpu/ptx/module.h"

namespace cnuas::gpu {

inline constexpr std::uint32_t kMaxThreadsPerBlock = 1024;
inline constexpr std::uint64_t kMaxSharedBytes = 96 << 10;
inline constexpr std::uint64_t kMaxParameterBytes = 32 << 10;
inline constexpr std::uint64_t kMaxStackBytes = 512 << 10;
inline constexpr std::uint64_t kMaxRegisterBytes = 8 << 20;  // of a warp's calls
inline constexpr std::uint32_t kMaxCallDepth = 1024;

// The unit in which registers are laid out: one of 32 bits, or half of one of 64.
struct alignas(64) Row {
  std::array<std::uint32_t, kLanes> lanes{};
};

// The first rows of the uniform area, and all those of the warp area. The first three of each are x, y, z.
enum UniformRow : std::uint32_t {
  kBlockIndexRow = 0,
  kBlockSizeRow = 3,
  kGridSizeRow = 6,
  kDynamicSharedRow = 9,
  kFixedUniformRows
};
enum WarpRow : std::uint32_t { kThreadIndexRow = 0, kWarpIndexRow = 3, kWarpRows };

// A parameter: of a kernel in its block of arguments, and otherwise in the function's local memory.
struct Slot {
  std::uint32_t offset = 0;
  std::uint32_t bytes = 0;
};

struct Origin {
  std::uint32_t ptx_line = 0;
  ptx::SourceLine source;
};

// What a value of a kernel depends on. One that does not depend on both the block and the thread is
// worked out ahead, as seldom as it can be.
enum Variance : std::uint8_t { kPerLaunch = 0, kPerBlock = 1, kPerWarp = 2, kEveryTime = 3 };

struct Function {
  std::string name;
  bool is_kernel = false;
  std::uint64_t max_threads = kMaxThreadsPerBlock;
  std::vector<Slot> parameters;
  Slot result;
  std::uint32_t parameter_bytes = 0;
  std::uint32_t local_bytes = 0;
  std::uint32_t frame_rows = 0;
  std::uint32_t uniform_rows = kFixedUniformRows;

  // Within a function, an op that comes earlier runs first when a warp has diverged.
  std::vector<Op> ops;
  std::vector<Origin> origins;             // of each op
  std::array<std::uint32_t, 4> entries{};  // by Variance; the last is the body

  // For a kernel these four cover all that it can call.
  bool prints = false;
  bool uses_heap = false;
  std::vector<std::uint32_t> shared_slots;
  std::uint64_t shared_bytes = 0;
  std::vector<std::uint32_t> callees;
  bool calls_through_pointers = false;
};

struct CallSite {
  std::vector<Slot> arguments;
  Slot result;
};

struct Symbol {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
};

struct SharedVariable {
  std::string name;
  std::uint64_t bytes = 0;
};

struct Program {
  std::vector<Function> functions;
  std::vector<CallSite> call_sites;
  std::vector<SharedVariable> shared_variables;  // by slot
  std::map<std::string, Symbol, std::less<>> variables;
  std::vector<Row> constants;
  std::uint32_t scratch_rows = 0;
  std::uint32_t memory_ops = 0;
  std::map<std::uint32_t, std::string> files;
};

constexpr std::uint64_t shared_address(std::uint64_t slot) {
  return kSharedBase + slot * kSharedSlotBytes + kSharedSlotBytes / 2;
}

// `allocate` gives zeroed device memory for a variable. Throws InputError, with the instruction and its
// line, for PTX that the device cannot run.
Program decode(const ptx::Module& module, const Operations& operations,
               const std::function<Region(std::uint64_t bytes)>& allocate);

using Addresses = std::unordered_map<std::string, std::uint64_t>;  // of variables and defined functions

// Writes its initial elements. Throws InputError if one is the address of something unknown.
void initialise_variable(const ptx::Variable& variable, std::byte* memory, const Addresses& addresses);

// As the user wrote it, for messages.
std::string demangled(const std::string& symbol);

}  // namespace cnuas::gpu
