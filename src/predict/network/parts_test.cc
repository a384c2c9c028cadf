// The engine's parts, each by itself.
#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "predict/network/fabric_design.h"
#include "predict/network/port.h"
#include "predict/network/router.h"
#include "predict/network/transport/dcqcn.h"
#include "predict/network/transport/sequence_set.h"

namespace cnuas::predict {
namespace {

using testing::ElementsAre;

TEST(Pace, EqualsDivisionForAnyRate) {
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

TEST(Dcqcn, AlphaDecaysOverALongQuietTimeAsItDoesStepByStep) {
  const DcqcnSettings settings{.increase_interval = 1s};
  Dcqcn dcqcn(100 * kGbps, 100 * kGbps);
  dcqcn.on_congestion(0, settings);
  dcqcn.catch_up(499'000, settings);
  const auto before = static_cast<double>(dcqcn.rate().bits_per_second());
  dcqcn.on_congestion(499'500, settings);
  dcqcn.catch_up(500'001, settings);
  const double alpha = std::pow(255.0 / 256, 500) + 1.0 / 256;
  EXPECT_NEAR(static_cast<double>(dcqcn.rate().bits_per_second()), before * (1 - alpha / 2), 2);
}

TEST(Chance, GapsBetweenLossesAreThoseOfIndependentDraws) {
  constexpr int kDraws = 20'000;
  for (const double loss : {0.5, 0.01, 1e-9}) {
    double sum = 0;
    int none = 0;
    for (int i = 0; i < kDraws; ++i) {
      const std::int64_t gap = packets_before_loss(Fraction(loss), draw(7, i));
      sum += static_cast<double>(gap);
      none += gap == 0 ? 1 : 0;
    }
    // Four standard errors.
    EXPECT_NEAR(sum / kDraws * loss / (1 - loss), 1, 0.04) << loss;
    EXPECT_NEAR(none, kDraws * loss, 4 * std::sqrt(kDraws * loss)) << loss;
  }
  EXPECT_EQ(packets_before_loss(Fraction(1.0), 0), 0);
}

TEST(MarkingRule, RisesInAStraightLineToPmaxAndThenMarksAll) {
  const MarkingRule rule{1000, 5000, Fraction(0.2)};
  for (const auto& [behind, share] : {std::pair{2000, 0.05}, {5000, 0.2}, {5001, 1.0}}) {
    int marks = 0;
    for (int i = 0; i < 20'000; ++i) marks += rule.marks(behind, draw(3, i)) ? 1 : 0;
    EXPECT_NEAR(marks / 20'000.0, share, 0.012) << behind;
  }
}

// Some packets come from far links, and many in one nanosecond. `sequence` counts those that were sent.
TEST(Mailbox, GivesPacketsByMomentAndThenInTheOrderSent) {
  RandomStream random(2);
  Mailbox mailbox(3);
  TimeSort sorter;
  Batch<Packet> room;
  std::set<std::pair<std::uint64_t, std::uint32_t>> expected;
  std::uint32_t sent = 0;
  for (Nanos now = 0; now < 20'000;) {
    for (std::uint64_t left = random.below(random.chance(0.1) ? 400 : 20); left > 0; --left) {
      const auto hop = static_cast<Hop>(random.below(6));
      const Nanos time = now + static_cast<Nanos>(random.below(hop == 0 ? 5000 : hop == 1 ? 2 : 150));
      const Moment when(time, random.chance(0.5) ? Moment::kData : Moment::kControl, hop);
      mailbox.inbox(hop).push(time) = Packet{.when = when, .sequence = sent};
      expected.emplace(when.word(), sent++);
    }
    now += 1 + static_cast<Nanos>(random.below(200));
    for (const Packet& packet : mailbox.take(now, 100, random.chance(0.3), sorter, room)) {
      ASSERT_EQ(std::pair(packet.when.word(), packet.sequence), *expected.begin());
      expected.erase(expected.begin());
    }
    const Nanos next =
        expected.empty() ? kNoTime : static_cast<Nanos>(expected.begin()->first >> Moment::kTimeShift);
    ASSERT_GE(next, now);
    ASSERT_EQ(mailbox.earliest(), next);
  }
}

TEST(SequenceSet, AgreesWithASetWhileItGrowsAndItsBaseRises) {
  RandomStream random(4);
  SequenceSet bits;
  std::set<std::uint32_t> expected;
  for (std::uint32_t base = 0; base < 5000; ++base) {
    const auto sequence = static_cast<std::uint32_t>(base + random.below(1 + base / 4));
    ASSERT_EQ(bits.contains(base, sequence), !expected.insert(sequence).second);
    bits.insert(base, sequence);
    ASSERT_EQ(bits.contains(base, base), expected.erase(base) == 1);
    bits.erase(base);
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
