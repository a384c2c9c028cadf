// The driver API and NVML, from plain C++. It needs two devices.
#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <nvml.h>

#include <cstring>
#include <thread>

#include "collectives/job.h"

#define GIVES(error, ...) REQUIRE((__VA_ARGS__) == (error))

namespace {

constexpr char kPtx[] = R"(
.version 7.0
.target sm_75
.address_size 64
.visible .global .u32 step = 3;
.visible .entry add(.param .u64 to, .param .u32 times) {
  .reg .b32 %r<3>;  // { is not a block here
  .reg .b64 %rd<1>;
  ld.param.u64 %rd0, [to];
  ld.param.u32 %r0, [times];
  ld.global.u32 %r1, [step];
  mul.lo.u32 %r2, %r0, %r1;
  red.global.add.u32 [%rd0], %r2;
}
.visible .entry odd() { pmevent 1; }
)";

unsigned word_at(CUdeviceptr address) {
  unsigned word = 0;
  OK(cuMemcpyDtoH(&word, address, sizeof word));
  return word;
}

void nothing_works_before_it_is_set_up() {
  int count = 0;
  CUdeviceptr memory = 0;
  GIVES(CUDA_ERROR_NOT_INITIALIZED, cuDeviceGetCount(&count));
  OK(cuInit(0));
  OK(cuDeviceGetCount(&count));
  REQUIRE(count == 2);
  GIVES(CUDA_ERROR_INVALID_CONTEXT, cuMemAlloc(&memory, 4));
  const char* name = nullptr;
  OK(cuGetErrorName(CUDA_ERROR_INVALID_CONTEXT, &name));
  REQUIRE(std::string(name) == "CUDA_ERROR_INVALID_CONTEXT");
}

void contexts_are_apart_and_take_their_memory_with_them() {
  CUcontext first = nullptr, second = nullptr, current = nullptr;
  CUdeviceptr memory = 0;
  CUstream stream = nullptr;
  CUdevice device = 0;
  size_t before = 0, during = 0;
  OK(cuCtxCreate(&first, 0, 1));
  OK(cuCtxCreate(&second, CU_CTX_SCHED_YIELD, 1));
  OK(cuMemGetInfo(&before, nullptr));
  OK(cuMemAlloc(&memory, 1 << 20));
  OK(cuMemGetInfo(&during, nullptr));
  OK(cuStreamCreate(&stream, 0));
  OK(cuPointerGetAttribute(&current, CU_POINTER_ATTRIBUTE_CONTEXT, memory + 5));
  REQUIRE(current == second && before - during == 1 << 20);
  std::thread([] {
    CUcontext none = nullptr;
    OK(cuCtxGetCurrent(&none));
    REQUIRE(none == nullptr);
  }).join();
  OK(cuCtxDestroy(second));
  OK(cuCtxGetCurrent(&current));
  OK(cuCtxGetDevice(&device));
  REQUIRE(current == first && device == 1);
  GIVES(CUDA_ERROR_INVALID_VALUE, cuMemsetD8(memory, 0, 1));
  GIVES(CUDA_ERROR_INVALID_HANDLE, cuStreamQuery(stream));
  GIVES(CUDA_ERROR_INVALID_CONTEXT, cuCtxSetCurrent(second));
  OK(cuCtxDestroy(first));
}

void the_runtime_uses_the_primary_context() {
  CUcontext primary = nullptr, current = nullptr;
  const unsigned* memory = to_device(std::vector{7U});
  OK(cuDevicePrimaryCtxRetain(&primary, 0));
  OK(cuCtxGetCurrent(&current));
  OK(cuDevicePrimaryCtxRelease(0));
  REQUIRE(current == primary && word_at(reinterpret_cast<CUdeviceptr>(memory)) == 7);
}

void a_module_loads_runs_and_unloads() {
  CUmodule module = nullptr;
  CUfunction add = nullptr, other = nullptr;
  CUdeviceptr total = 0, step = 0;
  size_t before = 0, after = 0;
  int architecture = 0;
  OK(cuMemAlloc(&total, 4));
  OK(cuMemsetD32(total, 1000, 1));
  OK(cuMemGetInfo(&before, nullptr));
  OK(cuModuleLoadData(&module, std::string(kPtx).c_str()));
  GIVES(CUDA_ERROR_INVALID_PTX, cuModuleGetFunction(&other, module, "odd"));
  GIVES(CUDA_ERROR_NOT_FOUND, cuModuleGetFunction(&other, module, "absent"));
  OK(cuModuleGetFunction(&add, module, "add"));
  OK(cuFuncGetAttribute(&architecture, CU_FUNC_ATTRIBUTE_PTX_VERSION, add));
  OK(cuModuleGetGlobal(&step, nullptr, module, "step"));
  REQUIRE(architecture == 75 && word_at(step) == 3);

  struct {
    CUdeviceptr to;
    unsigned times;
  } packed{total, 2};
  size_t bytes = 12;
  void* each[] = {&packed.to, &packed.times};
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes,
                   CU_LAUNCH_PARAM_END};
  OK(cuLaunchKernel(add, 2, 1, 1, 5, 1, 1, 0, nullptr, each, nullptr));
  OK(cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra));
  REQUIRE(word_at(total) == 1000 + 11 * 6);
  GIVES(CUDA_ERROR_INVALID_VALUE, cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, nullptr, each, extra));
  GIVES(CUDA_ERROR_INVALID_VALUE, cuLaunchKernel(add, 0, 1, 1, 1, 1, 1, 0, nullptr, each, nullptr));

  OK(cuModuleUnload(module));
  OK(cuMemGetInfo(&after, nullptr));
  REQUIRE(after == before);
  GIVES(CUDA_ERROR_INVALID_HANDLE, cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, nullptr, each, nullptr));
  GIVES(CUDA_ERROR_INVALID_VALUE, cuMemsetD8(step, 0, 1));
}

void code_that_cannot_load_is_explained() {
  CUmodule module = nullptr;
  char log[100] = "";
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void* values[] = {log, reinterpret_cast<void*>(sizeof log)};
  GIVES(CUDA_ERROR_INVALID_PTX,
        cuModuleLoadDataEx(&module, ".version 7.0\n.entry k() {", 2, options, values));
  REQUIRE(std::strstr(log, "PTX line 2") != nullptr);
  GIVES(CUDA_ERROR_NO_BINARY_FOR_GPU, cuModuleLoadData(&module, "\177ELF\2\1"));
  GIVES(CUDA_ERROR_FILE_NOT_FOUND, cuModuleLoad(&module, "absent.ptx"));
}

void a_stream_waits_for_a_value() {
  CUstream waiter = nullptr, writer = nullptr;
  CUdeviceptr words = 0;
  OK(cuMemAlloc(&words, 8));
  OK(cuMemsetD16(words, 0xFFFF, 4));
  for (CUstream* stream : {&waiter, &writer}) OK(cuStreamCreate(stream, CU_STREAM_NON_BLOCKING));
  OK(cuCtxSynchronize());
  // The comparison wraps, so all ones is before 2.
  OK(cuStreamWaitValue32(waiter, words, 2, CU_STREAM_WAIT_VALUE_GEQ));
  OK(cuMemcpyDtoDAsync(words + 4, words, 4, waiter));
  GIVES(CUDA_ERROR_NOT_READY, cuStreamQuery(waiter));
  OK(cuStreamWriteValue32(writer, words, 9, 0));
  OK(cuStreamSynchronize(waiter));
  REQUIRE(word_at(words + 4) == 9);
}

void functions_are_found_by_name() {
  void* found = nullptr;
  CUdriverProcAddressQueryResult result{};
  OK(cuGetProcAddress("cuMemAlloc", &found, CUDA_VERSION, 0, &result));
  REQUIRE(found == dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemAlloc_v2"));
  GIVES(CUDA_ERROR_NOT_FOUND, cuGetProcAddress("cuMemAlloc", &found, 3000, 0, &result));
  REQUIRE(found == nullptr && result == CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
  GIVES(CUDA_ERROR_NOT_FOUND, cuGetProcAddress("cuMulticastCreate", &found, CUDA_VERSION, 0, &result));
}

void nvml_shows_the_same_devices() {
  nvmlDevice_t device = nullptr;
  nvmlMemory_t before{}, after{};
  unsigned index = 0;
  char bus[16];
  GIVES(NVML_ERROR_UNINITIALIZED, nvmlDeviceGetCount(&index));
  OK(nvmlInit());
  OK(cuDeviceGetPCIBusId(bus, sizeof bus, 1));
  OK(nvmlDeviceGetHandleByPciBusId(bus, &device));
  OK(nvmlDeviceGetIndex(device, &index));
  OK(nvmlDeviceGetMemoryInfo(device, &before));
  OK(cudaSetDevice(1));
  to_device(std::vector<char>(4096));
  OK(nvmlDeviceGetMemoryInfo(device, &after));
  REQUIRE(index == 1 && after.used - before.used == 4096);
  GIVES(NVML_ERROR_NOT_SUPPORTED, nvmlDeviceGetPowerUsage(device, &index));
  GIVES(NVML_ERROR_INSUFFICIENT_SIZE, nvmlDeviceGetName(device, bus, 4));
}

}  // namespace

int main() {
  nothing_works_before_it_is_set_up();
  contexts_are_apart_and_take_their_memory_with_them();
  the_runtime_uses_the_primary_context();
  a_module_loads_runs_and_unloads();
  code_that_cannot_load_is_explained();
  a_stream_waits_for_a_value();
  functions_are_found_by_name();
  nvml_shows_the_same_devices();
  std::puts("passed");
}
