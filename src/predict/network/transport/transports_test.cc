// Each transport against what can be worked out by hand, and then each one's own rules.
#include <gmock/gmock.h>

#include <cmath>

#include "predict/network/test_fabric.h"
#include "predict/network/transport/choice.h"
#include "predict/network/transport/hpcc.h"
#include "predict/network/transport/nscc.h"

namespace cnuas::predict {
namespace {

using testing::AllOf;
using testing::Each;
using testing::Gt;
using testing::HasSubstr;
using testing::Lt;
using enum TransportKind;

constexpr std::int64_t kPayload = 4000;
constexpr BitRate kRate = 100 * kGbps;

// DCQCN's timers are quick, so that it settles within the few milliseconds of a test.
NetworkSettings plain_settings() {
  const DcqcnSettings dcqcn{.additive_increase = BitRate::mbps(200),
                            .hyper_increase = BitRate::mbps(500),
                            .increase_interval = 55us};
  return {.ecn_by_rate = {{kRate, {30'000, 200'000, 0.05}}},
          .transports = {{.payload_bytes = kPayload, .dcqcn = dcqcn}}};
}

// GPUs 0 to 3 on one leaf and 4 to 7 on another. Links 0 and 1 go by one spine, and 2 and 3 by the other.
Topology two_spines() {
  Topology topology{.gpus = 8, .gpus_per_server = 1, .switches = 4};
  for (const NodeId spine : {10U, 11U}) {
    for (const NodeId leaf : {8U, 9U}) topology.links.push_back({leaf, spine, kRate, 500ns});
  }
  for (NodeId gpu = 0; gpu < 8; ++gpu) topology.links.push_back({gpu, 8 + gpu / 4, kRate, 500ns});
  return topology;
}

struct Trial {
  struct Transfer {
    NodeId from;
    NodeId to;
    std::int64_t packets;
  };

  Trial(TransportKind kind, const Topology& topology, const std::vector<Transfer>& transfers,
        NetworkSettings settings = plain_settings(), const NsccChoice& nscc = {}) {
    use_transport(kind, topology, settings, nscc);
    packet_time = time_to_send(settings.transports[0].packet_bytes(), kRate);
    TestFabric fabric(topology, settings);
    for (const Transfer& transfer : transfers)
      fabric.send(transfer.from, transfer.to, transfer.packets * kPayload);
    times = fabric.run();
    totals = fabric.totals();
    if (const auto flow = fabric.network().oldest_open_flow()) stuck = flow->reason;
  }

  // In the times that a link needs for this many packets.
  double last(std::int64_t packets) const { return in_units_of(std::ranges::max(times), packets); }
  double first(std::int64_t packets) const { return in_units_of(std::ranges::min(times), packets); }
  double in_units_of(Nanos time, std::int64_t packets) const {
    return static_cast<double>(time) / static_cast<double>(packets * packet_time);
  }

  Nanos packet_time = 0;
  std::vector<Nanos> times;
  PortCounters totals;
  std::string stuck;
};

std::vector<Trial::Transfer> incast(NodeId senders, std::int64_t packets) {
  std::vector<Trial::Transfer> transfers;
  for (NodeId sender = 1; sender <= senders; ++sender) transfers.push_back({sender, 0, packets});
  return transfers;
}

class EachTransport : public testing::TestWithParam<TransportKind> {};
INSTANTIATE_TEST_SUITE_P(, EachTransport, testing::Values(kDcqcn, kDcqcnSelectiveRepeat, kHpcc, kNscc));

TEST_P(EachTransport, FillsALinkThatItHasToItself) {
  const Trial trial(GetParam(), star(2), {{0, 1, 3000}});
  // HPCC leaves 5% free on purpose.
  EXPECT_NEAR(trial.last(3000), GetParam() == kHpcc ? 1 / 0.95 : 1, 0.01);
  EXPECT_EQ(trial.totals.retransmitted_packets + trial.totals.ecn_marks, 0);
}

// With equal shares all four end together, after four times their own time. One after another, the first
// would end after a quarter of that.
TEST_P(EachTransport, SharesABottleneckFairly) {
  Topology topology = star(5);
  // On shorter links each share is a window of two packets, which is too coarse to be divided evenly.
  for (Link& link : topology.links) link.delay = 2us;
  NetworkSettings settings = plain_settings();
  // Only this evens out HPCC's shares. Four flows' increases still fit in the spare 5%.
  settings.transports[0].hpcc.additive_increase = BitRate::mbps(400);
  const Trial trial(GetParam(), topology, incast(4, 8000), settings);
  EXPECT_GT(trial.first(4 * 8000), 0.8);
  EXPECT_THAT(trial.last(4 * 8000), AllOf(Gt(1), Lt(1.15)));
}

TEST_P(EachTransport, TakesUpTheShareThatAnotherFlowLeaves) {
  const Trial trial(GetParam(), star(3), {{1, 0, 1000}, {2, 0, 15'000}});
  EXPECT_THAT(trial.last(16'000), AllOf(Gt(1), Lt(1.15)));  // at half of the rate to the end, nearly 2
}

TEST_P(EachTransport, GetsThroughAnIncastWithNothingDroppedAndTheLinkKeptBusy) {
  const Trial trial(GetParam(), star(33), incast(32, 500));
  EXPECT_THAT(trial.times, Each(Gt(0)));
  EXPECT_THAT(trial.last(32 * 500), AllOf(Gt(1), Lt(1.25)));
  EXPECT_EQ(trial.totals.drops, 0);
  EXPECT_EQ(trial.totals.delivered_bytes, 32 * 500 * kPayload);
  EXPECT_EQ(trial.totals.retransmitted_packets, trial.totals.trimmed_packets);
}

// After the failure all four flows share one spine, which by then has carried at most 1% of the packets.
TEST_P(EachTransport, MovesToTheOtherSpineWhenALinkFails) {
  for (const std::uint32_t link : {0U, 3U}) {
    NetworkSettings settings = plain_settings();
    settings.failures = {{50us, link}};
    const Trial trial(GetParam(), two_spines(), {{0, 4, 4000}, {1, 5, 4000}, {2, 6, 4000}, {3, 7, 4000}},
                      settings);
    EXPECT_THAT(trial.times, Each(Gt(0)));
    EXPECT_THAT(trial.last(4 * 4000), AllOf(Gt(0.99), Lt(1.2)));
    EXPECT_GT(trial.totals.retransmitted_packets, 0);
    EXPECT_EQ(trial.totals.delivered_bytes, 4 * 4000 * kPayload);
  }
}

TEST_P(EachTransport, WaitsOutALinkThatComesBackAndNamesOneThatDoesNot) {
  NetworkSettings settings = plain_settings();
  settings.transports[0].retransmit_timeout = 50us;
  settings.failures = {{100us, 1, LinkFailure::Kind::kGoesAway}};
  EXPECT_THAT(Trial(GetParam(), star(2), {{0, 1, 1000}}, settings).stuck,
              AllOf(HasSubstr("gave up"), HasSubstr("failed at 100")));

  settings.failures.push_back({500us, 1, LinkFailure::Kind::kComesBack});
  const Trial trial(GetParam(), star(2), {{0, 1, 1000}}, settings);
  const Nanos without_sending = trial.times[0] - 1000 * trial.packet_time;
  EXPECT_THAT(without_sending, AllOf(Gt(400'000), Lt(500'000)));
  EXPECT_EQ(trial.totals.delivered_bytes, 1000 * kPayload);
}

TEST(SelectiveRepeat, SendsAgainOnlyWhatWasLostWhereGoBackNSendsAWindow) {
  Topology topology = star(2);
  topology.links[1].loss = 0.01;
  NetworkSettings settings = plain_settings();
  settings.transports[0].retransmit_timeout = 100us;
  settings.transports[0].window_bytes = 40 * kPayload;
  const Trial selective(kDcqcnSelectiveRepeat, topology, {{0, 1, 10'000}}, settings);
  const Trial go_back(kDcqcn, topology, {{0, 1, 10'000}}, settings);
  // Half of the drops are ACKs, and the next ACK makes up for most of those.
  EXPECT_THAT(selective.totals.retransmitted_packets, AllOf(Gt(75), Lt(selective.totals.drops * 2 / 3)));
  EXPECT_LT(selective.last(10'000), 1.02);
  EXPECT_GT(go_back.totals.retransmitted_packets, 7 * selective.totals.retransmitted_packets);
  EXPECT_EQ(selective.totals.delivered_bytes, 10'000 * kPayload);
}

TEST(SelectiveRepeat, TakesNoGapForALossAmongSprayedPackets) {
  Topology topology = two_spines();
  topology.links[0].delay = 3us;
  NetworkSettings settings = plain_settings();
  settings.routing = Routing::kSpray;
  for (const TransportKind kind : {kDcqcnSelectiveRepeat, kNscc}) {
    const Trial trial(kind, topology, {{0, 4, 2000}}, settings);
    EXPECT_GT(trial.times[0], 0);
    EXPECT_EQ(trial.totals.retransmitted_packets, 0);
  }
}

TEST(Hpcc, HoldsTheBusiestLinkOfThePathAtItsTarget) {
  Topology topology = two_spines();
  topology.links[1].rate = topology.links[3].rate = 25 * kGbps;
  NetworkSettings settings = plain_settings();
  settings.transports[0].hpcc = {.target_load = Fraction(0.8), .additive_increase = {}};
  EXPECT_NEAR(Trial(kHpcc, topology, {{0, 4, 5000}}, settings).last(5000), 4 / 0.8, 0.1);
}

TEST(Hpcc, DividesItsRateByTheLoadOnceForEachRoundTrip) {
  const Transport transport{.hpcc = {.target_load = Fraction::one(), .additive_increase = {}},
                            .base_round_trip = 8us};
  // In 8 us the port sent at its full rate, and both reports saw a queue of a window or more.
  Hpcc::Measurement doubled;
  doubled.add({0, 0, 100'000, kRate}, {8000, 100'000, 250'000, kRate}, kRate, 100'000);
  EXPECT_EQ(doubled.load, 2 * Hpcc::kFullLoad);

  Hpcc hpcc(kRate);
  hpcc.on_answer({}, 1, 25, kRate, transport);
  for (const std::uint32_t acked : {2, 3, 26}) {
    hpcc.on_answer(doubled, acked, 40, kRate, transport);
    EXPECT_EQ(hpcc.rate(), kRate / 2);
  }
  hpcc.on_answer(doubled, 27, 41, kRate, transport);
  EXPECT_EQ(hpcc.rate(), kRate / 4);
}

TEST(Nscc, TrimsAtOneBdpAndSendsEachTrimmedPacketOnceMore) {
  const Trial trial(kNscc, star(33), incast(32, 100));
  constexpr std::int64_t kBdp = (4 * 500 + 2 * 320) * 100 / 8;
  EXPECT_THAT(trial.totals.peak_queue_bytes, AllOf(Gt(kBdp - kPayload), Lt(kBdp * 5 / 4)));
  EXPECT_GT(trial.totals.trimmed_packets, 100);
  EXPECT_EQ(trial.totals.retransmitted_packets, trial.totals.trimmed_packets);
  EXPECT_EQ(trial.totals.pfc_frames, 0);
}

// One header from each flow in each round trip is more than the link can carry.
TEST(Nscc, HeadersDoNotCrowdOutDataInAVeryWideIncast) {
  std::vector<Trial::Transfer> transfers;
  for (NodeId flow = 0; flow < 1500; ++flow) transfers.push_back({1 + flow % 150, 0, 2});
  const Trial trial(kNscc, star(151), transfers);
  EXPECT_EQ(trial.stuck, "");
  EXPECT_GT(trial.totals.drops, 0);
  EXPECT_LT(trial.last(3000), 2.2);  // data has at least half of the link
}

TEST(Nscc, ShrinksOnlyWhenMarksAndDelayAgree) {
  const Transport transport{.payload_bytes = kPayload, .base_round_trip = 12us, .nscc_target_delay = 9us};
  const auto window_after = [&](bool marked, Nanos delay) {
    Nscc nscc(kRate, transport);
    EXPECT_EQ(nscc.window_bytes(), 225'000);
    nscc.on_lost(125'000, transport);
    for (Nanos now = 0; now < 100'000; now += 400)
      nscc.on_ack(kPayload, marked, 12'000 + delay, 0, now, transport);
    return nscc.window_bytes();
  };
  // A window's worth of ACKs adds 4 packets times the margin of 5 us over 12, and these bring 1 MB.
  const double in_proportion = std::sqrt(1e5 * 1e5 + 2 * (4 * kPayload * 5 / 12.0) * 1e6);
  EXPECT_NEAR(static_cast<double>(window_after(false, 4000)), in_proportion + 9 * 600, 1500);
  EXPECT_GT(window_after(false, 20'000), 200'000);
  EXPECT_EQ(window_after(true, 4000), 100'000 + 9 * 600);  // 0.15 of a packet each round trip
  EXPECT_LT(window_after(true, 20'000), 20'000);
}

TEST(Choice, RefusesWhatCannotWork) {
  const auto refusal = [](TransportKind kind, NetworkSettings settings) -> std::string {
    try {
      use_transport(kind, star(2), settings);
    } catch (const InputError& error) {
      return error.what();
    }
    return "";
  };
  EXPECT_THAT(refusal(kHpcc, {.routing = Routing::kSpray}), HasSubstr("must keep to one path"));
  EXPECT_THAT(refusal(kHpcc, {.transports = {{.window_bytes = 0}}}), HasSubstr("HAS_WIN=1"));
  EXPECT_THAT(refusal(kNscc, {.transports = {{.ack_every_packets = 2}}}), HasSubstr("every packet"));
}

}  // namespace
}  // namespace cnuas::predict
