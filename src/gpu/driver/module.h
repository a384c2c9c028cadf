// Device code as one context has loaded it.
#pragma once

#include <atomic>
#include <mutex>

#include "gpu/device/device.h"
#include "gpu/include/cuda.h"

namespace cnuas::gpu::driver {

// All of a block's shared memory, unless its kernel has opted in to more.
inline constexpr std::uint64_t kUsualSharedBytes = 48 << 10;

struct Kernel {
  int context;
  std::uint32_t module, index;
  KernelInfo info;
  // The dynamic shared memory that a launch may ask for.
  std::atomic<std::uint64_t> shared_allowance = kUsualSharedBytes - info.shared_bytes;
  std::once_flag has_handle;
  CUfunction handle = nullptr;
};

// The same each time, until the kernel's module or context ends.
CUfunction handle_of(const std::shared_ptr<Kernel>& kernel);

// Safe to use from any thread, while its context lasts.
class Module {
 public:
  Module(int context, Device& device, const ModuleText& text)
      : context_(context), device_(device), info_(device.load(text)) {}

  int context() const { return context_; }
  const ModuleInfo& info() const { return info_; }
  // Decodes it on first use, and refuses one that the device cannot run. Null if there is none.
  std::shared_ptr<Kernel> kernel(const std::string& name);
  // From now on, copies may name its address.
  std::optional<Symbol> variable(const std::string& name) const;
  void unload();

 private:
  int context_;
  Device& device_;
  ModuleInfo info_;
  std::mutex mutex_;
  std::map<std::uint32_t, std::shared_ptr<Kernel>> kernels_;
};

// Whether it starts as a cubin or a fat binary does, and not as PTX.
bool is_nvccs_code(const char* code);
[[noreturn]] void refuse_nvccs_code();

}  // namespace cnuas::gpu::driver
