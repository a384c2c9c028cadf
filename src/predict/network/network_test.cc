#include <gmock/gmock.h>

#include "predict/network/test_fabric.h"

namespace cnuas::predict {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::Ge;
using testing::Gt;
using testing::HasSubstr;
using testing::Le;

constexpr std::int64_t kPayload = 9000;
constexpr Nanos kPacketTime = 724;  // 9,052 bytes at 100 Gb/s
constexpr Nanos kAckTime = 4;
constexpr Nanos kDelay = 500;
constexpr Nanos kRoundTrip = 2 * (kPacketTime + kDelay) + 2 * (kAckTime + kDelay);

NetworkSettings with_transport(const Transport& transport) { return {.transports = {transport}}; }

NetworkSettings small_buffer_and_no_window() {
  NetworkSettings settings = with_transport({.window_bytes = 0});
  settings.buffer_bytes = 1 << 20;
  return settings;
}

Nanos longest(const std::vector<Nanos>& times) { return *std::max_element(times.begin(), times.end()); }

TEST(Link, StoresAndForwardsEachPacket) {
  TestFabric fabric(star(2), {});
  fabric.send(0, 1, 100 * kPayload);
  EXPECT_THAT(fabric.run(), ElementsAre(99 * kPacketTime + kRoundTrip));
}

TEST(Link, LongChainOfSwitchesAddsEachHop) {
  Topology chain{.gpus = 2,
                 .gpus_per_server = 1,
                 .switches = 6,
                 .links = {{0, 2, 100 * kGbps, Duration(kDelay)}, {1, 7, 100 * kGbps, Duration(kDelay)}}};
  for (NodeId node = 2; node < 7; ++node)
    chain.links.push_back({node, node + 1, 100 * kGbps, Duration(kDelay)});
  TestFabric fabric(chain, {});
  fabric.send(0, 1, 1000 * kPayload);
  EXPECT_THAT(fabric.run(), ElementsAre(999 * kPacketTime + 7 * kRoundTrip / 2));
}

TEST(Nic, TinyWindowAllowsOnePacketEachRoundTrip) {
  TestFabric fabric(star(2), with_transport({.window_bytes = 1}));
  fabric.send(0, 1, 200 * kPayload);
  EXPECT_THAT(fabric.run(), ElementsAre(200 * kRoundTrip));
}

TEST(Nic, PacesAtTheFlowsRate) {
  TestFabric fabric(star(2), with_transport({.dcqcn = {.max_rate = 25 * kGbps}}));
  fabric.send(0, 1, 100 * kPayload);
  EXPECT_THAT(fabric.run(), ElementsAre(99 * time_to_send(kPayload + kHeaderBytes, 25 * kGbps) + kRoundTrip));
}

TEST(Nic, SharesItsLinkPacketByPacket) {
  TestFabric fabric(star(3), {});
  fabric.send(0, 1, 50 * kPayload);
  fabric.send(0, 2, 50 * kPayload);
  EXPECT_THAT(fabric.run(), ElementsAre(98 * kPacketTime + kRoundTrip, 99 * kPacketTime + kRoundTrip));
}

// Eight senders at full rate with no window and no ECN, into one port of a switch with 1 MiB.
TEST(Pfc, IncastPausesDropsNothingAndKeepsTheBottleneckFull) {
  TestFabric fabric(star(9), small_buffer_and_no_window());
  for (NodeId sender = 1; sender <= 8; ++sender) fabric.send(sender, 0, 500 * kPayload);
  // The bottleneck sends all 4,000 packets with not one nanosecond between them.
  EXPECT_EQ(longest(fabric.run()), 3999 * kPacketTime + kRoundTrip);
  EXPECT_GT(fabric.totals().pfc_frames, 0);
  EXPECT_EQ(fabric.totals().drops, 0);
  EXPECT_EQ(fabric.totals().delivered_bytes, 4000 * kPayload);
  EXPECT_LT(fabric.totals().peak_queue_bytes, 1 << 20);
}

TEST(Pfc, HeadroomHoldsWhenThePauseWaitsBehindData) {
  TestFabric fabric(star(9), small_buffer_and_no_window());
  for (NodeId sender = 1; sender <= 8; ++sender) {
    fabric.send(sender, 0, 300 * kPayload + 1000 * sender);
    fabric.send(sender % 8 + 1, sender, 100 * kPayload + 777 * sender);
  }
  EXPECT_THAT(fabric.run(), Each(Gt(0)));
  EXPECT_GT(fabric.totals().pfc_frames, 0);
  EXPECT_EQ(fabric.totals().drops, 0);
}

TEST(Pfc, WithoutItTheSameIncastDropsAndGoesBack) {
  NetworkSettings settings = small_buffer_and_no_window();
  settings.pfc = false;
  settings.transports[0].retransmit_timeout = 200us;
  TestFabric fabric(star(9), settings);
  for (NodeId sender = 1; sender <= 8; ++sender) fabric.send(sender, 0, 100 * kPayload);
  EXPECT_THAT(fabric.run(), Each(Gt(0)));
  EXPECT_EQ(fabric.totals().pfc_frames, 0);
  EXPECT_GT(fabric.totals().drops, 0);
  EXPECT_GE(fabric.totals().retransmitted_packets, fabric.totals().drops);
  EXPECT_EQ(fabric.totals().delivered_bytes, 800 * kPayload);
}

TEST(Ecn, MarksOnlyAboveKminAndSlowsTheSenders) {
  const auto incast = [](std::int64_t kmin) {
    TestFabric fabric(star(5), {.ecn_by_rate = {{100 * kGbps, {kmin, 2 * kmin, 0.2}}}});
    for (NodeId sender = 1; sender <= 4; ++sender) fabric.send(sender, 0, 200 * kPayload);
    const Nanos time = longest(fabric.run());
    return std::pair{fabric.totals().ecn_marks, time};
  };
  // Four windows of five packets can never queue 400 kB.
  const Nanos unhindered = 799 * kPacketTime + kRoundTrip;
  EXPECT_THAT(incast(400'000), testing::Pair(0, unhindered));
  EXPECT_THAT(incast(20'000), testing::Pair(Gt(0), Gt(unhindered)));
}

TEST(Loss, TimerRecoversWhatANackCannot) {
  Topology topology = star(2);
  topology.links[0].loss = 0.2;
  TestFabric without_timer(topology, {});
  without_timer.send(0, 1, 100 * kPayload);
  EXPECT_THAT(without_timer.run(), ElementsAre(-1));
  EXPECT_THAT(without_timer.network().oldest_open_flow().value().reason, HasSubstr("retransmit_timeout_ns"));

  TestFabric fabric(topology, with_transport({.retransmit_timeout = 20us}));
  fabric.send(0, 1, 100 * kPayload);
  EXPECT_THAT(fabric.run(), ElementsAre(Gt(99 * kPacketTime + kRoundTrip)));
  EXPECT_EQ(fabric.totals().delivered_bytes, 100 * kPayload);
}

TEST(Loss, SenderGivesUpOnALinkThatLosesEverything) {
  Topology topology = star(2);
  topology.links[1].loss = 1;
  TestFabric fabric(topology, with_transport({.retransmit_timeout = 20us}));
  fabric.send(0, 1, kPayload);
  EXPECT_THAT(fabric.run(), ElementsAre(-1));
  EXPECT_THAT(fabric.network().oldest_open_flow().value().reason, HasSubstr("gave up after 100 timeouts"));
}

TEST(LinkFailure, FlowMovesToTheOtherLeafOrSaysThatNoneIsLeft) {
  const Topology topology =
      build_topology({.dual_tor = true, .gpus = 2, .gpus_per_server = 1, .psws = 1}, "test");
  const Duration midway = 100us;
  for (const std::uint32_t link : {1, 2}) {
    TestFabric fabric(topology, {.failures = {{midway, link}}});
    fabric.send(0, 1, 1000 * kPayload);
    // Only a window's worth of packets is sent twice.
    EXPECT_THAT(fabric.run(), ElementsAre(AllOf(Ge(1000 * 181), Le(1100 * 181))));
    EXPECT_EQ(fabric.totals().delivered_bytes, 1000 * kPayload);
  }
  TestFabric fabric(topology, {.failures = {{midway, 1}, {midway, 2}}});
  fabric.send(0, 1, 1000 * kPayload);
  EXPECT_THAT(fabric.run(), ElementsAre(-1));
  EXPECT_THAT(fabric.network().oldest_open_flow().value().reason, HasSubstr("since a link failed"));
}

TEST(Link, LongCableBesideShortOnesDeliversOnTime) {
  Topology topology = star(3);
  topology.links[0].delay = 1ms;
  TestFabric fabric(topology, with_transport({.window_bytes = 0}));
  fabric.send(0, 1, 3000 * kPayload);
  EXPECT_THAT(fabric.run(), ElementsAre(2999 * kPacketTime + kRoundTrip + 2 * (1'000'000 - kDelay)));
}

// Each GPU of one leaf sends 400 packets to its twin on the other, and there is a spine for each.
struct TwoLeaves {
  static constexpr NodeId kSenders = 8;
  static constexpr std::int64_t kPackets = 400;
  static constexpr Nanos kIdeal = (kPackets - 1) * kPacketTime + 2 * kRoundTrip;

  static Topology topology() {
    Topology topology{.gpus = 2 * kSenders, .gpus_per_server = 1, .switches = 2 + kSenders};
    for (NodeId spine = 0; spine < kSenders; ++spine) {
      for (const NodeId leaf : {0U, 1U})
        topology.links.push_back({topology.gpus + leaf, topology.gpus + 2 + spine, 100 * kGbps, 500ns});
    }
    for (NodeId gpu = 0; gpu < topology.gpus; ++gpu)
      topology.links.push_back({gpu, topology.gpus + gpu / kSenders, 100 * kGbps, 500ns});
    return topology;
  }

  explicit TwoLeaves(const NetworkSettings& settings, const Topology& links = topology())
      : fabric(links, settings) {
    for (NodeId gpu = 0; gpu < kSenders; ++gpu) fabric.send(gpu, gpu + kSenders, kPackets * kPayload);
    times = fabric.run();
    EXPECT_THAT(times, Each(Ge(kIdeal)));
    EXPECT_EQ(fabric.totals().delivered_bytes, kSenders * kPackets * kPayload);
  }
  double slowdown() const { return static_cast<double>(longest(times)) / kIdeal; }

  TestFabric fabric;
  std::vector<Nanos> times;
};

TEST(Routing, EcmpCollidesAndSprayingAndAdaptingDoNot) {
  const std::vector<Transport> roomy{{.window_bytes = 40 * kPayload}};
  EXPECT_GT(TwoLeaves({.transports = roomy}).slowdown(), 1.9);
  const TwoLeaves sprayed({.routing = Routing::kSpray, .transports = roomy});
  const TwoLeaves adapted({.routing = Routing::kAdaptive, .transports = roomy});
  EXPECT_LT(sprayed.slowdown(), 1.2);
  EXPECT_LT(adapted.slowdown(), 1.02);
  EXPECT_EQ(sprayed.fabric.totals().retransmitted_packets + adapted.fabric.totals().retransmitted_packets, 0);
}

TEST(Routing, OnlyAdaptingAvoidsASlowUplink) {
  Topology topology = TwoLeaves::topology();
  topology.links[0].rate = 25 * kGbps;
  // An eighth of the packets on a quarter of a link's rate, or all of them on seven and a quarter links.
  EXPECT_NEAR(TwoLeaves({.routing = Routing::kSpray}, topology).slowdown(), 4, 0.5);
  EXPECT_NEAR(TwoLeaves({.routing = Routing::kAdaptive}, topology).slowdown(), 8 / 7.25, 0.1);
}

TEST(Routing, SprayedFlowsOutliveAFailedLinkAndALossyOne) {
  Topology topology = TwoLeaves::topology();
  topology.links[2].loss = 0.02;
  for (const Routing routing : {Routing::kSpray, Routing::kAdaptive}) {
    const TwoLeaves run(
        {.routing = routing, .transports = {{.retransmit_timeout = 30us}}, .failures = {{50us, 1}}},
        topology);
    EXPECT_GT(run.fabric.totals().drops, 0);
    EXPECT_LT(run.slowdown(), 2.5);
  }
}

TEST(QueuePairs, SpreadAMessageOverPathsAndEndWithTheLast) {
  const TwoLeaves one({});
  const TwoLeaves many({.queue_pairs = 32});
  EXPECT_LT(many.slowdown(), 0.8 * one.slowdown());
  EXPECT_EQ(many.fabric.network().traffic().flows, 32 * TwoLeaves::kSenders);
  EXPECT_EQ(many.fabric.network().traffic().data_packets, one.fabric.network().traffic().data_packets);
}

TEST(TrafficClasses, HigherOneGoesFirstAtTheNicAndAtTheSwitch) {
  for (const NodeId second_source : {0U, 1U}) {
    TestFabric fabric(star(3), {.transports = {{}, {.traffic_class = 3, .ack_class = 3, .window_bytes = 0}}});
    fabric.send(0, 2, 100 * kPayload);
    fabric.send(second_source, 2, 100 * kPayload, 1);
    // The first packet of the lower class is on its way already.
    EXPECT_THAT(fabric.run(),
                ElementsAre(Ge(199 * kPacketTime + kRoundTrip), 100 * kPacketTime + kRoundTrip));
  }
}

// GPU 1 takes part in an incast, and also sends to an idle GPU.
TEST(TrafficClasses, PauseHoldsBackOnlyItsOwnClass) {
  const auto bystander_time = [](std::uint8_t incast_class) {
    NetworkSettings settings = small_buffer_and_no_window();
    settings.transports.push_back({.traffic_class = incast_class, .window_bytes = 0});
    TestFabric fabric(star(10), settings);
    for (NodeId sender = 1; sender <= 8; ++sender) fabric.send(sender, 0, 500 * kPayload, 1);
    fabric.send(1, 9, 300 * kPayload);
    const Nanos time = fabric.run().back();
    EXPECT_EQ(fabric.totals().drops, 0);
    return time;
  };
  // Sharing a class, it moves at the incast's pace of one packet in eight. Otherwise it has the other seven.
  EXPECT_GT(bystander_time(0), 7 * 300 * kPacketTime);
  EXPECT_LT(bystander_time(1), 370 * kPacketTime);
}

TEST(Shortcuts, SteadyFlowCostsTheSameHoweverLong) {
  TestFabric fabric(star(2), {});
  fabric.send(0, 1, 100'000'000 * kPayload);
  EXPECT_THAT(fabric.run(), ElementsAre(99'999'999 * kPacketTime + kRoundTrip));
  EXPECT_EQ(fabric.totals().delivered_bytes, 100'000'000 * kPayload);
  EXPECT_LT(fabric.network().work_done(), 2000U);
}

TEST(Shortcuts, LossyLinkCostsByItsLossesAndNotByItsPackets) {
  const auto run = [](std::int64_t packets, double loss, bool shortcuts) {
    Topology topology = star(2);
    topology.links[0].loss = loss;
    TestFabric fabric(topology, with_transport({.retransmit_timeout = 1ms}), {.shortcuts = shortcuts});
    fabric.send(0, 1, packets * kPayload);
    const Nanos time = fabric.run()[0];
    return std::tuple(time, fabric.totals(), fabric.network().work_done());
  };
  const auto [time, totals, work] = run(100'000'000, 1e-7, true);
  EXPECT_THAT(totals.drops, AllOf(Ge(8), Le(40)));  // 20 are expected, of data and ACKs
  EXPECT_LT(work, 100'000U);
  const auto [plain_time, plain_totals, plain_work] = run(50'000, 1e-4, false);
  EXPECT_THAT(run(50'000, 1e-4, true),
              testing::FieldsAre(plain_time, plain_totals, testing::Lt(plain_work / 10)));
}

TEST(Shortcuts, IdenticalServersAreSimulatedOnce) {
  const auto work_for = [](std::uint32_t servers) {
    TestFabric fabric(build_topology({.gpus = 8 * servers, .psws = 1}, "test"), {});
    for (NodeId gpu = 0; gpu < 8 * servers; ++gpu) fabric.send(gpu, gpu ^ 1, 30 * kPayload);
    const std::vector<Nanos> times = fabric.run();
    EXPECT_THAT(times, Each(times[0]));
    EXPECT_EQ(fabric.totals().delivered_bytes, 8 * servers * 30 * kPayload);
    return fabric.network().work_done();
  };
  EXPECT_EQ(work_for(16), work_for(2));
}

}  // namespace
}  // namespace cnuas::predict
