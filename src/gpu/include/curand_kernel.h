// Random numbers in kernels. XORWOW and Philox give cuRAND's own sequences.
#pragma once

#include <cnuas/philox.h>
#include <cnuas/xorwow.h>
#include <math.h>

#include "cuda_runtime.h"

// Normal numbers come in pairs, and the second waits here for the next call.
struct __cnuas_spare_normals {
  bool has_float, has_double;
  float spare_float;
  double spare_double;
};

typedef struct curandStateXORWOW : __cnuas_xorwow, __cnuas_spare_normals {
} curandState, curandState_t, curandStateXORWOW_t;
typedef struct curandStatePhilox4_32_10 : __cnuas_philox, __cnuas_spare_normals {
} curandStatePhilox4_32_10_t;
// How cuRAND seeds it is not public, so its numbers would not be a GPU's.
struct curandStateMRG32k3a {};
typedef curandStateMRG32k3a curandStateMRG32k3a_t;
__attribute__((unavailable(
    "Cnuas cannot give a GPU's numbers for MRG32k3a; use curandState or curandStatePhilox4_32_10_t")))
__host__ __device__ void
curand_init(unsigned long long, unsigned long long, unsigned long long, curandStateMRG32k3a*);

template <class State>
__CNUAS_ANYWHERE void curand_init(unsigned long long seed, unsigned long long sequence,
                                  unsigned long long offset, State* state) {
  State fresh = State();
  fresh.start(seed);
  fresh.skip_sequences(sequence);
  fresh.skip(offset);
  *state = fresh;
}
template <class State>
__CNUAS_ANYWHERE void skipahead(unsigned long long count, State* state) {
  state->skip(count);
}
template <class State>
__CNUAS_ANYWHERE unsigned curand(State* state) {
  return state->next();
}

// Both are above 0, and up to 1.
template <class State>
__CNUAS_ANYWHERE float curand_uniform(State* state) {
  return (float(curand(state)) + 0.5F) / 4294967296.0F;
}
template <class State>
__CNUAS_ANYWHERE double __cnuas_uniform_53_bits(State* state) {
  const unsigned long long low = curand(state), high = curand(state);
  return (double(low ^ high << 21) + 0.5) / 9007199254740992.0;
}
__CNUAS_ANYWHERE double curand_uniform_double(curandStateXORWOW* state) {
  return __cnuas_uniform_53_bits(state);
}
__CNUAS_ANYWHERE double curand_uniform_double(__cnuas_philox* state) {
  return (curand(state) + 1.0) / 4294967296.0;
}

// Box and Muller's transform.
template <class State>
__CNUAS_ANYWHERE float2 curand_normal2(State* state) {
  const float radius = sqrtf(-2 * logf(curand_uniform(state)));
  const float angle = float(2 * M_PI) * curand_uniform(state);
  return {radius * sinf(angle), radius * cosf(angle)};
}
template <class State>
__CNUAS_ANYWHERE double2 curand_normal2_double(State* state) {
  const double radius = sqrt(-2 * log(__cnuas_uniform_53_bits(state)));
  const double angle = 2 * M_PI * __cnuas_uniform_53_bits(state);
  return {radius * sin(angle), radius * cos(angle)};
}

template <class State>
__CNUAS_ANYWHERE float curand_normal(State* state) {
  state->has_float = !state->has_float;
  if (!state->has_float) return state->spare_float;
  const float2 pair = curand_normal2(state);
  state->spare_float = pair.y;
  return pair.x;
}
template <class State>
__CNUAS_ANYWHERE double curand_normal_double(State* state) {
  state->has_double = !state->has_double;
  if (!state->has_double) return state->spare_double;
  const double2 pair = curand_normal2_double(state);
  state->spare_double = pair.y;
  return pair.x;
}
template <class State>
__CNUAS_ANYWHERE float curand_log_normal(State* state, float mean, float deviation) {
  return expf(mean + deviation * curand_normal(state));
}

// As in cuRAND, only Philox draws four at once.
__CNUAS_ANYWHERE uint4 curand4(curandStatePhilox4_32_10* state) {
  return {curand(state), curand(state), curand(state), curand(state)};
}
__CNUAS_ANYWHERE float4 curand_uniform4(curandStatePhilox4_32_10* state) {
  return {curand_uniform(state), curand_uniform(state), curand_uniform(state), curand_uniform(state)};
}
__CNUAS_ANYWHERE float4 curand_normal4(curandStatePhilox4_32_10* state) {
  const float2 first = curand_normal2(state), second = curand_normal2(state);
  return {first.x, first.y, second.x, second.y};
}
