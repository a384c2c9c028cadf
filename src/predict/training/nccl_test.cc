// The fidelity `nccl`: its graphs and choices against NCCL's, and its times from first principles.
#include <gmock/gmock.h>

#include <numeric>

#include "predict/system/system.h"
#include "predict/training/simulation.h"

namespace cnuas::predict {
namespace {

using testing::ElementsAre;
using Changes = std::vector<std::pair<std::string, std::string>>;

constexpr std::int64_t kMiB = 1 << 20;
constexpr std::int64_t kGiB = 1 << 30;
constexpr double kNvlink = 366;                              // an H100's, in bytes a nanosecond
constexpr double kAdapter = 50.0 * 4096 / (4096 + 52 + 60);  // less the headers and the ACKs

std::vector<NodeId> every(std::uint32_t stride, std::uint32_t gpus, NodeId first = 0) {
  std::vector<NodeId> ranks;
  for (NodeId rank = first; rank < gpus; rank += stride) ranks.push_back(rank);
  return ranks;
}

// Each call of `add` is a communicator, and each rank runs its own in order.
class Job {
 public:
  explicit Job(std::uint32_t gpus, const Changes& changes = {}, const std::string& name = "h100") {
    System system = load_system(name);
    for (const auto& [key, value] : changes) set_system_key(system, key, value, key);
    Cluster cluster = build_cluster(system, gpus);
    experiment_ = {std::move(cluster.topology),
                   cluster.network,
                   {.programs = std::vector<Program>(gpus), .program_of_rank = every(1, gpus)}};
  }

  Job& add(Pattern pattern, std::int64_t bytes, std::vector<NodeId> ranks = {}, int times = 1,
           std::uint32_t stream = 0) {
    Plan& plan = experiment_.plan;
    if (ranks.empty()) ranks = plan.program_of_rank;
    for (; times > 0; --times) {
      for (const NodeId rank : ranks)
        plan.programs[rank].add(
            {.operation = static_cast<std::uint32_t>(plan.operations.size()), .stream = stream});
      plan.operations.push_back({.pattern = pattern,
                                 .grouping = static_cast<std::uint32_t>(plan.groupings.size()),
                                 .bytes = bytes});
    }
    plan.groupings.emplace_back(std::vector<Group>{{.ranks = ranks}});
    return *this;
  }

  Experiment& experiment() { return experiment_; }
  std::shared_ptr<const Schedule> schedule() const {
    return NcclScheduler(experiment_.plan, experiment_.topology, experiment_.network)
        .schedule(experiment_.plan.operations[0], 0);
  }
  std::string method() const {
    const Method method = schedule()->method;
    return fmt::format("{} {}", kAlgorithmNames[static_cast<std::size_t>(method.algorithm.value())],
                       kProtocolNames[static_cast<std::size_t>(method.protocol)]);
  }
  Result run(const Simulation::Observers& observers = {}) const {
    return Simulation(experiment_, {}).run(kNoTime, observers);
  }
  // In bytes a nanosecond.
  double rate() const {
    return static_cast<double>(experiment_.plan.operations[0].bytes) / static_cast<double>(run().finish);
  }

  std::int64_t bytes_through_spines() const {
    const Result result = run();
    std::int64_t bytes = 0;
    for (PortId port = 0; port < experiment_.topology.ports(); ++port) {
      if (!experiment_.topology.is_gpu(experiment_.topology.link_of(port).a))
        bytes += result.ports[port].wire_bytes;
    }
    return bytes;
  }

 private:
  Experiment experiment_;
};

auto about(double value) { return testing::DoubleNear(value, 0.02 * value); }

// NCCL draws these in graph/trees.cc.
TEST(NcclGraph, TreesAreTheDoubleBinaryOnes) {
  const auto parents = [](std::uint32_t nodes, std::uint32_t tree) {
    std::vector<std::uint32_t> all(nodes);
    for (std::uint32_t node = 0; node < nodes; ++node)
      all[node] = tree_parent(node, nodes, tree).value_or(node);
    return all;
  };
  EXPECT_THAT(parents(12, 0), ElementsAre(0, 2, 4, 2, 8, 6, 4, 6, 0, 10, 8, 10));
  EXPECT_THAT(parents(12, 1), ElementsAre(1, 3, 1, 11, 5, 7, 5, 3, 9, 7, 9, 11));
  EXPECT_THAT(parents(13, 1), ElementsAre(9, 1, 3, 5, 3, 9, 7, 5, 7, 1, 11, 0, 11));
}

TEST(NcclGraph, NothingLeavesItsRail) {
  for (const std::uint32_t gpus : {16, 24, 64}) {
    for (const char* algorithm : {"ring", "tree", "nvls", "sharp"}) {
      EXPECT_EQ(Job(gpus, {{"nccl.algorithm", algorithm}})
                    .add(Pattern::kAllReduce, 8 * kMiB)
                    .bytes_through_spines(),
                0);
    }
    for (const Pattern pattern :
         {Pattern::kAllGather, Pattern::kReduceScatter, Pattern::kBroadcast, Pattern::kAllToAll})
      EXPECT_EQ(Job(gpus).add(pattern, 8 * kMiB).bytes_through_spines(), 0);
  }
  EXPECT_GT(Job(24, {{"nccl.pxn", "false"}}).add(Pattern::kAllGather, 8 * kMiB).bytes_through_spines(), 0);
  EXPECT_GT(Job(16, {{"nccl.pxn", "false"}}).add(Pattern::kAllToAll, 8 * kMiB).bytes_through_spines(), 0);
}

TEST(NcclTuning, ChoosesBySizeAndShape) {
  EXPECT_EQ(Job(8).add(Pattern::kAllReduce, 65'536).method(), "ring ll");
  EXPECT_EQ(Job(8).add(Pattern::kAllReduce, kGiB).method(), "nvls simple");
  EXPECT_EQ(Job(4).add(Pattern::kAllReduce, kGiB).method(), "ring simple");
  EXPECT_EQ(Job(8, {}, "a100").add(Pattern::kAllReduce, kGiB).method(), "ring simple");
  EXPECT_EQ(Job(8).add(Pattern::kAllGather, 16 * kMiB).method(), "ring ll128");
  EXPECT_EQ(Job(256).add(Pattern::kAllReduce, 1024).method(), "tree ll");
  EXPECT_EQ(Job(16).add(Pattern::kAllReduce, kGiB).method(), "nvls-tree simple");
  EXPECT_EQ(Job(256, {{"nccl.sharp", "true"}}).add(Pattern::kAllReduce, kGiB).method(), "sharp simple");
  EXPECT_EQ(Job(256).add(Pattern::kAllGather, kMiB, every(8, 256)).method(), "pat simple");
}

TEST(NcclTuning, AnAllGatherWithNvlsTakesLittleMoreThanARing) {
  const auto time = [](const char* algorithm, std::int64_t bytes) {
    Job job(16, {{"nccl.algorithm", algorithm}}, "gb200-nvl72");
    return static_cast<double>(job.add(Pattern::kAllGather, bytes).run().finish);
  };
  for (const std::int64_t bytes : {64 * kMiB, kGiB})
    EXPECT_NEAR(time("nvls", bytes) / time("ring", bytes), 1, 0.2);
}

TEST(NcclTraffic, RingsAndPatMoveJustWhatTheCollectiveNeeds) {
  for (const char* algorithm : {"ring", "pat"}) {
    Job job(40, {{"nccl.algorithm", algorithm}, {"nccl.protocol", "simple"}});
    EXPECT_EQ(job.add(Pattern::kAllGather, 5 * kMiB, every(8, 40)).run().totals.delivered_bytes,
              5 * 4 * kMiB);
  }
  EXPECT_EQ(Job(16, {{"nccl.algorithm", "ring"}, {"nccl.protocol", "ll"}})
                .add(Pattern::kAllReduce, kMiB)
                .run()
                .traffic.payload_bytes,
            2 * 2 * 15 * kMiB)
      << "LL sends a flag with each word";
  EXPECT_EQ(Job(16, {{"nccl.protocol", "simple"}})
                .add(Pattern::kBroadcast, kMiB, every(2, 16))
                .run()
                .traffic.fabric_data_packets,
            kMiB / 4096 * 7 / 4)
      << "once into the other server, and for all channels but the root's once back";
}

TEST(NcclTimes, LargeCollectivesGoAtTheRateOfTheirBottleneck) {
  const Changes ring = {{"nccl.algorithm", "ring"}};
  EXPECT_THAT(Job(8, ring).add(Pattern::kAllReduce, 16 * kGiB).rate(), about(kNvlink * 8 / 14));
  EXPECT_THAT(Job(32, ring).add(Pattern::kAllGather, 16 * kGiB).rate(), about(8 * kAdapter * 32 / 31));
  EXPECT_THAT(Job(24, ring).add(Pattern::kAllGather, 16 * kGiB).rate(), about(kNvlink * 24 / 23))
      << "with PXN";
  EXPECT_THAT(Job(32).add(Pattern::kAllToAll, 4 * kGiB).rate(), about(kAdapter * 32 / 24));
  EXPECT_THAT(Job(16).add(Pattern::kSendRecv, kGiB, {0, 13}).rate(), about(kAdapter));
  EXPECT_THAT(Job(16, {{"fabric.planes", "4"}}).add(Pattern::kSendRecv, kGiB, {0, 8}).rate(),
              about(kAdapter));
  EXPECT_THAT(Job(72, ring, "gb200-nvl72").add(Pattern::kAllGather, 64 * kGiB).rate(),
              about(684.0 * 72 / 71));
}

TEST(NcclTimes, AMeshServesACollectiveWithAllItsLinksAndAPairWithOne) {
  const Changes mesh = {{"server.wiring", "mesh"}};
  EXPECT_THAT(Job(8, mesh).add(Pattern::kAllReduce, 16 * kGiB).rate(), about(kNvlink * 8 / 14));
  EXPECT_THAT(Job(8, mesh).add(Pattern::kAllReduce, 16 * kGiB, {2, 5}).rate(), about(kNvlink / 7));
}

TEST(NcclTimes, CollectivesAtOnceShareNvlink) {
  const double alone = Job(8).add(Pattern::kAllGather, 4 * kGiB).rate();
  EXPECT_THAT(Job(8).add(Pattern::kAllGather, 4 * kGiB).add(Pattern::kAllGather, 4 * kGiB, {}, 1, 1).rate(),
              about(alone / 2));
  EXPECT_THAT(Job(8).add(Pattern::kSendRecv, kGiB, {0, 1}).add(Pattern::kSendRecv, kGiB, {2, 3}).rate(),
              about(kNvlink));
}

TEST(NcclTimes, ALongCableDelaysEveryLapOfARing) {
  const auto time = [](const char* delay) {
    return Job(32, {{"fabric.link_delay", delay}, {"nccl.algorithm", "ring"}})
        .add(Pattern::kAllReduce, 64)
        .run()
        .finish;
  };
  EXPECT_GE(time("100.5us") - time("500ns"), 6 * 2 * 100 * kMicrosecond);
}

// Eight senders under one leaf, eight receivers under another, and few spines.
Job crowded_sends(std::uint64_t seed, int times, const char* spines) {
  Job job(16, {{"fabric.rails", "1"}, {"fabric.leaf_ports", "8"}, {"fabric.spines", spines}});
  job.experiment().network.seed = seed;
  for (NodeId from = 0; from < 8; ++from) job.add(Pattern::kSendRecv, 8 * kMiB, {from, from + 8}, times);
  return job;
}

std::vector<bool> ports_used(const Result& result) {
  std::vector<bool> used;
  used.reserve(result.ports.size());
  for (const PortCounters& port : result.ports) used.push_back(port.wire_bytes > 0);
  return used;
}

TEST(Connections, KeepTheirPathsWhichTheSeedChooses) {
  const std::vector<bool> once = ports_used(crowded_sends(1, 1, "32").run());
  EXPECT_EQ(ports_used(crowded_sends(1, 4, "32").run()), once);
  EXPECT_NE(ports_used(crowded_sends(2, 1, "32").run()), once);
}

TEST(Connections, KeepTheRateThatCongestionLeftThem) {
  const auto time_of_last_send = [](bool same_connection) {
    Job job = crowded_sends(1, 1, "1");
    Plan& plan = job.experiment().plan;
    job.add(Pattern::kAllReduce, 64).add(Pattern::kSendRecv, kMiB, {0, 8});
    if (same_connection) plan.operations.back().grouping = 0;
    return job.run().operations.back().longest;
  };
  EXPECT_GT(time_of_last_send(true), time_of_last_send(false) + 2 * kMicrosecond);
}

}  // namespace
}  // namespace cnuas::predict
