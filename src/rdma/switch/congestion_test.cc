// Whole adapters against shaped ports, in virtual time, where shares can be measured exactly.
#include "rdma/wire/congestion.h"

#include <gmock/gmock.h>

#include <numeric>

#include "rdma/nic/test_bench.h"
#include "rdma/switch/port_queues.h"

namespace cnuas::rdma {
namespace {

using namespace test;
using testing::DoubleNear;
using testing::Each;

constexpr BitRate kGigabit = BitRate::gbps(1);
constexpr std::uint32_t kMessage = 1 << 16;
constexpr std::uint8_t kPriority3 = 26 << 2;
constexpr std::uint8_t kPriority4 = 34 << 2;

// A queue pair that always has WRITEs to send.
struct Flow final : SendQueue, CompletionSink {
  bool fetch(SendRequest& request) override {
    request = write;
    return true;
  }
  void release(std::uint32_t) override {}
  void clear() override {}
  bool push(const ibv_wc& completion) override {
    delivered += completion.status == IBV_WC_SUCCESS ? kMessage : 0;
    return completion.status == IBV_WC_SUCCESS;
  }
  std::uint32_t waiting() const override { return 0; }

  SendRequest write;
  double delivered = 0;
};

//   nodes 0 to 6 --- switch --- node 7, or with a `far` switch:  ... switch === far --- node 7
struct Incast {
  Incast(const Dcb& everywhere, std::map<std::size_t, Dcb> special = {},
         std::optional<SwitchConfig> far_config = {})
      : top(scheduler, {.dcb = everywhere, .port_dcb = std::move(special)}) {
    if (far_config) far.emplace(scheduler, *far_config).port(8).plug_into(top.port(8));
    for (std::uint8_t index = 0; index < 8; ++index) {
      Node& node = nodes.emplace_back(scheduler, index + 1, Options{});
      (index == 7 && far ? *far : top).attach_adapter(index, node.nic.port().cable(), LinkLayer::kEthernet);
    }
    // So that the switches know where the receiver is, and flood nothing.
    const Subscription asking =
        nodes[7].nic.port().neighbours().resolve(nodes[0].nic.port().gids()[1], [](auto&) {});
    scheduler.run_for(1ms);
  }

  void add_flow(std::size_t from, std::uint8_t traffic_class) {
    Flow& flow = flows.emplace_back();
    Node& sender = nodes[from];
    Node& receiver = nodes[7];
    flow.write = {.opcode = IBV_WR_RDMA_WRITE,
                  .flags = IBV_SEND_SIGNALED,
                  .buffers = {{0, kMessage, sender.key}},
                  .rkey = receiver.key};
    const auto ignore = [](ibv_event_type) {};
    const std::uint32_t cq = sender.nic.create_cq({&flow, [] {}, ignore});
    sender.qp =
        sender.nic.create_qp({IBV_QPT_RC, sender.pd, cq, cq, false, &flow, &sender.receives, 0, ignore});
    receiver.qp = receiver.nic.create_qp({IBV_QPT_RC, receiver.pd, receiver.send_cq, receiver.send_cq, false,
                                          &receiver.sends, &receiver.receives, 0, ignore});
    const Options options{.mtu = IBV_MTU_4096, .traffic_class = traffic_class};
    receiver.connect_to(sender, options);
    sender.connect_to(receiver, options);
  }

  void add_seven_flows() {
    for (std::size_t from = 0; from < 7; ++from) add_flow(from, kPriority3);
  }

  // Each flow's payload, in Mb/s.
  std::vector<double> measure(Duration span) {
    for (Flow& flow : flows) flow.delivered = 0;
    scheduler.run_for(span);
    std::vector<double> rates;
    for (const Flow& flow : flows) rates.push_back(flow.delivered * 8e3 / static_cast<double>(span.count()));
    return rates;
  }

  std::uint64_t total(NicCounter counter) const {
    return std::accumulate(nodes.begin(), nodes.end(), std::uint64_t{0},
                           [&](std::uint64_t sum, const Node& node) { return sum + node.counter(counter); });
  }

  Scheduler scheduler;
  std::deque<Flow> flows;
  Switch top;
  std::optional<Switch> far;
  std::deque<Node> nodes;
};

// Of 4,096 bytes a packet, with 82 round it.
constexpr double kPayloadOfAGigabit = 1000.0 * 4096 / 4178;

double sum(const std::vector<double>& rates) { return std::accumulate(rates.begin(), rates.end(), 0.0); }

TEST(Congestion, APortCarriesItsRateWhetherOrNotTheSenderKnowsIt) {
  for (const std::size_t shaped : {0, 7}) {
    Incast lab({}, {{shaped, {.rate = kGigabit, .queue = ByteSize::kib(2048)}}});
    lab.add_flow(0, 0);
    lab.scheduler.run_for(10ms);
    EXPECT_NEAR(lab.measure(200ms)[0], kPayloadOfAGigabit, 5);
  }
}

TEST(Congestion, AnIncastOverflowsABoundedQueue) {
  Incast lab({.rate = kGigabit, .queue = ByteSize::kib(256)});
  lab.add_seven_flows();
  lab.scheduler.run_for(50ms);
  EXPECT_GT(lab.top.counters(7)[SwitchCounter::kDropQueueFull], 100);
  EXPECT_NEAR(static_cast<double>(lab.top.queues().report(7, 3).peak_bytes), 254 << 10, 2 << 10);
  EXPECT_GT(lab.total(NicCounter::kRetransmittedPackets), 0);
}

TEST(Congestion, WithPfcAnIncastLosesNothing) {
  Incast lab({.rate = kGigabit, .queue = ByteSize::kib(256), .pfc = only(3)});
  lab.add_seven_flows();
  lab.scheduler.run_for(50ms);
  EXPECT_NEAR(sum(lab.measure(300ms)), kPayloadOfAGigabit, 15);
  EXPECT_EQ(lab.top.counters(7).drops(), 0);
  EXPECT_EQ(lab.total(NicCounter::kRetransmittedPackets), 0);
  EXPECT_GT(lab.total(NicCounter::kPausesReceived), 0);
}

TEST(Congestion, PausesSpreadAcrossSwitchesAndOutlastALateDaemon) {
  const Dcb lossless{.pfc = only(3), .pause = ByteSize::kib(64)};
  Incast lab(lossless, {},
             SwitchConfig{.dcb = lossless, .port_dcb = {{7, {.rate = kGigabit, .pfc = only(3)}}}});
  lab.add_seven_flows();
  lab.scheduler.run_for(50ms);
  const std::uint64_t sent = lab.top.counters(8)[SwitchCounter::kTxBytes];
  lab.far->queues().configure(7, {.rate = BitRate::mbps(1), .pfc = only(3)});
  for (int wake = 0; wake < 8; ++wake) lab.scheduler.run(lab.scheduler.now() + 40ms, 1000);
  EXPECT_LT(lab.top.counters(8)[SwitchCounter::kTxBytes] - sent, 300'000);
  EXPECT_EQ(lab.far->counters(7).drops() + lab.top.counters(8).drops(), 0);
  EXPECT_TRUE(lab.top.queues().report(8, 3).paused);
  EXPECT_GT(lab.total(NicCounter::kPausesReceived), 0);
}

TEST(Congestion, APauseHoldsOnlyItsPriorityAndEndsByItself) {
  Incast lab({.rate = kGigabit, .pfc = only(3) | only(4)});
  lab.add_flow(0, kPriority4);
  lab.add_flow(0, kPriority3);
  lab.top.port(0).send(emit_pause(kBroadcastMac, {.priorities = only(4), .quanta = {0, 0, 0, 0, 40000}}));
  lab.scheduler.run_for(1ms);
  const std::vector<double> during = lab.measure(19ms);  // of 20.48 ms
  EXPECT_EQ(during[0], 0);
  EXPECT_GT(during[1], 900);
  lab.scheduler.run_for(1ms);
  EXPECT_THAT(lab.measure(40ms), Each(DoubleNear(kPayloadOfAGigabit / 2, 30)));
}

TEST(Congestion, DcqcnSettlesTheQueueAndSharesEvenly) {
  Incast lab({.rate = kGigabit, .pfc = only(3), .ecn = only(3), .dcqcn = true});
  // One after another, so that they start from very different rates.
  for (std::size_t from = 0; from < 7; ++from) {
    lab.add_flow(from, kPriority3);
    lab.scheduler.run_for(50ms);
  }
  lab.scheduler.run_for(1s);
  const std::uint64_t pauses = lab.total(NicCounter::kPausesReceived);
  lab.top.queues().configure(7, Dcb(lab.top.queues().settings(7)));  // forgets the peak
  const std::vector<double> rates = lab.measure(2s);
  EXPECT_THAT(rates, Each(DoubleNear(sum(rates) / 7, 0.15 * sum(rates) / 7)));
  EXPECT_GT(sum(rates), 0.95 * kPayloadOfAGigabit);
  EXPECT_LT(lab.top.queues().report(7, 3).peak_bytes, 600 << 10);  // just over ecn_max
  EXPECT_EQ(lab.total(NicCounter::kPausesReceived), pauses);
  EXPECT_EQ(lab.total(NicCounter::kRetransmittedPackets) + lab.total(NicCounter::kDropBadIcrc), 0);
}

TEST(Congestion, EtsSharesASwitchPortAndAnAdaptersPortAlike) {
  for (const std::size_t second_sender : {1, 0}) {
    Incast lab({.rate = kGigabit, .pfc = only(3) | only(4), .ets = {0, 0, 0, 70, 30}});
    lab.add_flow(second_sender, kPriority4);
    lab.scheduler.run_for(10ms);
    EXPECT_NEAR(lab.measure(100ms)[0], kPayloadOfAGigabit, 10);  // an unused share goes to the other
    lab.add_flow(0, kPriority3);
    lab.scheduler.run_for(10ms);
    const std::vector<double> rates = lab.measure(200ms);
    EXPECT_NEAR(100 * rates[1] / sum(rates), 70, 1);
  }
}

TEST(Congestion, TurningItOffReleasesAllThatWaits) {
  Incast lab({.rate = kGigabit, .pfc = only(3)});
  lab.add_seven_flows();
  lab.scheduler.run_for(20ms);
  for (std::size_t port = 0; port < 8; ++port) lab.top.queues().configure(port, {});
  // Without a rate, virtual time stands still.
  lab.scheduler.run(lab.scheduler.now(), 2000);
  EXPECT_FALSE(lab.top.queues().in_use(7));
  for (const Flow& flow : lab.flows) EXPECT_GT(flow.delivered, 1 << 20);
}

TEST(Congestion, OnlyEcnCapablePacketsAreMarkedAndTheirChecksumsHold) {
  for (const Gid& gid : {Gid::from_ipv4(0x0A2A'0001), Gid::from_parts(kLinkLocalPrefix, 1)}) {
    for (unsigned traffic_class = 0; traffic_class < 256; ++traffic_class) {
      Packet packet{.route = {.grh = Grh{gid, gid, 0, static_cast<std::uint8_t>(traffic_class)}},
                    .bth = {.opcode = {4}}};
      Frame frame = emit(packet);
      const bool capable = traffic_class % 4 != 0;
      EXPECT_EQ(mark_congestion(frame.bytes()), capable);
      EXPECT_EQ(priority_of(frame.bytes()), traffic_class / 32);
      ASSERT_EQ(parse(frame.bytes(), LinkLayer::kEthernet, packet), ParseResult::kOk);
      EXPECT_EQ(packet.route.grh->traffic_class, traffic_class | (capable ? 3 : 0));
    }
  }
}

}  // namespace
}  // namespace cnuas::rdma
