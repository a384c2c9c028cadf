// The Philox4x32-10 generator (Salmon and others, "Parallel random numbers: as easy as 1, 2, 3").
#pragma once

#include "../vector_types.h"

__CNUAS_ANYWHERE uint4 __cnuas_philox_block(unsigned long long seed, unsigned long long sequence,
                                            unsigned long long block) {
  uint4 words = {unsigned(block), unsigned(block >> 32), unsigned(sequence), unsigned(sequence >> 32)};
  uint2 key = {unsigned(seed), unsigned(seed >> 32)};
  for (int round = 0; round < 10; ++round, key.x += 0x9E3779B9, key.y += 0xBB67AE85) {
    const unsigned long long first = 0xD2511F53ULL * words.x, second = 0xCD9E8D57ULL * words.z;
    words = {unsigned(second >> 32) ^ words.y ^ key.x, unsigned(second),
             unsigned(first >> 32) ^ words.w ^ key.y, unsigned(first)};
  }
  return words;
}

struct __cnuas_philox {
  unsigned long long seed, sequence, block;
  unsigned used;  // of the block's words
  unsigned words[4];

  __host__ __device__ unsigned next() {
    const unsigned word = words[used];
    if (++used == 4) skip(0);
    return word;
  }

  __host__ __device__ void skip(unsigned long long count) {
    used += unsigned(count % 4);
    block += count / 4 + used / 4;
    used %= 4;
    const uint4 fresh = __cnuas_philox_block(seed, sequence, block);
    __builtin_memcpy(words, &fresh, sizeof fresh);
  }

  // These two leave the words for skip() to work out.
  __host__ __device__ void start(unsigned long long new_seed) { *this = {new_seed, 0, 0, 0, {}}; }
  __host__ __device__ void skip_sequences(unsigned long long count) { sequence += count; }
};
