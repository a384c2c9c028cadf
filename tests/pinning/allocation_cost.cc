// For bench/memory.py. `allocation_cost REGIONS` prints, in nanoseconds, a malloc and free of 64 bytes, of 4
// KiB and of a block that is mapped; then, with any regions, a registration, and an munmap under a region.
#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "endpoint.h"

namespace {

constexpr int kBlocks = 10'000;
constexpr std::size_t kPage = 4096;

template <typename Work>
double nanoseconds_each(int count, Work work) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < count; ++i) work(i);
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / count;
}

void print_cost_of_block(std::size_t size, int count) {
  double least = 1e9;
  for (int attempt = 0; attempt < 200; ++attempt) {
    least = std::min(least, nanoseconds_each(count, [size](int) {
                       void* volatile block = std::malloc(size);
                       std::free(block);
                     }));
  }
  std::printf("%f\n", least);
}

}  // namespace

int main(int argc, char** argv) {
  const int regions = argc > 1 ? std::min(std::atoi(argv[1]), kBlocks) : 0;
  std::optional<verbs_check::Endpoint> endpoint;
  if (regions != 0) endpoint.emplace(0, verbs_check::Options{});
  const auto register_page = [&](void* page) {
    verbs_check::require(ibv_reg_mr(endpoint->pd, page, kPage, IBV_ACCESS_LOCAL_WRITE), "ibv_reg_mr");
  };
  static void* blocks[kBlocks];
  for (void*& block : blocks) block = std::malloc(kPage);
  const double registering = nanoseconds_each(regions, [&](int i) { register_page(blocks[i]); });
  print_cost_of_block(64, 20'000);
  print_cost_of_block(kPage, 20'000);
  print_cost_of_block(64 << 20, 100);
  if (regions == 0) return 0;

  for (void*& block : blocks)
    register_page(block = mmap(nullptr, kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::printf("%f\n%f\n", registering, nanoseconds_each(kBlocks, [](int i) { munmap(blocks[i], kPage); }));
}
