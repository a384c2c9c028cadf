// The driver API: modules and launches.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/text_file.h"
#include "gpu/driver/api.h"
#include "gpu/driver/launches.h"

using namespace cnuas::gpu;
using namespace cnuas::gpu::driver;

namespace {

std::string text_at(const void* image) {
  const char* text = &out(static_cast<const char*>(image));
  if (is_nvccs_code(text)) refuse_nvccs_code();
  return text;
}

std::string read_module_file(const char* path) {
  try {
    return text_at(cnuas::read_file(path, ptx::kMaxModuleBytes).c_str());
  } catch (const cnuas::InputError& error) {
    refuse(cudaErrorFileNotFound, error.what());
  }
}

void load(CUmodule& handle, std::string ptx) {
  const std::shared_ptr<Session> session = the_driver().session();
  if (ptx.find(".version") == std::string::npos) refuse(cudaErrorInvalidKernelImage, "that is not PTX");
  handle = the_driver().modules.add(
      std::make_shared<Module>(session->context(), session->device(), ModuleText::holding(std::move(ptx))));
}

// The options that tune a compiler have nothing to tune. Those that ask for a log or a time get one.
void load_with_options(CUmodule& handle, const void* image, std::span<const CUjit_option> options,
                       void** values) {
  const auto value_of = [&](CUjit_option wanted) -> void** {
    const auto found = std::ranges::find(options, wanted);
    return found != options.end() ? &out(values) + (found - options.begin()) : nullptr;
  };
  const auto write_log = [&](CUjit_option buffer, CUjit_option size, const char* words) {
    void **text = value_of(buffer), **room = value_of(size);
    if (text == nullptr || room == nullptr || *text == nullptr || *room == nullptr) return;
    std::snprintf(static_cast<char*>(*text), static_cast<unsigned>(address_of(*room)), "%s", words);
    *room = reinterpret_cast<void*>(std::strlen(static_cast<char*>(*text)));
  };
  for (const CUjit_option option : options) {
    if (option > CU_JIT_CACHE_MODE)
      refuse(cudaErrorNotSupported, fmt::format("the option {} is not supported", static_cast<int>(option)));
  }
  write_log(CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, "");
  const auto start = std::chrono::steady_clock::now();
  try {
    load(handle, text_at(image));
  } catch (const DeviceError& error) {
    write_log(CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, error.what());
    throw;
  }
  write_log(CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, "");
  const float milliseconds =
      std::chrono::duration<float, std::milli>(std::chrono::steady_clock::now() - start).count();
  if (void** time = value_of(CU_JIT_WALL_TIME)) std::memcpy(time, &milliseconds, sizeof milliseconds);
}

void unload(CUmodule handle) {
  const std::shared_ptr<Module> module = the_driver().modules.get(handle);
  const std::shared_ptr<Session> session = the_driver().session(module->context());
  session->finish(session->everything());
  the_driver().modules.remove(handle);
  module->unload();
}

int attribute_of(const Kernel& kernel, CUfunction_attribute attribute) {
  const cudaFuncAttributes all = attributes_of(kernel);
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return all.maxThreadsPerBlock;
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return static_cast<int>(all.sharedSizeBytes);
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES: return static_cast<int>(all.constSizeBytes);
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: return static_cast<int>(all.localSizeBytes);
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return all.numRegs;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION: return all.ptxVersion;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: return all.binaryVersion;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return all.maxDynamicSharedSizeBytes;
    default:
      refuse(cudaErrorNotSupported,
             fmt::format("the attribute {} is not supported", static_cast<int>(attribute)));
  }
}

// Those that are left out are hints, or allow an overlap that need not happen.
bool is_cooperative(const CUlaunchConfig& config) {
  bool cooperative = false;
  for (const CUlaunchAttribute& attribute :
       std::span(config.numAttrs != 0 ? &out(config.attrs) : nullptr, config.numAttrs)) {
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) cooperative = attribute.value.cooperative != 0;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION ||
        attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT ||
        attribute.id > CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN) {
      refuse(cudaErrorNotSupported,
             fmt::format("the attribute {} needs a later device than sm_80", static_cast<int>(attribute.id)));
    }
  }
  return cooperative;
}

void launch(const CUlaunchConfig& config, CUfunction function, const Arguments& arguments, bool cooperative) {
  const Stream stream = the_driver().current_devices_stream(config.hStream);
  const LaunchShape shape{{config.gridDimX, config.gridDimY, config.gridDimZ},
                          {config.blockDimX, config.blockDimY, config.blockDimZ},
                          config.sharedMemBytes};
  try {
    submit_launch(stream, *the_driver().kernels.get(function), shape, arguments, cooperative);
  } catch (const DeviceError& error) {
    // Only the runtime has an error of its own for a bad shape.
    if (error.status() != Status::kInvalidConfiguration) throw;
    refuse(cudaErrorInvalidValue, error.what());
  }
}

}  // namespace

CUresult cuModuleLoad(CUmodule* module, const char* path) {
  return in_context([&] { load(out(module), read_module_file(&out(path))); });
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return in_context([&] { load(out(module), text_at(image)); });
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count, CUjit_option* options,
                            void** values) {
  return in_context([&] {
    load_with_options(out(module), image, {count != 0 ? &out(options) : options, count}, values);
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return in_context([&] { unload(module); });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return in_context([&] {
    const std::shared_ptr<Kernel> found = the_driver().modules.get(module)->kernel(&out(name));
    if (!found) refuse(cudaErrorSymbolNotFound);
    out(function) = handle_of(found);
  });
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* bytes, CUmodule module, const char* name) {
  return in_context([&] {
    const std::optional<Symbol> found = the_driver().modules.get(module)->variable(&out(name));
    if (!found) refuse(cudaErrorSymbolNotFound);
    if (address != nullptr) *address = found->address;
    if (bytes != nullptr) *bytes = found->bytes;
  });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  return in_context([&] { out(value) = attribute_of(*the_driver().kernels.get(function), attribute); });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return in_context([&] {
    set_attribute(*the_driver().kernels.get(function), static_cast<cudaFuncAttribute>(attribute), value);
  });
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int block_size,
                                                     size_t shared_bytes) {
  return in_context(
      [&] { out(blocks) = blocks_at_once(*the_driver().kernels.get(function), block_size, shared_bytes); });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** arguments, void** extra) {
  return in_context([&] {
    launch({grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream}, function,
           {arguments, extra}, false);
  });
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                   unsigned block_x, unsigned block_y, unsigned block_z,
                                   unsigned shared_bytes, CUstream stream, void** arguments) {
  return in_context([&] {
    launch({grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream}, function, {arguments},
           true);
  });
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments, void** extra) {
  return in_context([&] { launch(out(config), function, {arguments, extra}, is_cooperative(out(config))); });
}
