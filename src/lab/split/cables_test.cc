#include "lab/split/cables.h"

#include <gmock/gmock.h>

#include "lab/plan/lab_file.h"
#include "rdma/switch/infiniband_relay.h"
#include "rdma/switch/port_queues.h"
#include "rdma/switch/spanning_tree.h"
#include "rdma/wire/ethernet.h"
#include "rdma/wire/infiniband_link.h"

namespace cnuas::lab::split {
namespace {

using namespace std::chrono_literals;
using namespace rdma;

constexpr std::size_t kUplink = 8;
constexpr std::size_t kFrameBytes = 4096;

Frame ethernet(std::uint32_t number = 0) {
  std::array<std::uint8_t, kFrameBytes> bytes{};
  EthernetHeader{kBroadcastMac, {{2, 0, 0, 0, 0, 1}}, {}, EtherType::kArp}.emit(bytes.data());
  store_big_endian<4>(&bytes[kFrameBytes - 4], number);
  return Frame(bytes);
}

Frame infiniband(std::uint32_t number = 0) {
  return emit(Packet{.route = {.link_layer = LinkLayer::kInfiniBand, .lrh = {0, 0, Lid{1}, Lid{9}}},
                     .bth = {.opcode = {0x04}, .pkey = kDefaultPKey, .psn = Psn(number)}});
}

// One host's share of the lab, with a station on port 0 of its rack.
struct Site final : mesh::Post {
  struct Letter {
    std::size_t to;
    mesh::Topic topic;
    std::vector<std::uint8_t> bytes;
  };

  Site(Scheduler& scheduler, const std::string& text, std::size_t hosts, std::size_t own)
      : plan(parse_plan("version = 1\n" + text, {.hosts = hosts, .own_host = own})),
        present(hosts),
        tree(scheduler),
        station(scheduler, [this](std::vector<Frame>& frames) {
          for (Frame& frame : frames) got.push_back(std::move(frame));
        }) {
    for (const SwitchConfig& config : plan.switches) switches.emplace_back(scheduler, config);
    for (const auto& [from, to] : plan.links) {
      switches[from.device].port(from.port).plug_into(switches[to.device].port(to.port));
      tree.add_link(switches[from.device], from.port, switches[to.device], to.port);
    }
    station.plug_into(rack().port(0));
    cables.emplace(scheduler, plan, switches, *this);
  }

  bool is_present(std::size_t host) const override { return present[host]; }
  std::size_t backlog(std::size_t) const override { return 0; }
  void send(std::size_t host, mesh::Topic topic, Bytes head, Bytes body) override {
    if (!present[host]) return;
    std::vector<std::uint8_t>& bytes =
        outbox.emplace_back(Letter{host, topic, {head.begin(), head.end()}}).bytes;
    bytes.insert(bytes.end(), body.begin(), body.end());
  }

  Switch& rack() { return switches[plan.placement.own_host]; }
  bool uplink_is_up() { return rack().port(kUplink).link_up(); }
  std::uint64_t drops() {
    std::uint64_t sum = 0;
    for (std::size_t port = 0; port < rack().port_count(); ++port) sum += rack().counters(port).drops();
    return sum;
  }
  // LID 1 lies through `exit`.
  void route(std::size_t exit) {
    rack().infiniband().tables() = {.linear = {kNoRoute, static_cast<PortNumber>(exit + 1)}, .linear_top = 1};
    for (const std::size_t port : {std::size_t{0}, kUplink, kUplink + 1})
      rack().infiniband().port(static_cast<PortNumber>(port + 1)).state = PortState::kActive;
  }

  LabPlan plan;
  std::vector<bool> present;
  std::deque<Letter> outbox;
  std::deque<Switch> switches;
  SpanningTree tree;
  Port station;
  std::vector<Frame> got;
  std::optional<Cables> cables;
};

class SplitFabric : public testing::Test {
 protected:
  void build(const std::string& text = "", std::size_t hosts = 2) {
    while (sites.size() < hosts) sites.emplace_back(scheduler, text, hosts, sites.size());
    for (std::size_t one = 0; one < hosts; ++one) {
      for (std::size_t other = 0; other < one; ++other) set_presence(one, other, true);
    }
  }

  void set_presence(std::size_t one, std::size_t other, bool present) {
    sites[one].present[other] = sites[other].present[one] = present;
    sites[one].presence_observers().notify(other, present);
    sites[other].presence_observers().notify(one, present);
    carry();
  }

  // Until nothing more is sent.
  void carry() {
    for (bool busy = true; std::exchange(busy, false);) {
      scheduler.run_for(10us);
      for (std::size_t from = 0; from < sites.size(); ++from) {
        for (const Site::Letter& letter : std::exchange(sites[from].outbox, {})) {
          if (sites[from].present[letter.to]) sites[letter.to].inbox(letter.topic).notify(from, letter.bytes);
          busy = true;
        }
      }
    }
  }

  Scheduler scheduler;
  std::deque<Site> sites;
};

const std::string kRing = R"(rack = [{name = "a"}, {name = "b"}, {name = "c"}]
                             link = [{from = "a", to = "b"}, {from = "b", to = "c"}, {from = "c", to = "a"}])";

TEST_F(SplitFabric, CarriesTheSameBytesWhileTheHostsAreJoined) {
  build();
  sites[0].station.send(ethernet(77));
  carry();
  ASSERT_EQ(sites[1].got.size(), 1);
  EXPECT_TRUE(std::ranges::equal(sites[1].got[0].bytes(), ethernet(77).bytes()));
  EXPECT_EQ(sites[0].rack().counters(kUplink)[SwitchCounter::kLinkDowned], 0);

  set_presence(0, 1, false);
  EXPECT_FALSE(sites[0].uplink_is_up() || sites[1].uplink_is_up());
  set_presence(0, 1, true);
  sites[1].station.send(ethernet());
  carry();
  EXPECT_EQ(sites[0].got.size(), 1);
}

TEST_F(SplitFabric, AnEscortWaitsForAsLongAsItsFrameLivesOnTheOtherHost) {
  build();
  const Escort escort = Escort::make();
  const auto send_and_keep = [&] {
    Frame frame = ethernet();
    frame.escort() = escort;
    sites[0].station.send(std::move(frame));
    carry();
  };
  const auto is_back_in_a_while = [&] {
    scheduler.run_for(10ms);
    carry();
    return escort.is_alone();
  };
  send_and_keep();
  EXPECT_FALSE(is_back_in_a_while());
  sites[1].got.clear();
  EXPECT_TRUE(is_back_in_a_while());

  send_and_keep();
  set_presence(0, 1, false);
  EXPECT_TRUE(escort.is_alone());
}

TEST_F(SplitFabric, ALinkIsUpOnlyWhileBothEndsAreEnabled) {
  build();
  const auto set = [&](std::size_t host, bool enabled) {
    sites[host].rack().port(kUplink).set_enabled(enabled);
    sites[host].cables->announce_changes();
    carry();
    EXPECT_EQ(sites[0].uplink_is_up(), sites[1].uplink_is_up());
    return sites[0].uplink_is_up();
  };
  EXPECT_FALSE(set(0, false));
  EXPECT_FALSE(set(1, false));
  EXPECT_FALSE(set(0, true));
  EXPECT_TRUE(set(1, true));
}

TEST_F(SplitFabric, HostsAgreeOnOneSpanningTreeAsLinksFail) {
  build(kRing, 3);
  const auto expect_one_copy_each = [&] {
    for (Site& sender : sites) {
      for (Site& site : sites) site.got.clear();
      sender.station.send(ethernet());
      carry();
      for (Site& site : sites) EXPECT_EQ(site.got.size(), &site == &sender ? 0 : 1);
    }
  };
  expect_one_copy_each();
  sites[0].rack().port(kUplink).set_enabled(false);
  carry();
  expect_one_copy_each();
  sites[0].rack().port(kUplink).set_enabled(true);
  set_presence(0, 2, false);  // which host 1 can learn only from them
  expect_one_copy_each();
}

TEST_F(SplitFabric, AStalledInfiniBandReceiverHoldsBackTheSenderOnTheOtherHost) {
  build();
  sites[0].route(kUplink);
  sites[1].route(0);
  sites[1].station.withhold_credits(true);
  std::uint32_t sent = 0;
  for (; sites[0].station.has_credits() && sent < 100'000; carry()) {
    for (int burst = 0; burst < 32; ++burst) sites[0].station.send(infiniband(sent++));
  }
  EXPECT_THAT(sent, testing::AllOf(testing::Gt(1000), testing::Lt(10'000)));
  EXPECT_TRUE(sites[1].got.empty());

  sites[1].station.withhold_credits(false);
  carry();
  EXPECT_TRUE(sites[0].station.has_credits());
  ASSERT_EQ(sites[1].got.size(), sent);
  for (std::uint32_t number = 0; number < sent; ++number)
    ASSERT_TRUE(std::ranges::equal(sites[1].got[number].bytes(), infiniband(number).bytes()));
  EXPECT_EQ(sites[0].drops() + sites[1].drops(), 0);
}

TEST_F(SplitFabric, ARoutingLoopThroughThreeHostsEnds) {
  build(kRing, 3);
  sites[0].route(kUplink);
  sites[1].route(kUplink + 1);
  sites[2].route(kUplink + 1);
  sites[0].station.send(infiniband());
  carry();
  EXPECT_EQ(sites[1].rack().counters(kUplink)[SwitchCounter::kDropLooping], 1);
}

TEST_F(SplitFabric, ASlowCableHoldsBackEthernetSendersTwoHostsAway) {
  build(R"(rack = [{name = "a"}, {name = "b"}, {name = "c"}]
           link = [{from = "a", to = "b"}, {from = "b", to = "c"}])",
        3);
  const auto from_to = [](std::uint8_t source, std::uint8_t destination) {
    Frame frame = ethernet();
    EthernetHeader{{{2, 0, 0, 0, 0, destination}}, {{2, 0, 0, 0, 0, source}}, {}, EtherType::kArp}.emit(
        frame.bytes().data());
    return frame;
  };
  sites[2].station.send(from_to(3, 1));  // so that the switches know the way
  carry();
  sites[2].station.hold_back_ethernet(true);
  std::size_t sent = 0;
  for (; !sites[0].station.is_held_back() && sent < 10'000; ++sent, carry())
    sites[0].station.send(from_to(1, 3));
  EXPECT_LT(sent, 4 * Cables::kWindow / kFrameBytes);

  sites[2].station.hold_back_ethernet(false);
  carry();
  EXPECT_FALSE(sites[0].station.is_held_back());
  EXPECT_EQ(sites[2].got.size(), sent);
}

TEST_F(SplitFabric, ASlowCableDropsAndCountsTheFramesOfASenderThatWillNotWait) {
  build();
  constexpr std::size_t kHeld = Cables::kMostInFlight / kFrameBytes;
  for (std::size_t sent = 0; sent < kHeld + 10; ++sent) sites[0].station.send(ethernet());
  carry();
  EXPECT_EQ(sites[1].got.size(), kHeld);
  EXPECT_EQ(sites[0].rack().counters(kUplink)[SwitchCounter::kDropQueueFull], 10);
}

TEST_F(SplitFabric, ASlowCablePausesTheSenderOfALosslessPriority) {
  build("[dcb]\npfc = [0]");
  for (std::size_t sent = 0; sent < 2 * Cables::kWindow / kFrameBytes; ++sent)
    sites[0].station.send(ethernet());
  scheduler.run_for(1ms);
  EXPECT_TRUE(sites[0].rack().queues().report(0, 0).pausing);
  carry();
  EXPECT_FALSE(sites[0].rack().queues().report(0, 0).pausing);
  EXPECT_EQ(sites[1].rack().counters(0)[SwitchCounter::kTxFrames], 2 * Cables::kWindow / kFrameBytes);
  EXPECT_EQ(sites[0].drops() + sites[1].drops(), 0);
}

TEST_F(SplitFabric, IgnoresMessagesAboutCablesThatAreNotTheSendersOwn) {
  build();
  for (const mesh::Topic topic :
       {mesh::Topic::kCableEnd, mesh::Topic::kFrame, mesh::Topic::kCredit, mesh::Topic::kTickets}) {
    for (const int fill : {0, 0xFF}) {
      for (const std::size_t size : {0, 7, 16, 20'000})
        sites[0].inbox(topic).notify(1, std::vector<std::uint8_t>(size, static_cast<std::uint8_t>(fill)));
    }
  }
  carry();
  EXPECT_TRUE(sites[0].uplink_is_up());
  EXPECT_EQ(sites[0].rack().counters(kUplink)[SwitchCounter::kRxFrames], 0);
}

}  // namespace
}  // namespace cnuas::lab::split
