// Launches, and the calls by which clang's host code registers a source file's kernels and variables.
#include <cstring>
#include <list>
#include <unordered_map>

#include "gpu/runtime/runtime.h"

using namespace cnuas::gpu;
using namespace cnuas::gpu::runtime;

namespace {

// What clang passes to __cudaRegisterFatBinary. cnuas-cc has it embed plain PTX.
struct Wrapper {
  std::uint32_t magic, version;
  const char* data;
};

class Registry {
 public:
  struct Entry {
    const Image* image;
    std::string name;
  };

  static Registry& instance() {
    static Registry& only = *new Registry;
    return only;
  }

  Image* add_image(const char* ptx) {
    const std::lock_guard lock(mutex_);
    return &images_.emplace_back(Image{ptx});
  }
  // A template may be registered by several files, and any of them will do.
  void add(void** image, const void* on_host, const char* name) {
    const std::lock_guard lock(mutex_);
    entries_[on_host] = {reinterpret_cast<const Image*>(image), name};
  }
  Entry find(const void* on_host, cudaError_t refusal, const char* words) {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(on_host);
    if (found == entries_.end()) refuse(refusal, words);
    return found->second;
  }

 private:
  std::mutex mutex_;
  std::list<Image> images_;
  std::unordered_map<const void*, Entry> entries_;
};

struct Kernel {
  std::uint32_t module;
  const KernelInfo& info;
};

Kernel find_kernel(Session& session, const void* stub) {
  const Registry::Entry entry =
      Registry::instance().find(stub, cudaErrorInvalidDeviceFunction, "that is not a __global__ function");
  const ModuleInfo& module = session.module(*entry.image);
  const auto found = module.kernels.find(entry.name);
  if (found == module.kernels.end())
    refuse(cudaErrorInvalidDeviceFunction, demangled(entry.name) + " was not compiled for the device");
  return {module.id, found->second};
}

const KernelInfo& info_of(const void* stub) { return find_kernel(*the_runtime().session(), stub).info; }

struct Configuration {
  dim3 grid, block;
  size_t shared_bytes;
  cudaStream_t stream;
};

// A stack, since working out a launch's arguments may launch another kernel.
thread_local std::vector<Configuration> configurations;

}  // namespace

Symbol cnuas::gpu::runtime::find_symbol(const void* host_variable) {
  const std::shared_ptr<Session> session = the_runtime().session();
  const Registry::Entry entry = Registry::instance().find(
      host_variable, cudaErrorInvalidSymbol,
      "give the __device__ or __constant__ variable itself, not its address or name");
  const ModuleInfo& module = session->module(*entry.image);
  const auto found = module.variables.find(entry.name);
  if (found == module.variables.end())
    refuse(cudaErrorInvalidSymbol, demangled(entry.name) + " is not on the device");
  the_runtime().add(
      {found->second.address, found->second.bytes, cudaMemoryTypeDevice, session->ordinal(), nullptr, true});
  return found->second;
}

extern "C" {
#pragma GCC visibility push(default)

void** __cudaRegisterFatBinary(const void* wrapper) {
  return reinterpret_cast<void**>(Registry::instance().add_image(static_cast<const Wrapper*>(wrapper)->data));
}

void __cudaRegisterFatBinaryEnd(void**) {}
// A static destructor may still launch a kernel, and whatever is loaded later at the same address replaces
// the entry.
void __cudaUnregisterFatBinary(void**) {}

int __cudaRegisterFunction(void** image, const void* stub, const char*, const char* name, int, void*, void*,
                           void*, void*, int*) {
  Registry::instance().add(image, stub, name);
  return 0;
}

void __cudaRegisterVar(void** image, const void* shadow, const char*, const char* name, int, size_t, int,
                       int) {
  Registry::instance().add(image, shadow, name);
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes, cudaStream_t* stream) {
  return api([&] {
    if (configurations.empty())
      refuse(cudaErrorMissingConfiguration, "a kernel must be called with <<<...>>>");
    const Configuration& latest = configurations.back();
    *grid = latest.grid;
    *block = latest.block;
    *shared_bytes = latest.shared_bytes;
    *stream = latest.stream;
    configurations.pop_back();
  });
}

#pragma GCC visibility pop
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream) {
  return api([&] { configurations.push_back({grid, block, shared_bytes, stream}); });
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                             cudaStream_t stream) {
  return api([&] {
    const Stream queue = the_runtime().stream(stream);
    Session* session = queue.session.get();
    const Kernel found = find_kernel(*session, kernel);
    const KernelCall call{.module = found.module,
                          .kernel = found.info.index,
                          .shape = {{grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, shared_bytes},
                          .time_limit = the_runtime().time_limit(),
                          .heap_bytes = session->heap_bytes};
    check_shape(call.shape, found.info.shared_bytes, found.info.max_threads);
    std::vector<std::byte> packed(found.info.parameter_bytes);
    void** next = arguments;
    for (const Slot& slot : found.info.parameters) {
      std::memcpy(packed.data() + slot.offset, out(next), slot.bytes);
      ++next;
    }
    session->submit(queue, [session, call, packed = std::move(packed)] { session->launch(call, packed); });
  });
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  return api([&] {
    const KernelInfo& info = info_of(kernel);
    out(attributes) = {.sharedSizeBytes = info.shared_bytes,
                       .localSizeBytes = info.local_bytes,
                       .maxThreadsPerBlock = static_cast<int>(info.max_threads),
                       .ptxVersion = 70,
                       .binaryVersion = 70,
                       .maxDynamicSharedSizeBytes = static_cast<int>(kMaxSharedBytes - info.shared_bytes)};
  });
}

// Every kernel may use all the shared memory without asking.
cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  return api([&] {
    check_shape({.dynamic_shared_bytes = attribute == cudaFuncAttributeMaxDynamicSharedMemorySize
                                             ? static_cast<std::uint64_t>(value)
                                             : 0},
                info_of(kernel).shared_bytes, 1);
  });
}

cudaError_t cudaFuncSetCacheConfig(const void* kernel, cudaFuncCache) {
  return api([&] { info_of(kernel); });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel, int block_size,
                                                          size_t shared_bytes) {
  return api([&] {
    const KernelInfo& info = info_of(kernel);
    out(blocks) = static_cast<std::uint64_t>(block_size) <= info.max_threads &&
                  shared_bytes + info.shared_bytes <= kMaxSharedBytes;
  });
}
