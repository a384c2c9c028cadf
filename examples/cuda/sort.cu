// A bitonic sort: one launch for each layer of the network.
#include <algorithm>

#include "check.h"

__global__ void order_pairs(int* keys, unsigned run, unsigned distance) {
  const unsigned own = blockIdx.x * blockDim.x + threadIdx.x, other = own ^ distance;
  if (other < own) return;
  const int a = keys[own], b = keys[other];
  const bool rising = (own & run) == 0;
  keys[own] = rising ? min(a, b) : max(a, b);
  keys[other] = rising ? max(a, b) : min(a, b);
}

int main() {
  const unsigned count = 1 << 13;
  auto keys = random_values<int>(count, -1e9, 1e9);
  int* sorted = to_device(keys);
  for (unsigned run = 2; run <= count; run *= 2) {
    for (unsigned distance = run / 2; distance > 0; distance /= 2) {
      order_pairs<<<count / 128, 128>>>(sorted, run, distance);
    }
  }
  std::sort(keys.begin(), keys.end());
  return compare("sort", to_host(sorted, count), keys);
}
