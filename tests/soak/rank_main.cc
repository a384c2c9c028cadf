// soak_rank SEED PAUSE_MS: one rank of a job that does collectives until one fails, and checks each result.
#include <nccl.h>

#include <stdexcept>
#include <vector>

#include "worker.h"

namespace soak {
namespace {

// Of the elements for each rank. Sixteen ranks then reach 512 KiB, which is well into every algorithm.
constexpr unsigned kCountBits = 13;

class Rank {
 public:
  Rank(int rank, int ranks) : rank_(rank), ranks_(ranks) {
    ncclUniqueId id;
    require(ncclGetUniqueId(&id));
    require(ncclCommInitRank(&communicator_, ranks, id, rank));
    for (std::uint32_t** buffer : {&input_, &output_})
      require(cudaMalloc(buffer, ranks * sizeof(std::uint32_t) << kCountBits));
  }

  // Every rank draws the same numbers.
  void play_round(RandomStream& random) {
    key_ = static_cast<std::uint32_t>(random.next()) | 1;
    const std::uint32_t each = any_size(random, kCountBits), all = each * ranks_;
    const auto root = static_cast<int>(random.below(ranks_));
    std::vector<std::uint32_t> own(all);
    for (std::uint32_t i = 0; i < all; ++i) own[i] = given_by(rank_, i);
    require(cudaMemcpy(input_, own.data(), all * sizeof own[0], cudaMemcpyHostToDevice));

    switch (random.below(4)) {
      case 0:
        require(ncclAllReduce(input_, output_, all, ncclUint32, ncclSum, communicator_, nullptr));
        return check("all-reduce", all, [&](std::uint32_t i) { return sum_at(i); });
      case 1:
        require(ncclAllGather(input_, output_, each, ncclUint32, communicator_, nullptr));
        return check("all-gather", all, [&](std::uint32_t i) { return given_by(i / each, i % each); });
      case 2:
        require(ncclReduceScatter(input_, output_, each, ncclUint32, ncclSum, communicator_, nullptr));
        return check("reduce-scatter", each, [&](std::uint32_t i) { return sum_at(rank_ * each + i); });
      default:
        require(ncclBroadcast(input_, output_, all, ncclUint32, root, communicator_, nullptr));
        return check("broadcast", all, [&](std::uint32_t i) { return given_by(root, i); });
    }
  }

 private:
  void require(int status) const {
    if (status != 0)
      throw std::runtime_error(std::to_string(status) + ": " + ncclGetLastError(communicator_));
  }

  std::uint32_t given_by(std::uint32_t giver, std::uint32_t index) const {
    return key_ * (index + 1) * (2 * giver + 1) + giver;
  }
  std::uint32_t sum_at(std::uint32_t index) const {
    std::uint32_t sum = 0;
    for (std::uint32_t giver = 0; giver < ranks_; ++giver) sum += given_by(giver, index);
    return sum;
  }

  template <typename Expected>
  void check(const char* what, std::uint32_t count, Expected expected_at) {
    std::vector<std::uint32_t> arrived(count), expected(count);
    const std::size_t size = count * sizeof arrived[0];
    require(cudaDeviceSynchronize());
    require(cudaMemcpy(arrived.data(), output_, size, cudaMemcpyDeviceToHost));
    for (std::uint32_t i = 0; i < count; ++i) expected[i] = expected_at(i);
    check_bytes(what, {reinterpret_cast<std::uint8_t*>(arrived.data()), size},
                {reinterpret_cast<const std::uint8_t*>(expected.data()), size});
    report_progress(size);
  }

  std::uint32_t rank_, ranks_, key_ = 0;
  ncclComm_t communicator_ = nullptr;
  std::uint32_t *input_ = nullptr, *output_ = nullptr;
};

}  // namespace
}  // namespace soak

int main(int argc, char** argv) {
  const char *rank = std::getenv("RANK"), *ranks = std::getenv("WORLD_SIZE");
  if (argc != 3 || rank == nullptr || ranks == nullptr) return 2;
  try {
    soak::RandomStream random(std::stoull(argv[1]));
    for (soak::Rank self(std::stoi(rank), std::stoi(ranks));;) {
      self.play_round(random);
      soak::pause_for_about(random, 3 * std::stoi(argv[2]));
    }
  } catch (const std::exception& error) {
    soak::report("error", error.what());
  }
  return 1;
}
