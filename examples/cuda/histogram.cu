// Counts bytes with atomics. Two streams each copy and count half of the pinned input.
#include <algorithm>

#include "check.h"

constexpr int kBins = 256;

__global__ void count_bytes(const uchar4* words, int count, unsigned* bins) {
  __shared__ unsigned own[kBins];
  own[threadIdx.x] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    const uchar4 word = words[i];
    for (const unsigned char byte : {word.x, word.y, word.z, word.w}) atomicAdd(&own[byte], 1);
  }
  __syncthreads();
  atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

int main() {
  const int half = 200'000;
  const auto bytes = random_values<unsigned char>(2 * half, 0, kBins);
  unsigned char* pinned = nullptr;
  CHECK(cudaMallocHost(&pinned, bytes.size()));
  std::copy(bytes.begin(), bytes.end(), pinned);
  std::vector<unsigned> wanted(kBins);
  unsigned* bins = to_device(wanted);
  for (const int start : {0, half}) {
    cudaStream_t stream;
    uchar4* words = nullptr;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaMalloc(&words, half));
    CHECK(cudaMemcpyAsync(words, pinned + start, half, cudaMemcpyHostToDevice, stream));
    count_bytes<<<8, kBins, 0, stream>>>(words, half / 4, bins);
    CHECK(cudaStreamDestroy(stream));
  }
  for (const unsigned char byte : bytes) ++wanted[byte];
  return compare("histogram", to_host(bins, kBins), wanted);
}
