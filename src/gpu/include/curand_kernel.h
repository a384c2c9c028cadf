// Random numbers in kernels. Every kind of state is Philox4x32-10 (Salmon and others, "Parallel random
// numbers: as easy as 1, 2, 3"), so the distributions are cuRAND's but the sequences are not.
#pragma once

#include <math.h>

#include "cuda_runtime.h"

struct curandStatePhilox4_32_10 {
  unsigned long long seed, sequence, drawn;
  unsigned block[4];  // the one that `drawn` is in
};
typedef curandStatePhilox4_32_10 curandState, curandState_t, curandStateXORWOW, curandStateXORWOW_t,
    curandStateMRG32k3a, curandStateMRG32k3a_t, curandStatePhilox4_32_10_t;

__CNUAS_ANYWHERE void __cnuas_refill(curandState* state) {
  uint4 words = {unsigned(state->drawn / 4), unsigned(state->drawn / 4 >> 32), unsigned(state->sequence),
                 unsigned(state->sequence >> 32)};
  uint2 key = {unsigned(state->seed), unsigned(state->seed >> 32)};
  for (int round = 0; round < 10; ++round, key.x += 0x9E3779B9, key.y += 0xBB67AE85) {
    const unsigned long long first = 0xD2511F53ULL * words.x, second = 0xCD9E8D57ULL * words.z;
    words = {unsigned(second >> 32) ^ words.y ^ key.x, unsigned(second),
             unsigned(first >> 32) ^ words.w ^ key.y, unsigned(first)};
  }
  __builtin_memcpy(state->block, &words, sizeof words);
}

__CNUAS_ANYWHERE void skipahead(unsigned long long count, curandState* state) {
  state->drawn += count;
  __cnuas_refill(state);
}
__CNUAS_ANYWHERE void curand_init(unsigned long long seed, unsigned long long sequence,
                                  unsigned long long offset, curandState* state) {
  *state = {seed, sequence, offset, {}};
  __cnuas_refill(state);
}
__CNUAS_ANYWHERE unsigned curand(curandState* state) {
  const unsigned word = state->block[state->drawn % 4];
  if (++state->drawn % 4 == 0) __cnuas_refill(state);
  return word;
}

// Above 0, and up to 1.
__CNUAS_ANYWHERE float curand_uniform(curandState* state) { return ((curand(state) >> 8) + 1) / 16777216.0F; }
__CNUAS_ANYWHERE double curand_uniform_double(curandState* state) {
  const unsigned long long high = curand(state);
  return ((high << 21 | curand(state) >> 11) + 1) / 9007199254740992.0;
}

__CNUAS_ANYWHERE float2 curand_normal2(curandState* state) {
  const float radius = sqrtf(-2 * logf(curand_uniform(state))),
              angle = float(2 * M_PI) * curand_uniform(state);
  return {radius * cosf(angle), radius * sinf(angle)};
}
__CNUAS_ANYWHERE double2 curand_normal2_double(curandState* state) {
  const double radius = sqrt(-2 * log(curand_uniform_double(state)));
  const double angle = 2 * M_PI * curand_uniform_double(state);
  return {radius * cos(angle), radius * sin(angle)};
}
__CNUAS_ANYWHERE float curand_normal(curandState* state) { return curand_normal2(state).x; }
__CNUAS_ANYWHERE double curand_normal_double(curandState* state) { return curand_normal2_double(state).x; }
__CNUAS_ANYWHERE float curand_log_normal(curandState* state, float mean, float deviation) {
  return expf(mean + deviation * curand_normal(state));
}

__CNUAS_ANYWHERE uint4 curand4(curandState* state) {
  return {curand(state), curand(state), curand(state), curand(state)};
}
__CNUAS_ANYWHERE float4 curand_uniform4(curandState* state) {
  return {curand_uniform(state), curand_uniform(state), curand_uniform(state), curand_uniform(state)};
}
__CNUAS_ANYWHERE float4 curand_normal4(curandState* state) {
  const float2 first = curand_normal2(state), second = curand_normal2(state);
  return {first.x, first.y, second.x, second.y};
}
