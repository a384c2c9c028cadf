#include "gpu/driver/module.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "gpu/driver/driver.h"

namespace cnuas::gpu::driver {

CUfunction handle_of(const std::shared_ptr<Kernel>& kernel) {
  std::call_once(kernel->has_handle, [&] { kernel->handle = the_driver().kernels.add(kernel); });
  return kernel->handle;
}

std::shared_ptr<Kernel> Module::kernel(const std::string& name) {
  const auto index = info_.kernels.find(name);
  if (index == info_.kernels.end()) return nullptr;
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Kernel>& kernel = kernels_[index->second];
  if (kernel) return kernel;
  KernelInfo info = device_.describe(info_.id, index->second);
  if (info.shared_bytes > kUsualSharedBytes) {
    refuse(cudaErrorInvalidPtx,
           fmt::format("{} has {} bytes of __shared__ variables, over the limit of {}; make them dynamic",
                       demangled(name), info.shared_bytes, kUsualSharedBytes));
  }
  return kernel = std::shared_ptr<Kernel>(new Kernel{context_, info_.id, index->second, std::move(info)});
}

std::optional<Symbol> Module::variable(const std::string& name) const {
  const auto found = info_.variables.find(name);
  if (found == info_.variables.end()) return std::nullopt;
  the_driver().add(
      {found->second.address, found->second.bytes, cudaMemoryTypeDevice, context_, nullptr, true});
  return found->second;
}

void Module::unload() {
  the_driver().kernels.remove_if(
      [&](const auto& kernel) { return kernel->context == context_ && kernel->module == info_.id; });
  for (const auto& [name, variable] : info_.variables)
    the_driver().remove({variable.address, variable.bytes, cudaMemoryTypeDevice, context_, nullptr, true});
  device_.unload(info_.id);
}

// The magic numbers of ELF, of a fat binary and of its wrapper, as LLVM's source has them.
bool is_nvccs_code(const char* code) {
  return std::ranges::any_of(std::array{"\177ELF", "\x50\xED\x55\xBA", "\xB1\x43\x62\x46"},
                             [&](const char* magic) { return std::strncmp(code, magic, 4) == 0; });
}

void refuse_nvccs_code() {
  refuse(cudaErrorNoKernelImageForDevice,
         "this device code is a binary for NVIDIA's GPUs, which Cnuas cannot run; build it again from source "
         "with cnuas-cc, or with CUDA_HOME=$(cnuas-cc --home)");
}

}  // namespace cnuas::gpu::driver
