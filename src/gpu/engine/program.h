// A PTX module, placed in one address space. Each function is decoded when it is first needed.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "gpu/engine/address_space.h"
#include "gpu/engine/operations.h"
#include "gpu/ptx/module.h"

namespace cnuas::gpu {

inline constexpr std::uint32_t kMaxThreadsPerBlock = 1024;
inline constexpr std::uint64_t kMaxSharedBytes = 163 << 10;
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

struct CallSite {
  std::vector<Slot> arguments;
  Slot result;
};

struct Function {
  std::string name;
  bool is_kernel = false;
  std::uint64_t max_threads = kMaxThreadsPerBlock;
  std::vector<Slot> parameters;
  Slot result;
  std::uint32_t parameter_bytes = 0;
  std::uint32_t local_bytes = 0;
  std::uint32_t frame_rows = 0;
  std::uint32_t scratch_rows = 0;
  std::uint32_t uniform_rows = kFixedUniformRows;
  std::vector<Row> constants;
  std::vector<CallSite> call_sites;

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

struct Symbol {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
};

struct SharedVariable {
  std::string name;
  std::uint64_t bytes = 0;
};

using Addresses = std::unordered_map<std::string, std::uint64_t>;  // of variables and defined functions

// What all of a module's functions share while they are decoded.
struct Linkage {
  ptx::Module module;
  const Operations& operations;
  Addresses addresses;
  // By slot. Room for them all is reserved, so that running kernels can read it while it grows.
  std::vector<SharedVariable> shared_variables;
  std::uint32_t memory_ops = 0;

  std::uint64_t add_shared(const ptx::Variable& variable);
};

// Safe to use from any thread.
class Program {
 public:
  // `allocate` gives zeroed device memory for a variable. Throws InputError.
  Program(ptx::Module module, const Operations& operations,
          const std::function<Region(std::uint64_t bytes)>& allocate);

  // The functions that the module defines. Their addresses count up from kFunctionBase.
  const std::vector<ptx::Function>& headings() const { return linkage_.module.functions; }
  // A kernel comes with all that it calls by name. Throws InputError, with the instruction and its line, for
  // PTX that the device cannot run.
  const Function& function(std::size_t index) const {
    const Function* ready = ready_[index].load(std::memory_order_acquire);
    return ready != nullptr ? *ready : make_ready(index);
  }

  const std::map<std::string, Symbol>& variables() const { return variables_; }
  const SharedVariable& shared_variable(std::size_t slot) const { return linkage_.shared_variables[slot]; }
  const std::map<std::uint32_t, std::string>& files() const { return linkage_.module.files; }

 private:
  void place_variables(const std::function<Region(std::uint64_t)>& allocate);
  const Function& make_ready(std::size_t index) const;
  Function& decoded(std::size_t index) const;
  const Function& any_callee() const;
  void gather_needs(Function& kernel) const;

  std::map<std::string, Symbol> variables_;
  mutable std::vector<std::atomic<const Function*>> ready_;
  mutable std::mutex mutex_;  // for changing what follows
  mutable Linkage linkage_;
  mutable std::vector<std::unique_ptr<Function>> decoded_;
  mutable std::optional<Function> any_callee_;
};

constexpr std::uint64_t shared_address(std::uint64_t slot) {
  return kSharedBase + slot * kSharedSlotBytes + kSharedSlotBytes / 2;
}

// Writes its initial elements. Throws InputError if one is the address of something unknown.
void initialise_variable(const ptx::Variable& variable, std::byte* memory, const Addresses& addresses);

// As the user wrote it, for messages.
std::string demangled(const std::string& symbol);

}  // namespace cnuas::gpu
