// Runs a kernel: its blocks are spread over the machine's processors, and each runs a warp at a time.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <span>
#include <string>

#include "gpu/engine/program.h"

namespace cnuas::gpu {

using Extent3 = std::array<std::uint32_t, 3>;

inline constexpr Extent3 kMaxBlock{1024, 1024, 64};
inline constexpr Extent3 kMaxGrid{INT32_MAX, 65535, 65535};
// What one launch may print, unless the program asks for more, and the most that it can ask for.
inline constexpr std::size_t kUsualPrintedBytes = 8 << 20;
inline constexpr std::size_t kMaxPrintedBytes = 1 << 30;

struct LaunchShape {
  Extent3 grid{1, 1, 1};
  Extent3 block{1, 1, 1};
  std::uint64_t dynamic_shared_bytes = 0;
};

// What malloc and free do inside a kernel. Called from any thread.
class KernelHeap {
 public:
  virtual ~KernelHeap() = default;
  virtual std::uint64_t heap_allocate(std::uint64_t bytes) = 0;  // 0 if there is no room
  virtual bool heap_free(std::uint64_t address) = 0;
};

struct Launch {
  const Program& program;
  const Function& kernel;
  LaunchShape shape;
  std::span<const std::byte> arguments;
  const AddressSpace& memory;
  KernelHeap& heap;
  const std::atomic<bool>& stop;
  std::chrono::nanoseconds time_limit{};  // none if zero
  // If the kernel prints more than this, one byte more is kept, to show that the rest is lost.
  std::size_t printed_bytes = kUsualPrintedBytes;
  std::uint32_t call_depth = kMaxCallDepth;
};

// Throws DeviceError if a kernel with this much static shared memory and this bound cannot have the shape.
void check_shape(const LaunchShape& shape, std::uint64_t static_shared_bytes, std::uint64_t max_threads);

// Returns when the kernel has ended, or throws DeviceError for its first fault. Either way, what it
// printed has been added to `printed`.
void run_kernel(const Launch& launch, std::string& printed);

// How many blocks can run at once.
unsigned processor_count();

}  // namespace cnuas::gpu
