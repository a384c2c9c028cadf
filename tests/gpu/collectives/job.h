// What the test programs share. A rank passes if it prints only "passed".
#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#define REQUIRE(...) require((__VA_ARGS__), #__VA_ARGS__, __LINE__)
#define OK(...) REQUIRE((__VA_ARGS__) == 0)

inline std::string doing;

inline void require(bool holds, const char* claim, int line) {
  if (holds) return;
  std::printf("line %d: %s, in %s\n", line, claim, doing.c_str());
  std::exit(1);
}

inline int setting(const char* name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }

template <typename T>
T* to_device(const std::vector<T>& values) {
  T* copy = nullptr;
  OK(cudaMalloc(&copy, values.size() * sizeof(T)));
  OK(cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  return copy;
}

template <typename T>
std::vector<T> to_host(const T* values, size_t count) {
  std::vector<T> copy(count);
  OK(cudaMemcpy(copy.data(), values, count * sizeof(T), cudaMemcpyDeviceToHost));
  return copy;
}
