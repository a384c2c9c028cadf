// One program's use of one accelerator: what CnuasDev gives, whatever the back end.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gpu/device/memory.h"
#include "gpu/engine/fault.h"
#include "gpu/engine/launch.h"
#include "gpu/link/cable.h"

namespace cnuas::gpu {

struct KernelInfo {
  std::vector<Slot> parameters;
  std::uint32_t parameter_bytes = 0;
  std::uint32_t local_bytes = 0;
  std::uint64_t shared_bytes = 0;
  std::uint64_t max_threads = 0;
  bool prints = false;
  bool uses_heap = false;
  std::uint32_t architecture = 0;
};

// A module's PTX, in pieces as ptx::parse_module takes it. It is read for as long as the module is loaded.
struct ModuleText {
  static ModuleText holding(std::string text) {
    const auto kept = std::make_shared<const std::string>(std::move(text));
    return {{*kept}, kept};
  }

  std::vector<std::string_view> pieces;
  std::shared_ptr<const void> keeper;  // null for text that is part of the program
};

struct ModuleInfo {
  std::uint32_t id = 0;
  std::map<std::string, std::uint32_t> kernels;  // their indices
  std::map<std::string, Symbol> variables;
};

struct KernelCall {
  std::uint32_t module = 0;
  std::uint32_t kernel = 0;
  LaunchShape shape;
  std::chrono::nanoseconds time_limit{};
  std::uint64_t heap_bytes = 0;  // for malloc in kernels; the first use fixes it
  // These two are as in Launch.
  std::uint64_t printed_bytes = kUsualPrintedBytes;
  std::uint32_t call_depth = kMaxCallDepth;
};

// C = alpha op(A) op(B) + beta C, in column-major order.
struct MatrixProduct {
  struct Matrix {
    std::uint64_t address = 0;
    std::int32_t leading = 0;
    std::int32_t transposed = 0;
  };
  std::int32_t m = 0, n = 0, k = 0;
  double alpha = 0, beta = 0;
  Matrix a, b, c;
  std::int32_t is_double = 0;
  // Then m is 1, and the leading dimensions of A and C are steps, which as in BLAS may be negative.
  std::int32_t is_of_vectors = 0;

  std::uint64_t element_bytes() const { return is_double != 0 ? sizeof(double) : sizeof(float); }
};

struct DeviceState {
  std::uint64_t total_bytes = 0;
  std::uint64_t free_bytes = 0;
  std::uint32_t processors = 0;
};

// Every call returns when its work is done, may be made from any thread, and throws DeviceError.
class Device {
 public:
  virtual ~Device() = default;

  virtual DeviceState state() = 0;

  virtual std::uint64_t allocate(std::uint64_t bytes) = 0;
  // Lets the device reach the program's own memory, at the same addresses.
  virtual void map_host(std::span<std::byte> memory) = 0;
  // The same for another device's memory. A guest's devices cannot.
  // NOLINTNEXTLINE(performance-unnecessary-value-param): overrides keep it
  virtual void map_peer(Region /*region*/) {
    throw DeviceError(Status::kNotSupported, "a guest has no peer access");
  }
  // Gives a key with which the blade's other processes can open a whole allocation.
  virtual std::uint64_t share(std::uint64_t /*address*/) { throw no_sharing(); }
  virtual std::uint64_t open_shared(std::uint64_t /*key*/, std::uint64_t /*bytes*/) { throw no_sharing(); }
  // Undoes any of those but share().
  virtual void release(std::uint64_t address) = 0;

  virtual void write(std::uint64_t to, std::span<const std::byte> from) = 0;
  virtual void read(std::span<std::byte> to, std::uint64_t from) = 0;
  virtual void copy(std::uint64_t to, std::uint64_t from, std::uint64_t bytes) = 0;
  virtual void fill(std::uint64_t to, std::byte value, std::uint64_t bytes) = 0;

  virtual ModuleInfo load(const ModuleText& text) = 0;
  // Frees its variables. Kernels that are running may end first.
  virtual void unload(std::uint32_t module) = 0;
  // This decodes the kernel, and so is where its PTX may be refused.
  virtual KernelInfo describe(std::uint32_t module, std::uint32_t kernel) = 0;
  // What the kernel prints is added to `printed`, even if it faults.
  virtual void launch(const KernelCall& call, std::span<const std::byte> arguments, std::string& printed) = 0;
  virtual void multiply(const MatrixProduct& product) = 0;

  // Where this process has those bytes; null in a guest, which has them nowhere.
  virtual std::shared_ptr<std::byte> reach(std::uint64_t address, std::uint64_t bytes) = 0;
  // A DMA-BUF, which keeps the memory for as long as it lasts.
  virtual os::Fd export_memory(std::uint64_t /*address*/, std::uint64_t /*bytes*/) {
    throw DeviceError(Status::kNotSupported,
                      "only a guest has DMA-BUFs; here ibv_reg_mr takes the device pointer");
  }
  virtual link::Cable plug() = 0;

  // Ends running kernels, and fails any later one.
  virtual void stop() = 0;
};

}  // namespace cnuas::gpu
