// The lanes that a *_sync operation names may reach it by different instructions.
#include <initializer_list>

#include "expect.h"

constexpr unsigned kAll = 0xFFFFFFFF;

// The two differ, so that no compiler makes one function of them.
__device__ __noinline__ int swap_and_add(int value) { return __shfl_xor_sync(kAll, value, 1) + 1000; }
__device__ __noinline__ int swap_and_negate(int value) { return -__shfl_xor_sync(kAll, value, 1); }
__device__ __noinline__ int swap_further_down(int value) { return 2 * swap_and_negate(value); }

// The comments differ for the same reason.
#define IN_TWO_BRANCHES(condition, odd, even) \
  if (condition) {                            \
    asm volatile("// one way" ::: "memory");  \
    got = (odd);                              \
    asm volatile("// one way" ::: "memory");  \
  } else {                                    \
    asm volatile("// another" ::: "memory");  \
    got = (even);                             \
    asm volatile("// another" ::: "memory");  \
  }

__global__ void shuffles() {
  const int lane = threadIdx.x % 32;
  long long got = 0;
  IN_TWO_BRANCHES(lane % 2, __shfl_xor_sync(kAll, 100 + lane, 1), __shfl_xor_sync(kAll, 200 + lane, 1))
  EXPECT(got == (lane % 2 ? 200 : 100) + (lane ^ 1));
  IN_TWO_BRANCHES(lane < 5, __shfl_sync(kAll, 100 + lane, 31), __shfl_sync(kAll, 200 + lane, 2))
  EXPECT(got == (lane < 5 ? 231 : 102));
  IN_TWO_BRANCHES(lane < 16, __shfl_down_sync(kAll, lane, 16), __shfl_down_sync(kAll, -lane, 1))
  EXPECT(got == (lane < 16 ? -lane - 16 : lane == 31 ? -31 : -lane - 1));
  IN_TWO_BRANCHES(lane % 2, __shfl_up_sync(kAll, 1LL << lane << 20, 1), __shfl_up_sync(kAll, -1LL, 0))
  EXPECT(got == -1);
  IN_TWO_BRANCHES(lane % 2, swap_and_add(lane), swap_further_down(lane))
  EXPECT(got == (lane % 2 ? 1000 + (lane ^ 1) : -2 * (lane ^ 1)));
}

__global__ void votes() {
  const int lane = threadIdx.x % 32;
  unsigned got = 0;
  int same = 0;
  IN_TWO_BRANCHES(lane % 2, __ballot_sync(kAll, lane < 8), __ballot_sync(kAll, lane >= 24))
  EXPECT(got == 0x550000AA);
  IN_TWO_BRANCHES(lane % 2, __any_sync(kAll, lane == 3), __any_sync(kAll, lane == 3))
  EXPECT(got == 1);
  IN_TWO_BRANCHES(lane % 2, __all_sync(kAll, lane != 3), __all_sync(kAll, lane != 3))
  EXPECT(got == 0);
  IN_TWO_BRANCHES(lane % 2, __all_sync(kAll, lane % 2), __all_sync(kAll, lane < 32))
  EXPECT(got == 1);
  IN_TWO_BRANCHES(lane % 2, __uni_sync(kAll, lane < 32), __uni_sync(kAll, lane > 32))
  EXPECT(got == 0);
  IN_TWO_BRANCHES(lane % 2, __match_any_sync(kAll, lane / 4), __match_any_sync(kAll, lane >> 2))
  EXPECT(got == 0xFU << lane / 4 * 4);
  IN_TWO_BRANCHES(lane % 2, __match_all_sync(kAll, 7, &same), __match_all_sync(kAll, 7 + lane % 2, &same))
  EXPECT(got == kAll && same);
  IN_TWO_BRANCHES(lane % 2, __match_all_sync(kAll, 7, &same), __match_all_sync(kAll, 8, &same))
  EXPECT(got == 0 && !same);
  IN_TWO_BRANCHES(lane % 2, __reduce_add_sync(kAll, 1U), __reduce_add_sync(kAll, 100U))
  EXPECT(got == 1616);
  IN_TWO_BRANCHES(lane % 2, __reduce_min_sync(kAll, -lane), __reduce_min_sync(kAll, lane))
  EXPECT(got == 0U - 31);
}

// Each half of the warp has its own mask, and one of them meets more often than the other.
__global__ void halves() {
  const int lane = threadIdx.x % 32;
  const unsigned half = lane < 16 ? 0xFFFF : 0xFFFF0000;
  const int rounds = lane < 16 ? 1 : 3;
  int got = lane;
  if (lane % 2) {
    for (int round = 0; round < rounds; ++round) got = __shfl_xor_sync(half, got, 1) + 100;
  } else {
    for (int round = 0; round < rounds; ++round) got = __shfl_xor_sync(half, got + 1000, 1);
  }
  EXPECT(got == (lane ^ 1) + (lane % 2 ? 1100 * (rounds + 1) / 2 : 1100 * (rounds - 1) / 2));
}

// Lane 1 meets lane 2 before it meets lane 0, which meanwhile waits at an operation of the same kind.
__global__ void in_turn() {
  const int lane = threadIdx.x % 32;
  int got = 0;
  if (lane == 0) got = __shfl_sync(0b011, 10, 1);
  if (lane == 1) got = __shfl_sync(0b011, __shfl_sync(0b110, 11, 2) + 100, 0);
  if (lane == 2) got = __shfl_sync(0b110, 12, 1);
  EXPECT(got == (lane == 0 ? 112 : lane == 1 ? 10 : lane == 2 ? 11 : 0));
}

__global__ void after_some_have_ended() {
  const int lane = threadIdx.x % 32;
  unsigned got = 0;
  if (lane >= 20) return;
  IN_TWO_BRANCHES(lane % 2, __ballot_sync(kAll, 1), __ballot_sync(kAll, lane < 32))
  EXPECT(got == 0xFFFFF);
}

int main() {
  for (const auto kernel : {shuffles, votes, halves, in_turn, after_some_have_ended}) {
    kernel<<<2, 96>>>();
    OK(cudaDeviceSynchronize());
  }
  return verdict();
}
