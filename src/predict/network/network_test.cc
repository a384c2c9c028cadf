#include <gmock/gmock.h>

#include <set>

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

TEST(Link, PaceEqualsDivisionForAnyRate) {
  RandomStream random(1);
  for (int trial = 0; trial < 100'000; ++trial) {
    const auto odd_rate =
        kMinRate +
        BitRate::bps(static_cast<std::int64_t>(random.below(kMaxRate.bits_per_second() >> random.below(20))));
    const BitRate rate = trial % 2 == 0 ? std::min(odd_rate, kMaxRate) : (1 + trial % 3200) * kGbps;
    const auto bytes = static_cast<std::uint16_t>(random.next());
    ASSERT_EQ(Pace(rate).time_for(bytes), time_to_send(bytes, rate))
        << bytes << " bytes at " << rate.bits_per_second();
  }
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

TEST(Dcqcn, OneMarkHalvesTheRateAndTheTimerBringsItBack) {
  const DcqcnSettings settings;
  Dcqcn dcqcn(100 * kGbps, 100 * kGbps);
  dcqcn.on_congestion(1000, settings);
  dcqcn.catch_up(5000, settings);
  EXPECT_EQ(dcqcn.rate(), 100 * kGbps);
  dcqcn.catch_up(5001, settings);
  const double alpha = 255.0 / 256 * 255 / 256 * 255 / 256 * 255 / 256;
  const auto lowered = BitRate::bps(static_cast<std::int64_t>(100e9 * (1 - alpha / 2)));
  EXPECT_EQ(dcqcn.rate(), lowered);
  EXPECT_EQ(dcqcn.next_change(), 905'001);
  dcqcn.catch_up(905'001, settings);
  EXPECT_EQ(dcqcn.rate(), lowered / 2 + 50 * kGbps);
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

TEST(Shortcuts, SteadyFlowCostsTheSameHoweverLong) {
  TestFabric fabric(star(2), {});
  fabric.send(0, 1, 100'000'000 * kPayload);
  EXPECT_THAT(fabric.run(), ElementsAre(99'999'999 * kPacketTime + kRoundTrip));
  EXPECT_EQ(fabric.totals().delivered_bytes, 100'000'000 * kPayload);
  EXPECT_LT(fabric.network().work_done(), 2000U);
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

TEST(Calendar, GivesEventsInOrderWhetherNearOrFar) {
  RandomStream random(2);
  Calendar calendar(200, 100);
  std::set<std::pair<Nanos, std::uint32_t>> expected;
  const auto add = [&] {
    const Nanos time = calendar.now() + 1 + static_cast<Nanos>(random.below(random.chance(0.1) ? 5000 : 100));
    const auto key = static_cast<std::uint32_t>(random.below(200));
    expected.emplace(time, key);
    calendar.add(time, key);
  };
  for (int round = 0; round < 2000; ++round) {
    add();
    ASSERT_EQ(calendar.next_event(), expected.begin()->first);
    calendar.run(calendar.now() + static_cast<Nanos>(random.below(300)), [&](std::uint32_t key) {
      ASSERT_EQ(std::pair(calendar.now(), key), *expected.begin());
      expected.erase(expected.begin());
      if (random.chance(0.9)) add();
    });
    ASSERT_TRUE(expected.empty() || expected.begin()->first >= calendar.now());
  }
}

// The values are the worked examples of SimAI's behaviour on its 128-GPU fabric.
TEST(Router, HashesAndSizesTheWindowAsSimAiDoes) {
  const Topology topology =
      build_topology({.gpus = 128, .nic_rate = 100 * kGbps, .nvlink_rate = 2400 * kGbps}, "test");
  Router router(topology);
  const auto nodes_on = [&](const FlowKey& key) {
    std::vector<NodeId> nodes;
    for (const PortId port : router.path(key).ports) nodes.push_back(topology.node_of(far_end(port)));
    return nodes;
  };
  const FlowKey key{0, 9, 10'000, kDataPort};
  EXPECT_EQ(ecmp_hash(key, 144), 0x9E46'9492);
  EXPECT_THAT(nodes_on(key), ElementsAre(144, 197, 145, 9));
  EXPECT_THAT(nodes_on(key.reversed()), ElementsAre(145, 177, 144, 0));
  EXPECT_THAT(nodes_on({0, 9, 10'001, kDataPort}), ElementsAre(144, 164, 145, 9));
  EXPECT_THAT(nodes_on({0, 7}), ElementsAre(128, 7));
  EXPECT_THAT(nodes_on({0, 8}), ElementsAre(144, 8));
  EXPECT_EQ(router.largest_bdp(9000), 72'500);
  EXPECT_EQ(Router(build_topology({.gpus = 1024}, "test")).largest_bdp(9000), 236'000);
}

}  // namespace
}  // namespace cnuas::predict
