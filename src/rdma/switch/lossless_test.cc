// A fabric that loses nothing never times out, however long packets wait in it; one that loses, does.
#include <gmock/gmock.h>

#include "rdma/nic/test_bench.h"
#include "rdma/switch/infiniband_relay.h"
#include "rdma/switch/port_queues.h"
#include "rdma/wire/congestion.h"

namespace cnuas::rdma {
namespace {

using namespace test;
using testing::Each;
using testing::ElementsAre;

constexpr std::uint32_t kLong = 300 * 256;  // more packets than a turn or the window holds
constexpr std::size_t kPeers = 2;

//   nodes 0 and 1 --- switch --- node 2, with no retry allowed
struct Crowd {
  struct Queues {
    Sends sends;
    Receives receives;
  };

  explicit Crowd(LinkLayer link_layer, SwitchConfig config = {})
      : options{.link_layer = link_layer,
                .mtu = IBV_MTU_256,
                .retry_count = 0,
                .memory_size = 2 * std::size_t{kLong}},
        top(scheduler, std::move(config)) {
    top.infiniband().tables() = {.linear = {kNoRoute, 1, 2, 3}, .linear_top = 3};
    for (std::uint8_t index = 0; index <= kPeers; ++index) {
      NicPort& port = nodes.emplace_back(scheduler, index + 1, options).nic.port();
      top.attach_adapter(index, port.cable(), link_layer);
      if (link_layer == LinkLayer::kEthernet) continue;
      top.infiniband().port(index + 1).state = PortState::kActive;
      PortSettings settings = port.settings();
      settings.state = IBV_PORT_ACTIVE;
      settings.lid = static_cast<Lid>(index + 1);
      port.configure(settings);
    }
  }

  Queues& add_qp(Node& node) {
    Queues& made = queues.emplace_back();
    node.qp = node.nic.create_qp({IBV_QPT_RC, node.pd, node.send_cq, node.receive_cq, false, &made.sends,
                                  &made.receives, 0, [](ibv_event_type) {}});
    return made;
  }

  // One request, on a connection of its own.
  void post(Node& from, Node& to, std::uint32_t opcode, std::uint32_t length) {
    Queues& sender = add_qp(from);
    add_qp(to).receives.posted.push_back({.buffers = {{kLong, length, to.key}}});
    to.connect_to(from, options);
    from.connect_to(to, options);
    sender.sends.posted.push_back(std::move(from.post(opcode, length)));
    ++posted;
  }

  // Every kind of request, in both directions.
  void post_all_kinds() {
    for (std::size_t peer = 0; peer < kPeers; ++peer) {
      for (const auto& [from, to] : {std::pair(peer, kPeers), std::pair(kPeers, peer)}) {
        for (const auto opcode : {IBV_WR_RDMA_READ, IBV_WR_RDMA_WRITE, IBV_WR_SEND})
          post(nodes[from], nodes[to], opcode, kLong);
        post(nodes[from], nodes[to], IBV_WR_ATOMIC_FETCH_AND_ADD, 8);
      }
    }
  }

  std::vector<ibv_wc_status> statuses() const {
    std::vector<ibv_wc_status> all;
    for (const Node& node : nodes) std::ranges::copy(node.sent.statuses(), std::back_inserter(all));
    return all;
  }

  bool is_done() const { return statuses().size() == posted; }

  // As a daemon does that is held up for `delay` before every step.
  void crawl(Duration delay) {
    while (!is_done() && scheduler.next_deadline() != kNever) scheduler.run(scheduler.now() + delay, 1);
  }

  void expect_all_went_once() const {
    EXPECT_TRUE(is_done());
    EXPECT_THAT(statuses(), Each(IBV_WC_SUCCESS));
    for (const Node& node : nodes) {
      EXPECT_EQ(node.counter(NicCounter::kAckTimeouts) + node.counter(NicCounter::kRetransmittedPackets), 0);
      EXPECT_EQ(node.counter(NicCounter::kDropPaused), 0);
    }
  }

  // Whatever is plugged into the port pauses priority 0 for as long as it can.
  void pause(Port& from) { from.send(emit_pause(kBroadcastMac, {only(0), {PauseRequest::kLongest}})); }

  Options options;
  Scheduler scheduler;
  Switch top;
  std::deque<Queues> queues;
  std::deque<Node> nodes;
  std::size_t posted = 0;
};

TEST(Lossless, NothingTimesOutOrHangsWhileItWaitsForASlowDaemon) {
  for (const LinkLayer link_layer : {LinkLayer::kEthernet, LinkLayer::kInfiniBand}) {
    Crowd lab(link_layer);
    lab.post_all_kinds();
    for (int step = 0; step < 200; ++step) {
      lab.scheduler.run(lab.scheduler.now() + 100ms, 1);
      for (const Node& node : lab.nodes) ASSERT_TRUE(node.nic.hangs().empty());
    }
    EXPECT_FALSE(lab.is_done());
    lab.crawl(10ms);
    lab.expect_all_went_once();
  }
}

TEST(Lossless, ALostRequestOrAnswerStillTimesOutAmongBusyQueuePairs) {
  for (const auto opcode : {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD}) {
    for (const std::size_t gone : {kPeers, std::size_t{0}}) {
      Crowd lab(LinkLayer::kEthernet);
      lab.post(lab.nodes[0], lab.nodes[kPeers], opcode, 8);
      bool lost = false;
      Port& cable = lab.nodes[gone].nic.port().cable();
      cable.set_detour([&, victim = lab.nodes[gone].qp](Direction direction, Frame frame) {
        Packet packet;
        parse(frame.bytes(), LinkLayer::kEthernet, packet);
        const bool is_ours = direction == Direction::kReceived && packet.bth.destination_qp == victim;
        if (!is_ours || std::exchange(lost, true)) cable.resume(direction, std::move(frame));
      });
      lab.post(lab.nodes[0], lab.nodes[kPeers], IBV_WR_RDMA_WRITE, kLong);
      lab.crawl(10ms);
      EXPECT_THAT(lab.statuses(), testing::UnorderedElementsAre(IBV_WC_RETRY_EXC_ERR, IBV_WC_SUCCESS));
    }
  }
}

TEST(Lossless, NothingTimesOutInTheQueuesOfASlowLink) {
  for (const PrioritySet pfc : {PrioritySet{0}, only(0)}) {
    Crowd lab(LinkLayer::kEthernet,
              {.dcb = {.rate = BitRate::mbps(2), .pfc = pfc, .pause = ByteSize::kib(64)}});
    lab.post_all_kinds();
    lab.scheduler.run_for(60s);
    lab.expect_all_went_once();
    EXPECT_EQ(lab.nodes[0].counter(NicCounter::kPausesReceived) > 0, pfc != 0);
  }
}

TEST(Lossless, APausedAdapterKeepsEveryAcknowledgement) {
  Crowd lab(LinkLayer::kEthernet, {.dcb = {.pfc = only(0)}});
  lab.pause(lab.top.port(kPeers));
  for (int connection = 0; connection < 4200; ++connection)
    lab.post(lab.nodes[0], lab.nodes[kPeers], IBV_WR_RDMA_WRITE, 8);
  lab.scheduler.run_for(1ms);
  EXPECT_TRUE(lab.statuses().empty());
  lab.scheduler.run_for(1s);
  lab.expect_all_went_once();
}

TEST(Lossless, APauseStormTimesOutAsOnHardware) {
  Crowd lab(LinkLayer::kEthernet, {.dcb = {.pfc = only(0)}});
  lab.post(lab.nodes[0], lab.nodes[kPeers], IBV_WR_RDMA_WRITE, 8);
  for (int renewal = 0; renewal < 100; ++renewal) {
    lab.pause(lab.nodes[kPeers].nic.port().cable());
    lab.scheduler.run_for(20ms);
  }
  EXPECT_THAT(lab.statuses(), ElementsAre(IBV_WC_RETRY_EXC_ERR));
}

}  // namespace
}  // namespace cnuas::rdma
