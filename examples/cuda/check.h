// What the examples share: checked calls, copies, seeded data, and the comparison with the CPU.
#pragma once

#include <cuda_runtime.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#define CHECK(call) check_call((call), #call, __FILE__, __LINE__)

inline void check_call(cudaError_t error, const char* call, const char* file, int line) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "%s:%d: %s: %s\n", file, line, call, cudaGetErrorString(error));
  std::exit(1);
}

inline int blocks_for(int count, int block_size) { return (count + block_size - 1) / block_size; }

template <typename T>
T* to_device(const std::vector<T>& values) {
  T* copy = nullptr;
  CHECK(cudaMalloc(&copy, values.size() * sizeof(T)));
  CHECK(cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  return copy;
}

template <typename T>
std::vector<T> to_host(const T* values, size_t count) {
  std::vector<T> copy(count);
  CHECK(cudaGetLastError());
  CHECK(cudaMemcpy(copy.data(), values, count * sizeof(T), cudaMemcpyDeviceToHost));
  return copy;
}

template <typename T>
std::vector<T> random_values(size_t count, double low, double high) {
  static std::mt19937 generator(1);
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(low + (high - low) * (generator() / 4294967296.0));
  return values;
}

// Gives the program's exit status.
template <typename T>
int compare(const char* name, const std::vector<T>& got, const std::vector<T>& wanted, double tolerance = 0) {
  for (size_t i = 0; i < wanted.size(); ++i) {
    const double a = got.at(i), b = wanted[i];
    if (std::fabs(a - b) <= tolerance * (1 + std::fabs(b))) continue;
    std::printf("%s: value %zu is %.9g, and the CPU's is %.9g\n", name, i, a, b);
    return 1;
  }
  cudaDeviceProp device;
  CHECK(cudaGetDeviceProperties(&device, 0));
  std::printf("%s: %zu values match the CPU's, on %s\n", name, wanted.size(), device.name);
  return 0;
}
