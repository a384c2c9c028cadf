// Seeded random experiments: whatever the engine is allowed to do, the result must be the same.
#include "predict/training/simulation.h"

#include <gtest/gtest.h>

#include <cstdlib>

#include "predict/network/fabric_design.h"
#include "predict/network/transport/choice.h"
#include "predict/training/lowering.h"

namespace cnuas::predict {
namespace {

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : random_(seed) {}

  bool chance(double probability) { return random_.chance(probability); }
  std::uint32_t below(std::size_t bound) { return static_cast<std::uint32_t>(random_.below(bound)); }
  template <typename Value>
  Value one_of(std::initializer_list<Value> values) {
    return values.begin()[below(values.size())];
  }

 private:
  RandomStream random_;
};

Topology random_topology(Dice& dice) {
  FabricDesign design{
      .family = dice.one_of({FabricDesign::Family::kSpectrumX, FabricDesign::Family::kDcnPlus}),
      .dual_tor = dice.chance(0.25),
      .gpus = dice.one_of({8U, 16U}),
      .gpus_per_server = dice.one_of({2U, 4U, 8U}),
      .nics_per_asw = dice.one_of({2U, 8U, 16U}),
      .psws = 2,
      .nic_rate = dice.one_of({100, 400}) * kGbps,
      .uplink_rate = dice.one_of({100, 400}) * kGbps,
      .link_delay = dice.one_of({100ns, 500ns})};
  return build_topology(design, "test");
}

NetworkSettings random_settings(Dice& dice, Topology& topology) {
  NetworkSettings settings{.seed = dice.below(1000), .send_latency = dice.one_of({0us, 1us, 3us, 3us})};
  Transport& transport = settings.transports[0];
  transport.payload_bytes = dice.one_of({4096U, 9000U, 9000U});
  if (dice.chance(0.4))
    settings.ecn_by_rate = {{100 * kGbps, {30'000, 120'000, 0.2}}, {400 * kGbps, {90'000, 300'000, 0.2}}};
  if (dice.chance(0.3)) {
    transport.window_bytes = dice.one_of({0, 20'000});
    settings.buffer_bytes = 2 << 20;
  }
  if (dice.chance(0.15)) {
    transport.variable_window = false;
    transport.ack_every_packets = 3;
  }
  if (dice.chance(0.2)) {
    topology.links[dice.below(topology.links.size())].loss = 0.01;
    transport.retransmit_timeout = 50us;
  }
  // Both kinds of link have a spare: the other spine, or the fabric.
  if (dice.chance(0.25))
    settings.failures.push_back({Duration(dice.below(200'000)),
                                 dice.one_of({0U, static_cast<std::uint32_t>(topology.links.size() - 1)})});
  return settings;
}

// Records repeat, and background collectives run into blocking ones, so that episodes are both reused and
// broken.
Trace random_trace(Dice& dice) {
  Trace trace{.tp = dice.one_of({1U, 2U, 2U, 4U, 8U})};
  if (trace.tp <= 2) trace.ep = dice.one_of({1U, 2U, 4U});
  if (trace.tp * trace.ep <= 4 && dice.chance(0.3)) trace.pp = 2;
  trace.pp_bytes = 700'000;
  for (std::uint32_t kinds = 1 + dice.below(2); kinds > 0; --kinds) {
    Trace::Record record{.name = "layer", .process_time = 100};
    for (const Phase phase : {kForward, kInputGradient, kWeightGradient}) {
      record.columns[phase].compute = dice.one_of({1, 1, 7'000, 30'000});
      if (dice.chance(0.4)) continue;
      record.columns[phase].collective = static_cast<Pattern>(dice.below(5));
      record.columns[phase].group = phase == kWeightGradient
                                        ? dice.one_of({Activity::kDp, Activity::kDpEp})
                                        : dice.one_of({Activity::kTp, Activity::kTp, Activity::kEp});
      record.columns[phase].bytes = dice.one_of({5'000, 300'000, 2'000'000, 8'000'000});
    }
    trace.records.insert(trace.records.end(), 1 + dice.below(2), record);
  }
  return trace;
}

void follow_nccl(Dice& dice, Experiment& experiment) {
  NetworkSettings& network = experiment.network;
  NcclSettings nccl{.pxn = dice.chance(0.7), .nvls = dice.chance(0.7)};
  if (dice.chance(0.6)) nccl.algorithm = static_cast<Algorithm>(dice.below(kAlgorithmNames.size()));
  network.follow_nccl(nccl, experiment.topology);
  // Neither NVLink nor SHARP's tree has a spare, so these links come back.
  if (network.failures.empty() || (network.failures[0].link != 0 && nccl.algorithm != Algorithm::kSharp))
    return;
  network.failures[0].kind = LinkFailure::Kind::kGoesAway;
  network.failures.push_back(
      {network.failures[0].time + 70us, network.failures[0].link, LinkFailure::Kind::kComesBack});
  network.transports[0].retransmit_timeout = 50us;
}

void vary_routing_and_classes(Dice& dice, Experiment& experiment) {
  NetworkSettings& network = experiment.network;
  network.routing = dice.one_of({Routing::kEcmp, Routing::kSpray, Routing::kAdaptive});
  network.queue_pairs = dice.one_of({1U, 1U, 3U});
  if (network.routing != Routing::kEcmp && !network.failures.empty())
    network.transports[0].retransmit_timeout = 50us;
  if (!dice.chance(0.4)) return;
  Transport higher = network.transports[0];
  higher.ack_class = 2;
  higher.traffic_class = dice.chance(0.5) ? 1 : 0;
  network.transports.push_back(higher);
  for (Operation& operation : experiment.plan.operations) operation.transport = dice.chance(0.5) ? 1 : 0;
}

void vary_transport(Dice& dice, Experiment& experiment) {
  using enum TransportKind;
  NetworkSettings& network = experiment.network;
  const TransportKind kind = dice.one_of({kDcqcn, kDcqcn, kDcqcnSelectiveRepeat, kHpcc, kNscc});
  if (kind == kDcqcn) return;
  if (kind == kHpcc) network.routing = Routing::kEcmp;
  for (Transport& transport : network.transports) {
    transport.ack_every_packets = 1;
    if (kind == kHpcc && transport.window_bytes == 0) transport.window_bytes.reset();
  }
  use_transport(kind, experiment.topology, network, {.queue_bdps = dice.one_of({0.3, 1.0})});
}

Experiment random_experiment(std::uint64_t seed) {
  Dice dice(seed);
  Experiment experiment{random_topology(dice)};
  experiment.network = random_settings(dice, experiment.topology);
  const bool nccl = seed % 2 == 1;
  if (nccl) follow_nccl(dice, experiment);
  const LoweringOptions options{.fidelity = nccl ? Fidelity::kNccl : Fidelity::kMegatron,
                                .nvls = experiment.network.failures.empty(),
                                .pxn = dice.chance(0.3),
                                .broadcast = true,
                                .newest_first = false};
  LoweringCounts counts;
  Notes notes;
  experiment.plan = lower_trace(random_trace(dice), experiment.topology, experiment.network.transports[0],
                                options, counts, notes);
  if (dice.chance(0.3)) experiment.plan.compute_slowdown[dice.below(experiment.topology.gpus)] = 1.3;
  if (seed % 3 != 0) {
    vary_routing_and_classes(dice, experiment);
    vary_transport(dice, experiment);
  }
  return experiment;
}

// Everything that can be observed of a run.
struct Observed {
  std::vector<std::array<std::int64_t, 6>> flows;
  Result result;

  void run(Simulation& simulation, Nanos cutoff = kNoTime) {
    result =
        simulation.run(cutoff, {.on_flow = [this](const Flow& flow, Nanos acknowledged) {
                         flows.push_back({flow.message.source, flow.message.destination, flow.source_port,
                                          flow.message.bytes, flow.start, acknowledged});
                       }});
  }
};

Observed observe(const Experiment& experiment, const EngineOptions& options, Nanos cutoff = kNoTime) {
  Simulation simulation(experiment, options);
  Observed observed;
  observed.run(simulation, cutoff);
  return observed;
}

void expect_same(const Observed& a, const Observed& b, const char* what) {
  SCOPED_TRACE(what);
  EXPECT_TRUE(a.flows == b.flows);
  EXPECT_EQ(a.result.finish_by_rank, b.result.finish_by_rank);
  EXPECT_EQ(a.result.end, b.result.end);
  EXPECT_TRUE(a.result.traffic == b.result.traffic);
  EXPECT_TRUE(a.result.ports == b.result.ports);
  EXPECT_TRUE(a.result.steps == b.result.steps);
  EXPECT_TRUE(a.result.operations == b.result.operations);
}

std::string encoded(History history) {
  Archive archive;
  archive(history);
  return archive.bytes();
}

// CNUAS_TEST_SEEDS=5000 makes a longer search.
std::uint64_t seeds() {
  const char* count = std::getenv("CNUAS_TEST_SEEDS");
  return count != nullptr ? std::stoull(count) : 100;
}

TEST(RandomExperiments, ConserveBytesAndDoNotDependOnShortcutsWorkersOrCheckpoints) {
  PortCounters all;
  for (std::uint64_t seed = 0; seed < seeds() && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const Experiment experiment = random_experiment(seed);
    const Observed plain = observe(experiment, {.shortcuts = false, .keep_history = true});
    ASSERT_EQ(plain.result.stuck_reason, "");
    std::int64_t acknowledged = 0;
    for (const auto& flow : plain.flows) acknowledged += flow[3];
    EXPECT_EQ(plain.result.traffic.payload_bytes, acknowledged);
    EXPECT_EQ(plain.result.totals.delivered_bytes, acknowledged);
    const std::vector<Link>& links = experiment.topology.links;
    if (experiment.network.failures.empty() && experiment.network.pfc &&
        std::none_of(links.begin(), links.end(), [](const Link& link) { return link.loss > 0; })) {
      EXPECT_EQ(plain.result.totals.drops, 0);
    }
    all.add(plain.result.totals);

    expect_same(plain, observe(experiment, {}), "shortcuts");
    const Observed threaded = observe(experiment, {.workers = 3, .keep_history = true});
    expect_same(plain, threaded, "workers");
    EXPECT_TRUE(encoded(plain.result.history) == encoded(threaded.result.history));

    const Nanos cutoff = Dice(seed).below(plain.result.end);
    Simulation first(experiment, {});
    Observed resumed;
    resumed.run(first, cutoff);
    expect_same(observe(experiment, {.shortcuts = false}, cutoff), resumed, "cutoff");
    Archive saved;
    first.archive(saved);
    Archive restoring(saved.bytes());
    Simulation second(experiment, {});
    second.archive(restoring);
    resumed.run(second);
    expect_same(plain, resumed, "checkpoint");
  }
  // The experiments must reach what they are meant to.
  EXPECT_GT(
      std::min({all.ecn_marks, all.pfc_frames, all.drops, all.retransmitted_packets, all.trimmed_packets}),
      0);
}

TEST(RandomExperiments, ShortcutsSaveWorkInMostOfThem) {
  int saved = 0;
  for (std::uint64_t seed = 0; seed < 40; seed += 2) {
    const Experiment experiment = random_experiment(seed);
    Simulation plain(experiment, {.shortcuts = false});
    Simulation quick(experiment, {});
    plain.run();
    quick.run();
    EXPECT_LE(quick.work_done(), plain.work_done());
    saved += quick.work_done() < plain.work_done() ? 1 : 0;
  }
  EXPECT_GT(saved, 10);
}

}  // namespace
}  // namespace cnuas::predict
