// Errors, devices and their properties.
#include <utility>

#include "gpu/driver/devices.h"
#include "gpu/driver/sharing.h"
#include "gpu/runtime/boundary.h"

using namespace cnuas::gpu;
using namespace cnuas::gpu::runtime;

cudaError_t cudaPeekAtLastError() { return last_error(); }

cudaError_t cudaGetLastError() { return std::exchange(last_error(), cudaSuccess); }

const char* cudaGetErrorName(cudaError_t error) { return text_of(error).name; }
const char* cudaGetErrorString(cudaError_t error) { return text_of(error).words; }

cudaError_t cudaDriverGetVersion(int* version) {
  return api([&] { out(version) = CUDART_VERSION; });
}
cudaError_t cudaRuntimeGetVersion(int* version) {
  return api([&] { out(version) = CUDART_VERSION; });
}

// As in CUDA 12, a name that is not found gives a null pointer and no error.
cudaError_t cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long flags,
                                    cudaDriverEntryPointQueryResult* result) {
  return api([&] {
    if (flags == cudaEnableDefault && Driver::default_stream() == cudaStreamPerThread)
      flags = cudaEnablePerThreadDefaultStream;
    CUdriverProcAddressQueryResult outcome{};
    if (cuGetProcAddress(name, function, CUDART_VERSION, flags, &outcome) == CUDA_ERROR_INVALID_VALUE)
      refuse(cudaErrorInvalidValue);
    if (result != nullptr) *result = static_cast<cudaDriverEntryPointQueryResult>(outcome);
  });
}
CNUAS_OWN_NAME(cudaGetDriverEntryPoint)

cudaError_t cudaGetDeviceCount(int* count) {
  return api([&] {
    out(count) = 0;
    *count = static_cast<int>(the_driver().devices().size());
  });
}

cudaError_t cudaGetDevice(int* device) {
  return api([&] {
    Driver::check_caller();
    the_driver().devices();
    out(device) = Driver::current_ordinal();
  });
}

cudaError_t cudaSetDevice(int device) {
  return api([&] {
    the_driver().device(device);
    Driver::contexts().replace_top(device);
  });
}

// All of a program's devices can do the same things.
cudaError_t cudaChooseDevice(int* device, const cudaDeviceProp* wanted) {
  return api([&] {
    out(wanted);
    the_driver().devices();
    out(device) = 0;
  });
}

cudaError_t cudaSetDeviceFlags(unsigned flags) {
  return api([&] { set_context_flags(flags); });
}

cudaError_t cudaGetDeviceFlags(unsigned* flags) {
  return api(
      [&] { out(flags) = the_driver().open(Driver::current_context())->settings.flags | cudaDeviceMapHost; });
}

cudaError_t cudaDeviceGetPCIBusId(char* text, int room, int device) {
  return api([&] { write_bus_id(text, room, device); });
}

cudaError_t cudaDeviceGetByPCIBusId(int* device, const char* id) {
  return api([&] { out(device) = device_with_bus_id(id); });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return api([&] { out(properties) = properties_of(device); });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return api([&] { read_attribute(value, attribute, device); });
}

cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) {
  return api([&] { read_limit(value, limit); });
}

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  return api([&] { set_limit(limit, value); });
}

cudaError_t cudaDeviceCanAccessPeer(int* can_access, int device, int peer) {
  return api([&] { out(can_access) = can_access_peer(device, peer); });
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
  return api([&] {
    the_driver().device(peer);
    enable_peer_access(peer, flags);
  });
}

cudaError_t cudaDeviceDisablePeerAccess(int peer) {
  return api([&] {
    the_driver().device(peer);
    disable_peer_access(peer);
  });
}

cudaError_t cudaDeviceSynchronize() {
  return api([&] { synchronize_context(); });
}

cudaError_t cudaDeviceReset() {
  return api([] { the_driver().reset(Driver::current_ordinal()); });
}

cudaError_t cudaThreadSynchronize() { return cudaDeviceSynchronize(); }
cudaError_t cudaThreadExit() { return cudaDeviceReset(); }

// These tune or measure hardware that is not there, and CUDA may ignore them too.
cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache preference) {
  return api([&] {
    the_driver().session();
    check_choice(preference, cudaFuncCachePreferNone, cudaFuncCachePreferEqual, "a cudaFuncCache");
  });
}

cudaError_t cudaDeviceSetSharedMemConfig(cudaSharedMemConfig banks) {
  return api([&] {
    the_driver().session();
    check_choice(banks, cudaSharedMemBankSizeDefault, cudaSharedMemBankSizeEightByte,
                 "a cudaSharedMemConfig");
  });
}

cudaError_t cudaProfilerStart() {
  return api([] { the_driver().session(); });
}
cudaError_t cudaProfilerStop() {
  return api([] { the_driver().session(); });
}
