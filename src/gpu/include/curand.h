// cuRAND's host interface, for C++. The numbers are drawn on the host, by the generator of curand_kernel.h.
#pragma once

#include <vector>

#include "curand_kernel.h"

typedef enum curandStatus {
  CURAND_STATUS_SUCCESS = 0,
  CURAND_STATUS_NOT_INITIALIZED = 101,
  CURAND_STATUS_LAUNCH_FAILURE = 201
} curandStatus_t;
typedef enum curandRngType {
  CURAND_RNG_PSEUDO_DEFAULT = 100,
  CURAND_RNG_PSEUDO_XORWOW = 101,
  CURAND_RNG_PSEUDO_MRG32K3A = 121,
  CURAND_RNG_PSEUDO_MTGP32 = 141,
  CURAND_RNG_PSEUDO_MT19937 = 142,
  CURAND_RNG_PSEUDO_PHILOX4_32_10 = 161
} curandRngType_t;

typedef struct curandGenerator_st {
  curandState state;
  cudaStream_t stream;
} * curandGenerator_t;

template <class Change>
curandStatus_t __cnuas_set(curandGenerator_t generator, Change change) {
  if (generator == nullptr) return CURAND_STATUS_NOT_INITIALIZED;
  change();
  return CURAND_STATUS_SUCCESS;
}

template <class T, class Draw>
curandStatus_t __cnuas_generate(curandGenerator_t generator, T* to, size_t count, Draw draw) {
  if (generator == nullptr) return CURAND_STATUS_NOT_INITIALIZED;
  std::vector<T> values(count);
  for (T& value : values) value = draw(&generator->state);
  return cudaMemcpyAsync(to, values.data(), count * sizeof(T), cudaMemcpyDefault, generator->stream) ==
                 cudaSuccess
             ? CURAND_STATUS_SUCCESS
             : CURAND_STATUS_LAUNCH_FAILURE;
}

inline curandStatus_t curandSetPseudoRandomGeneratorSeed(curandGenerator_t generator,
                                                         unsigned long long seed) {
  return __cnuas_set(generator, [&] { curand_init(seed, 0, 0, &generator->state); });
}
inline curandStatus_t curandSetGeneratorOffset(curandGenerator_t generator, unsigned long long offset) {
  return __cnuas_set(generator, [&] { curand_init(generator->state.seed, 0, offset, &generator->state); });
}
inline curandStatus_t curandSetStream(curandGenerator_t generator, cudaStream_t stream) {
  return __cnuas_set(generator, [&] { generator->stream = stream; });
}
inline curandStatus_t curandCreateGenerator(curandGenerator_t* generator, curandRngType_t) {
  return curandSetPseudoRandomGeneratorSeed(*generator = new curandGenerator_st(), 0);
}
inline curandStatus_t curandCreateGeneratorHost(curandGenerator_t* generator, curandRngType_t type) {
  return curandCreateGenerator(generator, type);
}
inline curandStatus_t curandDestroyGenerator(curandGenerator_t generator) {
  return __cnuas_set(generator, [&] { delete generator; });
}

inline curandStatus_t curandGenerate(curandGenerator_t generator, unsigned* to, size_t count) {
  return __cnuas_generate(generator, to, count, curand);
}
inline curandStatus_t curandGenerateUniform(curandGenerator_t generator, float* to, size_t count) {
  return __cnuas_generate(generator, to, count, curand_uniform);
}
inline curandStatus_t curandGenerateUniformDouble(curandGenerator_t generator, double* to, size_t count) {
  return __cnuas_generate(generator, to, count, curand_uniform_double);
}
inline curandStatus_t curandGenerateNormal(curandGenerator_t generator, float* to, size_t count, float mean,
                                           float deviation) {
  return __cnuas_generate(generator, to, count,
                          [=](curandState* state) { return mean + deviation * curand_normal(state); });
}
inline curandStatus_t curandGenerateNormalDouble(curandGenerator_t generator, double* to, size_t count,
                                                 double mean, double deviation) {
  return __cnuas_generate(generator, to, count,
                          [=](curandState* state) { return mean + deviation * curand_normal_double(state); });
}
