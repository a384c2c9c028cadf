// Whole jobs on one thread, over wires that hold little, with the ranks taking turns at random.
#include <gmock/gmock.h>

#include <random>

#include "base/error.h"
#include "gpu/ccl/executor.h"
#include "gpu/ccl/job_error.h"
#include "gpu/link/endpoint.h"

namespace cnuas::gpu::ccl {
namespace {

using link::FrameType;
using link::GpuId;
using testing::HasSubstr;
using Values = std::vector<std::uint32_t>;

class Wire final : public link::Carrier {
 public:
  Wire(std::deque<Wire>& all, GpuId id) : all_(all), id_(id) {}

  bool try_send(GpuId to, FrameType type, Bytes fields, Bytes data) override {
    if (all_[to].arrived_.size() == 3) return false;
    std::vector<std::uint8_t> payload(fields.begin(), fields.end());
    payload.insert(payload.end(), data.begin(), data.end());
    all_[to].arrived_.push_back({type, id_, std::move(payload)});
    return true;
  }
  bool poll(const Receiver& receive) override {
    if (arrived_.empty()) return false;
    receive({arrived_.front().type, arrived_.front().source, id_, arrived_.front().payload});
    arrived_.pop_front();
    return true;
  }
  void prepare(link::Sleep&) override {}

 private:
  struct Kept {
    FrameType type;
    GpuId source;
    std::vector<std::uint8_t> payload;
  };
  std::deque<Wire>& all_;
  GpuId id_;
  std::deque<Kept> arrived_;
};

struct Job {
  Job(int ranks, unsigned seed) : dice(seed) {
    std::vector<std::uint64_t> fabrics(ranks);
    for (std::uint64_t& fabric : fabrics) fabric = dice() % 3;
    for (int rank = 0; rank < ranks; ++rank) {
      executors.emplace_back(wires.emplace_back(wires, rank), rank, ranks, 1);
      planners.emplace_back(fabrics, true, rank, Algorithms{});
    }
  }

  // Rank r gives r + i * (r + 1) at index i.
  std::vector<Values> run(const std::vector<Signature>& signatures) {
    const int ranks = static_cast<int>(executors.size());
    std::vector<Values> inputs(ranks), outputs(ranks);
    for (int rank = 0; rank < ranks; ++rank) {
      inputs[rank].resize(signatures[rank].input_bytes(rank, ranks) / 4);
      outputs[rank].resize(signatures[rank].output_bytes(rank, ranks) / 4);
      std::uint32_t* values = inputs[rank].data();
      for (std::uint32_t index = 0, count = inputs[rank].size() & UINT32_MAX; index < count; ++index)
        values[index] = rank + index * (rank + 1);
      const Operation operation{signatures[rank], reinterpret_cast<std::uint8_t*>(values),
                                reinterpret_cast<std::uint8_t*>(outputs[rank].data())};
      executors[rank].start(planners[rank].plan(operation), &operation);
    }
    for (int idle = 0; idle < 1000;) idle = executors[dice() % ranks].advance() ? 0 : idle + 1;
    EXPECT_TRUE(std::ranges::all_of(executors, &Executor::is_done));
    return outputs;
  }

  std::mt19937 dice;
  std::deque<Wire> wires;
  std::deque<Executor> executors;
  std::deque<Planner> planners;
};

std::uint32_t expected_at(const Signature& signature, std::uint32_t rank, std::uint32_t ranks,
                          std::uint32_t index) {
  const auto count = static_cast<std::uint32_t>(signature.count);
  if (signature.kind == Kind::kBroadcast) return signature.root + index * (signature.root + 1);
  if (signature.kind == Kind::kAllGather) return index / count + index % count * (index / count + 1);
  if (signature.kind == Kind::kReduceScatter) index += rank * count;
  return ranks * (ranks - 1) / 2 + index * (ranks * (ranks + 1) / 2);
}

TEST(Collectives, AreRightHoweverTheRanksArePlacedAndScheduled) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    const int ranks = 1 + static_cast<int>(seed);
    Job job(ranks, seed);
    for (const Kind kind :
         {Kind::kAllReduce, Kind::kAllGather, Kind::kReduceScatter, Kind::kBroadcast, Kind::kReduce}) {
      const std::uint64_t count = job.dice() % (ranks <= 5 ? 400'000 : seed % 2 == 0 ? 12'000 : 30);
      const Signature signature{kind, link::Element::kUint32, Operator::kSum,
                                static_cast<std::uint16_t>(job.dice() % ranks), count};
      const std::vector<Values> outputs = job.run(std::vector(ranks, signature));
      for (int rank = 0; rank < ranks; ++rank) {
        std::uint32_t index = 0, wrong = 0;
        for (const std::uint32_t value : outputs[rank])
          wrong += value != expected_at(signature, rank, ranks, index++);
        ASSERT_EQ(wrong, 0U) << signature.text() << " on rank " << rank << " of " << ranks;
      }
    }
  }
}

TEST(Collectives, EndOnNoRankIfOneDisagrees) {
  for (const std::uint64_t odd_count : {0, 7, 100'000}) {
    Job job(10, 1);
    std::vector<Signature> signatures(10, {Kind::kBroadcast, link::Element::kUint32, Operator::kSum, 0, 8});
    signatures[9].count = odd_count;
    EXPECT_THAT(
        [&] { job.run(signatures); },
        testing::ThrowsMessage<JobError>(HasSubstr(fmt::format("ncclBroadcast of {} uint32", odd_count))));
    EXPECT_TRUE(std::ranges::none_of(job.executors, &Executor::is_done));
  }
}

TEST(Endpoint, ServesAccessesInOrderAndRefusesThoseOutsideItsMemory) {
  Job job(2, 0);
  std::uint64_t word = 0, previous = 0, fetched = 0;
  link::Endpoint caller(job.wires[0], nullptr);
  link::Endpoint owner(job.wires[1], [&](std::uint64_t address, std::uint64_t bytes) {
    return address == 64 && bytes <= sizeof word ? mutable_bytes_of(word).data() : nullptr;
  });
  const auto settle = [&] {
    while (caller.send_some() || owner.receive_some() || owner.send_some() || caller.receive_some()) continue;
  };
  std::size_t unfinished = 0;
  const std::uint64_t forty = 40;
  caller.write(1, 64, bytes_of(forty), unfinished);
  caller.apply(1, 64, {link::Atomic::Kind::kAdd, 8, 2}, mutable_bytes_of(previous), unfinished);
  caller.read(1, 64, mutable_bytes_of(fetched), unfinished);
  caller.ring(1, 5, 77, unfinished);
  settle();
  EXPECT_EQ(std::tuple(unfinished, previous, fetched), std::tuple(0U, 40U, 42U));
  EXPECT_FALSE(owner.take_ring(0, 4));
  EXPECT_EQ(owner.take_ring(0, 5), 77U);
  EXPECT_FALSE(owner.take_ring(0, 5));

  caller.write(1, 72, bytes_of(forty), unfinished);
  EXPECT_THAT(settle, testing::ThrowsMessage<Failure>(HasSubstr("refused an access at 0x48")));
}

}  // namespace
}  // namespace cnuas::gpu::ccl
