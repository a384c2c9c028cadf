#include "rdma/switch/switch.h"

#include <gmock/gmock.h>

#include "base/random.h"
#include "rdma/switch/ethernet_bridge.h"
#include "rdma/switch/infiniband_relay.h"
#include "rdma/switch/spanning_tree.h"
#include "rdma/wire/infiniband_link.h"

namespace cnuas::rdma {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using Counter = SwitchCounter;

MacAddress mac(std::uint8_t host) { return {{2, 0, 0, 0, 0, host}}; }

Frame ethernet(const MacAddress& to, const MacAddress& from, std::optional<std::uint16_t> tag = {}) {
  std::array<std::uint8_t, 64> bytes{};
  EthernetHeader{to, from, tag, EtherType::kIpv4}.emit(bytes.data());
  return Frame(bytes);
}

Frame infiniband(std::uint16_t to, std::uint16_t pkey = kDefaultPKey, std::uint8_t lane = 0,
                 unsigned psn = 0) {
  return emit(Packet{.route = {.link_layer = LinkLayer::kInfiniBand, .lrh = {lane, 3, Lid{to}, Lid{9}}},
                     .bth = {.opcode = {0x04}, .pkey = pkey, .psn = Psn(psn)}});
}

struct Station {
  Station(Scheduler& scheduler, Port& switch_port)
      : port(scheduler, [this](std::vector<Frame>& frames) {
          for (Frame& frame : frames) got.push_back(std::move(frame));
        }) {
    port.plug_into(switch_port);
  }
  Port port;
  std::vector<Frame> got;
};

class Fabric : public testing::Test {
 protected:
  Switch& add_switch(SwitchConfig config = {}) { return switches.emplace_back(scheduler, std::move(config)); }
  void attach(Switch& device, std::initializer_list<std::size_t> ports) {
    for (const std::size_t port : ports) stations.emplace_back(scheduler, device.port(port));
  }

  // Gives the stations that got the frame, each as often as it did.
  std::vector<int> send(int from, Frame frame) {
    for (Station& station : stations) station.got.clear();
    stations[from].port.send(std::move(frame));
    scheduler.run_for(1ms);
    std::vector<int> reached;
    for (int i = 0; i < std::ssize(stations); ++i) reached.insert(reached.end(), stations[i].got.size(), i);
    return reached;
  }

  // LID N is behind InfiniBand port N.
  static void activate(Switch& device) {
    device.infiniband().tables() = {.linear = {kNoRoute, 1, 2, 3}, .linear_top = 3};
    for (PortNumber port = 1; port <= 3; ++port) device.infiniband().port(port).state = PortState::kActive;
  }

  Scheduler scheduler;
  std::deque<Switch> switches;
  std::deque<Station> stations;
};

class OneSwitch : public Fabric {
 protected:
  OneSwitch() { attach(device, {0, 1, 2}); }
  Switch& device = add_switch({.max_addresses = 4});
};

TEST_F(OneSwitch, FloodsUntilItLearnsAndAgainWhenTheEntryAges) {
  EXPECT_THAT(send(0, ethernet(mac(1), mac(0))), ElementsAre(1, 2));
  EXPECT_THAT(send(1, ethernet(mac(0), mac(1))), ElementsAre(0));
  scheduler.run_for(299s);
  EXPECT_THAT(send(0, ethernet(mac(1), mac(0))), ElementsAre(1));
  scheduler.run_for(1s);
  EXPECT_THAT(send(0, ethernet(mac(1), mac(0))), ElementsAre(1, 2));
  EXPECT_EQ(device.counters(0)[Counter::kFloodedFrames], 2);
}

TEST_F(OneSwitch, FollowsAStationThatMovesAndForgetsOneWhoseLinkFalls) {
  send(1, ethernet(kBroadcastMac, mac(7)));
  send(2, ethernet(kBroadcastMac, mac(7)));
  EXPECT_THAT(send(0, ethernet(mac(7), mac(0))), ElementsAre(2));
  device.port(2).set_enabled(false);
  EXPECT_THAT(send(0, ethernet(mac(7), mac(0))), ElementsAre(1));
}

TEST_F(OneSwitch, AFullTableLearnsAgainOnceEntriesHaveAged) {
  for (std::uint8_t host = 10; host < 20; ++host) send(0, ethernet(kBroadcastMac, mac(host)));
  EXPECT_EQ(device.ethernet().addresses().size(), 4);
  scheduler.run_for(300s);
  send(1, ethernet(kBroadcastMac, mac(1)));
  EXPECT_THAT(send(0, ethernet(mac(1), mac(0))), ElementsAre(1));
}

TEST_F(OneSwitch, KeepsVlansApartAndAddsAndStripsTags) {
  device.ethernet().set_vlans(1, {.untagged = 10, .tagged = std::set<std::uint16_t>{}});
  EXPECT_THAT(send(0, ethernet(kBroadcastMac, mac(0))), ElementsAre(2));
  EXPECT_THAT(send(0, ethernet(kBroadcastMac, mac(0), 10)), ElementsAre(1, 2));
  EXPECT_EQ(stations[1].got[0].size(), 60);
  EXPECT_THAT(send(1, ethernet(mac(0), mac(1))), ElementsAre(0));
  EthernetHeader header;
  ASSERT_TRUE(header.parse(stations[0].got[0].bytes()));
  EXPECT_EQ(header.vlan_tag, 10);
  EXPECT_THAT(send(0, ethernet(mac(1), mac(0), 20)), ElementsAre(2)) << "learnt in VLAN 10 only";
  EXPECT_THAT(send(1, ethernet(mac(0), mac(1), 20)), ElementsAre());
  EXPECT_EQ(device.counters(1)[Counter::kDropNotInVlan], 1);
}

TEST_F(OneSwitch, CountsEachDropUnderItsReason) {
  device.set_mode(0, PortMode::kEthernet);
  const auto expect_drop = [&](Frame frame, Counter reason) {
    EXPECT_THAT(send(0, std::move(frame)), ElementsAre());
    EXPECT_EQ(device.counters(0)[reason], 1) << name_of_counter(reason);
  };
  expect_drop(Frame(Bytes(mac(0).bytes)), Counter::kDropMalformed);
  expect_drop(ethernet(mac(1), kBroadcastMac), Counter::kDropBadSource);
  expect_drop(ethernet({{0x01, 0x80, 0xC2, 0, 0, 1}}, mac(0)), Counter::kDropLinkLocal);
  expect_drop(ethernet(mac(0), mac(0)), Counter::kDropSamePort);
  expect_drop(infiniband(2), Counter::kDropWrongLinkLayer);
  EXPECT_EQ(device.counters(0).drops(), 5);
}

TEST_F(OneSwitch, TheConsoleSeesBothDirectionsOfAMirroredPortAndNothingElse) {
  attach(device, {9});
  device.set_mirrored(0, true);
  EXPECT_THAT(send(0, ethernet(kBroadcastMac, mac(0))), ElementsAre(1, 2, 3));
  EXPECT_THAT(send(1, ethernet(mac(0), mac(1))), ElementsAre(0, 3));
  EXPECT_THAT(send(2, ethernet(mac(1), mac(2))), ElementsAre(1));
  EXPECT_THAT(send(3, ethernet(kBroadcastMac, mac(3))), ElementsAre());
  device.set_mirrored(0, false);
  EXPECT_THAT(send(3, ethernet(mac(1), mac(3))), ElementsAre(1));
}

TEST_F(OneSwitch, SurvivesGarbage) {
  activate(device);
  RandomStream random(1);
  for (int round = 0; round < 5000; ++round) {
    Frame frame = round % 2 == 0 ? infiniband(2) : ethernet(mac(1), mac(0), 5);
    for (int i = 0; i < 3; ++i) frame.bytes()[random.below(18)] = static_cast<std::uint8_t>(random.next());
    if (round % 4 == 0) write_vcrc(frame.bytes());
    send(0, random.chance(0.7) ? std::move(frame) : Frame(frame.bytes().first(random.below(frame.size()))));
  }
  EXPECT_GT(device.counters(0)[Counter::kDropBadVcrc], 0);
  EXPECT_THAT(send(0, infiniband(2)), ElementsAre(1));
}

TEST_F(Fabric, ABroadcastReachesEveryoneOnceWhicheverLinksOfAMeshAreUp) {
  SpanningTree tree(scheduler);
  for (int i = 0; i < 4; ++i) attach(add_switch(), {8});
  for (std::size_t one = 0; one < 4; ++one) {
    for (std::size_t other = one + 1; other < 4; ++other) {
      tree.add_link(switches[one], other, switches[other], one);
      switches[one].port(other).plug_into(switches[other].port(one));
    }
  }
  RandomStream random(2);
  scheduler.run_for(1ms);
  for (int round = 0; round < 100; ++round) {
    // Cutting two links cannot split a full mesh of four.
    Port& cut = switches[random.below(4)].port(random.below(4));
    Switch& changed = switches[random.below(4)];
    const std::size_t port = random.below(4);
    cut.set_enabled(false);
    changed.set_mode(port, PortMode::kInfiniBand);
    scheduler.run_for(1ms);
    ASSERT_THAT(send(3, ethernet(kBroadcastMac, mac(3))), ElementsAre(0, 1, 2));
    ASSERT_THAT(send(1, ethernet(mac(3), mac(1))), ElementsAre(3));
    cut.set_enabled(true);
    changed.set_mode(port, PortMode::kAuto);
  }
}

TEST_F(OneSwitch, InfiniBandNeedsActivePortsButManagementDoesNot) {
  device.infiniband().tables() = {.linear = {kNoRoute, 1, 2, 3}, .linear_top = 2};
  EXPECT_THAT(send(0, infiniband(2)), ElementsAre());
  EXPECT_EQ(device.counters(0)[Counter::kDropPortNotActive], 1);
  EXPECT_THAT(send(0, infiniband(2, kDefaultPKey, kManagementLane)), ElementsAre(1));
  EXPECT_THAT(send(0, infiniband(3, kDefaultPKey, kManagementLane)), ElementsAre()) << "above the top";
  EXPECT_EQ(device.counters(0)[Counter::kDropNoRoute], 1);
}

TEST_F(OneSwitch, OnePortCarriesBothLinkLayers) {
  activate(device);
  device.set_mode(2, PortMode::kInfiniBand);
  EXPECT_THAT(send(0, infiniband(2)), ElementsAre(1));
  EXPECT_THAT(send(0, infiniband(3)), ElementsAre(2));
  EXPECT_THAT(send(0, ethernet(kBroadcastMac, mac(0))), ElementsAre(1));
  // This destination reads as an LRH that fits a frame of 62 bytes.
  EXPECT_THAT(send(0, Frame(ethernet({{0, 2, 0, 3, 0, 15}}, mac(0)).bytes().first(62))), ElementsAre(1));
}

TEST_F(OneSwitch, MapsLevelsToLanesAndRedoesTheVcrc) {
  activate(device);
  device.infiniband().port(2).lanes_from[1] = {0, 0, 0, 5};
  device.infiniband().port(3).lanes_from[1] = {0, 0, 0, kManagementLane};
  ASSERT_THAT(send(0, infiniband(2)), ElementsAre(1));
  Packet packet;
  ASSERT_EQ(parse(stations[1].got[0].bytes(), LinkLayer::kInfiniBand, packet), ParseResult::kOk);
  EXPECT_EQ(packet.route.lrh.virtual_lane, 5);
  EXPECT_THAT(send(0, infiniband(3)), ElementsAre());
  EXPECT_EQ(device.counters(2)[Counter::kDropNoLane], 1);
}

TEST_F(OneSwitch, EnforcesPartitionsInBothDirections) {
  activate(device);
  device.infiniband().port(1) = {PortState::kActive, {0x0005}, true, true};
  EXPECT_THAT(send(0, infiniband(2, 0x0005)), ElementsAre(1));
  EXPECT_THAT(send(0, infiniband(2, 0x8005)), ElementsAre());
  EXPECT_THAT(send(1, infiniband(1, 0x8005)), ElementsAre(0));
  EXPECT_THAT(send(1, infiniband(1, 0x0005)), ElementsAre());
  EXPECT_EQ(device.counters(0)[Counter::kDropBadPKeyIn], 1);
  EXPECT_EQ(device.counters(0)[Counter::kDropBadPKeyOut], 1);
}

TEST_F(OneSwitch, MulticastGoesToEveryMemberButTheSender) {
  activate(device);
  device.infiniband().tables().multicast[Lid::kFirstMulticast] = 0b1010;
  EXPECT_THAT(send(0, infiniband(0xC000)), ElementsAre(2));
  EXPECT_THAT(send(1, infiniband(0xC000)), ElementsAre(0, 2));
}

TEST_F(OneSwitch, ASlowReceiverHoldsBackTheSenderAndLosesNothing) {
  activate(device);
  stations[1].port.withhold_credits(true);
  unsigned sent = 0;
  for (; stations[0].port.has_credits(); ++sent) {
    ASSERT_LT(sent, 100);
    ASSERT_THAT(send(0, infiniband(2, kDefaultPKey, 0, sent)), ElementsAre());
  }
  EXPECT_TRUE(stations[2].port.has_credits());
  stations[1].port.withhold_credits(false);
  scheduler.run_for(1ms);
  EXPECT_TRUE(stations[0].port.has_credits());
  ASSERT_EQ(stations[1].got.size(), sent);
  for (unsigned i = 0; i < sent; ++i) EXPECT_EQ(stations[1].got[i].bytes()[19], i);
}

TEST_F(OneSwitch, ADeadReceiverHoldsUpTheSenderForOneLifetimeOnly) {
  activate(device);
  stations[1].port.withhold_credits(true);
  for (int i = 0; i < 100; ++i) send(0, infiniband(2));
  EXPECT_FALSE(stations[0].port.has_credits());
  scheduler.run_for(InfiniBandRelay::kHeadOfQueueLifetime);
  for (int i = 0; i < 100; ++i) send(0, infiniband(2));
  EXPECT_TRUE(stations[0].port.has_credits());
  EXPECT_EQ(device.counters(1)[Counter::kDropLifetime], 200);
}

TEST_F(OneSwitch, FramesInARoutingLoopDieOut) {
  device.port(4).plug_into(device.port(5));
  device.port(6).plug_into(device.port(7));
  activate(device);
  for (PortNumber port = 5; port <= 8; ++port) device.infiniband().port(port).state = PortState::kActive;
  device.infiniband().tables().linear[2] = 5;
  device.infiniband().tables().multicast[Lid::kFirstMulticast] = 0b1'1110'0000;
  send(0, infiniband(2));
  EXPECT_EQ(device.counters(5)[Counter::kDropLooping], 1);
  send(0, infiniband(0xC000));
  EXPECT_EQ(scheduler.next_deadline(), kNever);
}

}  // namespace
}  // namespace cnuas::rdma
