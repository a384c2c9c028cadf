#include <gmock/gmock.h>

#include "rdma/fabric/lossy_cable.h"
#include "rdma/nic/nic.h"
#include "rdma/subnet/sa_client.h"
#include "rdma/subnet/subnet_manager.h"

namespace cnuas::rdma::subnet {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using Buffer = std::vector<std::uint8_t>;

constexpr Gid kGroup{{0xFF, 0x12, 0x40, 0x1B, 0xFF, 0xFF, 0, 0, 0, 0, 0, 0, 0, 0, 0, 7}};

template <typename Layout>
Buffer buffer_of(const Layout& layout) {
  Buffer bytes(kMadSize);
  write_over(bytes, layout);
  return bytes;
}

Smp directed(Method method, std::uint16_t attribute, std::uint32_t modifier,
             const std::vector<PortNumber>& path) {
  Smp smp{.header = {.management_class = MadClass::kSubnetDirected,
                     .method = method,
                     .hop_count = static_cast<std::uint8_t>(path.size()),
                     .attribute = attribute,
                     .modifier = modifier},
          .directed_source = Lid::kPermissive,
          .directed_destination = Lid::kPermissive};
  std::ranges::copy(path, &smp.initial_path[1]);
  return smp;
}

class Subnet : public testing::Test {
 protected:
  std::size_t add_switch(std::size_t ports = 10) {
    switches.emplace_back(scheduler, SwitchConfig{"s", 0x1000 + switches.size(), ports, {}});
    switch_nodes.emplace_back(scheduler, switches.back());
    return switches.size() - 1;
  }

  Port& free_port(std::size_t device) {
    std::size_t index = 0;
    while (switches[device].port(index).peer() != nullptr) ++index;
    return switches[device].port(index);
  }

  Port& link(std::size_t one, std::size_t other) {
    Port& port = free_port(one);
    port.plug_into(free_port(other));
    return port;
  }

  void add_adapters(std::size_t device, int count, ibv_mtu mtu = IBV_MTU_4096) {
    while (count-- > 0) {
      MacAddress mac{{2}};
      store_big_endian<2>(&mac.bytes[4], adapters.size());
      adapters.emplace_back(scheduler,
                            NicConfig{.link_layer = LinkLayer::kInfiniBand, .mac = mac, .mtu = mtu});
      nodes.emplace_back(scheduler, adapters.back());
      adapters.back().port().cable().plug_into(free_port(device));
    }
  }

  void build_two_racks() {
    for (int rack = 0; rack < 2; ++rack) add_adapters(add_switch(), 2);
    link(0, 1);
  }

  void manage() {
    manager.emplace(scheduler, switch_nodes[0]);
    settle();
  }

  void settle() {
    scheduler.run_for(5ms);
    ASSERT_TRUE(scheduler.run_until([&] { return manager->settled(); }, 30s)) << manager->last_failure();
  }

  Lid lid(std::size_t adapter) const { return adapters[adapter].port().settings().lid; }

  // Empty if there is no response.
  Buffer ask(std::size_t from, const MadAddress& to, Buffer request) {
    std::optional<Buffer> response;
    MadAgent agent(nodes[from].mads(),
                   {.rmpp = AgentSpec::Rmpp::kByPort,
                    .on_message = [&](MadMessage message) { response = std::move(message.bytes); },
                    .on_timeout = [&](const MadAddress&, const MadHeader&) { response.emplace(); }});
    agent.send({to, std::move(request)}, {5s, 3});
    EXPECT_TRUE(scheduler.run_until([&] { return response.has_value(); }, 60s));
    return response.value_or(Buffer());
  }

  Smp ask(const Smp& smp) { return read_as<Smp>(ask(0, {}, buffer_of(smp))); }

  template <typename Record>
  Buffer ask_administrator(Method method, std::uint64_t components, const Record& record,
                           std::size_t from = 0) {
    SaHeader prefix{.components = components};
    prefix.header.method = method;
    prefix.header.attribute = Record::kId;
    Buffer request = buffer_of(prefix);
    write_over(MutableBytes(request).subspan(sizeof prefix), record);
    return ask(from, {adapters[from].port().settings().sm_lid, 1}, request);
  }

  // By a real packet each way.
  bool reaches(std::size_t from, std::size_t to) {
    const MadHeader question{
        .management_class = MadClass::kPerformance, .method = Method::kGet, .attribute = ClassPortInfo::kId};
    return !ask(from, {lid(to), 1}, buffer_of(question)).empty();
  }

  // The adapters at which a packet for the group arrives.
  std::vector<std::size_t> multicast(std::size_t from, Lid group) {
    std::vector<std::size_t> reached;
    std::vector<Subscription> taps;
    for (std::size_t i = 0; i < adapters.size(); ++i) {
      taps.push_back(adapters[i].port().cable().taps().add([&reached, i](Direction direction, Bytes) {
        if (direction == Direction::kReceived) reached.push_back(i);
      }));
    }
    adapters[from].port().cable().send(
        emit(Packet{.route = {.link_layer = LinkLayer::kInfiniBand,
                              .lrh = {0, 0, group, lid(from)},
                              .grh = Grh{{}, kGroup}},
                    .bth = {.opcode = {0x64}, .destination_qp = kMulticastQp}}));
    scheduler.run_for(1ms);
    std::ranges::sort(reached);
    return reached;
  }

  Scheduler scheduler;
  std::deque<Switch> switches;
  std::deque<Nic> adapters;
  std::deque<ManagedNode> switch_nodes;
  std::deque<ManagedNode> nodes;
  std::optional<SubnetManager> manager;
};

MadStatus status_of(Bytes response) { return read_as<MadHeader>(response).outcome(); }

TEST_F(Subnet, ARandomMeshIsRoutedAndRoutedAgainAsLinksComeAndGo) {
  RandomStream random(1);
  std::vector<Port*> spares;
  for (std::size_t device = 0; device < 12; ++device) {
    add_adapters(add_switch(24), 1);
    if (device > 0) link(device, random.below(device));
  }
  while (spares.size() < 12) {
    const std::size_t one = random.below(12), other = random.below(12);
    if (one != other) spares.push_back(&link(one, other));
  }
  manage();
  for (int round = 0; round < 8; ++round) {
    for (std::size_t from = 0; from < 12; ++from) {
      ASSERT_EQ(raw(lid(from)), from + 1);
      for (std::size_t to = from; to < 12; ++to) ASSERT_TRUE(reaches(from, to)) << from << " " << to;
    }
    for (Port* spare : spares) spare->set_enabled(random.chance(0.5));
    settle();
  }
}

TEST_F(Subnet, EveryLinkOfAThreeLevelFatTreeCarriesTheSameNumberOfPairs) {
  constexpr std::size_t kHalf = 3, kPods = 6, kLeaves = kPods * kHalf, kCores = 2 * kLeaves;
  for (std::size_t i = 0; i < kCores + kHalf * kHalf; ++i) add_switch(2 * kHalf);
  for (std::size_t leaf = 0; leaf < kLeaves; ++leaf) {
    add_adapters(leaf, kHalf);
    for (std::size_t i = 0; i < kHalf; ++i) link(leaf, kLeaves + leaf / kHalf * kHalf + i);
  }
  for (std::size_t spine = 0; spine < kLeaves; ++spine) {
    for (std::size_t i = 0; i < kHalf; ++i) link(kLeaves + spine, kCores + spine % kHalf * kHalf + i);
  }
  manage();

  std::map<const Port*, std::size_t> owner;
  for (std::size_t device = 0; device < switches.size(); ++device) {
    for (std::size_t port = 0; port < 2 * kHalf; ++port) owner[&switches[device].port(port)] = device;
  }
  std::map<const Port*, int> pairs;
  for (Nic& source : adapters) {
    for (std::size_t to = 0; to < adapters.size(); ++to) {
      for (const Port* at = source.port().cable().peer(); owner.contains(at); at = at->peer()) {
        Switch& device = switches[owner[at]];
        at = &device.port(device.infiniband().tables().route(lid(to)) - 1);
        ++pairs[at];
      }
    }
  }
  // 54 adapters: each leaf uplink serves 51 others, and each core link those 45 that are in other pods.
  for (const auto& [port, device] : owner) {
    if (!owner.contains(port->peer())) continue;
    EXPECT_EQ(pairs[port], device >= kCores || owner[port->peer()] >= kCores ? 45 : 51);
  }
}

TEST_F(Subnet, AnAdapterThatComesBackHasItsLidAgainAndANewManagerKeepsThemAll) {
  build_two_racks();
  adapters[0].port().cable().set_enabled(false);
  manage();
  EXPECT_EQ(raw(lid(1)), 1);
  adapters[1].port().cable().set_enabled(false);
  adapters[0].port().cable().set_enabled(true);
  settle();
  adapters[1].port().cable().set_enabled(true);
  settle();
  manage();
  EXPECT_EQ(raw(lid(0)), 6);
  EXPECT_EQ(raw(lid(1)), 1);
  EXPECT_TRUE(reaches(0, 1));
}

TEST_F(Subnet, ANodeThatAnswersOnlyInPartIsLeftOutAndTheRestAreServed) {
  build_two_racks();
  Port& far_end = *adapters[3].port().cable().peer();
  LossyCable cable(scheduler, adapters[3].port().cable(), far_end, 1);
  cable.drop_if([](Bytes frame) { return read_as<MadHeader>(frame.subspan(28)).attribute == PortInfo::kId; });
  manage();
  EXPECT_EQ(manager->map().nodes.size(), 5);
  EXPECT_TRUE(reaches(0, 2));
}

TEST_F(Subnet, AgentsRefuseWithTheSpecifiedStatus) {
  build_two_racks();
  const auto status = [&](const Smp& smp) { return ask(smp).header.outcome(); };
  EXPECT_EQ(status(directed(Method::kGet, 0x77, 0, {1})), MadStatus::kUnsupportedAttribute);
  EXPECT_EQ(status(directed(Method::kSet, NodeInfo::kId, 0, {1})), MadStatus::kUnsupportedAttribute);
  EXPECT_EQ(status(directed(Method::kGet, SwitchInfo::kId, 0, {})), MadStatus::kUnsupportedAttribute);
  EXPECT_EQ(status(directed(Method::kGet, SmInfo::kId, 0, {1})), MadStatus::kUnsupportedAttribute);
  EXPECT_EQ(status(directed(Method::kDelete, NodeInfo::kId, 0, {1})), MadStatus::kUnsupportedMethod);
  EXPECT_EQ(status(directed(Method::kGet, PortInfo::kId, 11, {1})), MadStatus::kInvalidField);
  EXPECT_EQ(status(directed(Method::kSet, LinearBlock::kId, 768, {1})), MadStatus::kInvalidField);
  Smp newer = directed(Method::kGet, NodeInfo::kId, 0, {1});
  newer.header.class_version = 2;
  EXPECT_EQ(status(newer), MadStatus::kBadVersion);

  auto info = read_as<PortInfo>(ask(directed(Method::kGet, PortInfo::kId, 0, {})).data);
  info.lid = Lid{9};
  info.set_state(IBV_PORT_ACTIVE);
  info.set_physical_state(PhysicalState::kUnchanged);
  Smp skips_armed = directed(Method::kSet, PortInfo::kId, 0, {});
  write_over(skips_armed.data, info);
  EXPECT_EQ(status(skips_armed), MadStatus::kInvalidField);
  EXPECT_EQ(lid(0), Lid::kNone);
}

TEST_F(Subnet, ADirectedRouteThatLeadsNowhereIsCountedAndDropped) {
  build_two_racks();
  EXPECT_EQ(read_as<NodeInfo>(ask(directed(Method::kGet, NodeInfo::kId, 0, {1, 3})).data).local_port, 3);
  EXPECT_TRUE(ask(0, {}, buffer_of(directed(Method::kGet, NodeInfo::kId, 0, {1, 11}))).empty());
  EXPECT_EQ(switches[0].counters(0)[SwitchCounter::kDropBadManagement], 4);
  EXPECT_TRUE(ask(0, {}, buffer_of(directed(Method::kGet, NodeInfo::kId, 0, {1, 2, 1}))).empty());
  EXPECT_EQ(adapters[1].port().counters()[NicCounter::kDropBadManagement], 4);
  EXPECT_THROW(ask(directed(Method::kGet, NodeInfo::kId, 0, {2})), VerbError);
}

TEST_F(Subnet, AnMKeyShutsOthersOutUntilItsLeaseEnds) {
  build_two_racks();
  const Smp get = directed(Method::kGet, PortInfo::kId, 0, {1});
  Smp set = directed(Method::kSet, PortInfo::kId, 0, {1});
  write_over(set.data, PortInfo{.m_key = 5, .m_key_lease_seconds = 60, .protection_and_lmc = 2 << 6});
  ASSERT_EQ(ask(set).header.outcome(), MadStatus::kOk);
  EXPECT_TRUE(ask(0, {}, buffer_of(get)).empty());
  scheduler.run_for(60s);
  const auto info = read_as<PortInfo>(ask(get).data);
  EXPECT_EQ(info.m_key, 5);
  EXPECT_EQ(info.m_key_violations, 4);
}

TEST_F(Subnet, ALongTableCrossesALossyCableWhole) {
  add_adapters(add_switch(40), 30);
  Port& far_end = *adapters[0].port().cable().peer();
  LossyCable cable(scheduler, adapters[0].port().cable(), far_end, 2);
  manage();
  const Buffer clean = ask_administrator(Method::kGetTable, 0, PathRecord{});
  ASSERT_EQ(clean.size(), sizeof(SaHeader) + 31 * 31 * sizeof(PathRecord));
  cable.set_impairments({.loss = 0.02, .duplication = 0.05, .reordering = 0.02});
  for (int round = 0; round < 5; ++round) {
    const Buffer damaged = ask_administrator(Method::kGetTable, 0, PathRecord{});
    ASSERT_EQ(damaged.size(), clean.size());
    EXPECT_TRUE(
        std::equal(clean.begin() + sizeof(SaHeader), clean.end(), damaged.begin() + sizeof(SaHeader)));
  }
}

TEST_F(Subnet, TheAdministratorMatchesComponentsAndSaysWhenNothingDoes) {
  build_two_racks();
  manage();
  constexpr std::uint64_t kByType = 1 << 4;
  const NodeRecord a_switch{.info = {.type = NodeType::kSwitch}};
  EXPECT_EQ(ask_administrator(Method::kGetTable, kByType, a_switch).size(), sizeof(SaHeader) + 2 * 112);
  EXPECT_EQ(status_of(ask_administrator(Method::kGet, kByType, a_switch)), MadStatus::kTooManyRecords);
  EXPECT_EQ(status_of(ask_administrator(Method::kGet, 1, NodeRecord{Lid{99}})), MadStatus::kNoRecords);
  const Buffer empty = ask_administrator(Method::kGetTable, 1, NodeRecord{Lid{99}});
  EXPECT_EQ(empty.size(), sizeof(SaHeader));
  EXPECT_EQ(status_of(empty), MadStatus::kOk);
  EXPECT_EQ(status_of(ask_administrator(Method::kSet, 0, NodeRecord{})), MadStatus::kUnsupportedAttribute);
}

TEST_F(Subnet, APathHasTheSmallerMtuOfItsEnds) {
  build_two_racks();
  add_adapters(1, 1, IBV_MTU_1024);
  SaClient client(scheduler, adapters[0].port());
  PathRecord path;
  const auto find = [&](const Gid& gid) {
    int result = -1;
    const Subscription query = client.find_path(gid, 7, 2s, [&](int error, const PathRecord& found) {
      result = error;
      path = found;
    });
    scheduler.run_for(3s);
    return result;
  };
  const Gid far = adapters[4].port().gids()[0];
  EXPECT_EQ(find(far), EAGAIN);
  manage();
  ASSERT_EQ(find(far), 0);
  EXPECT_EQ(path.destination_lid, lid(4));
  EXPECT_EQ(path.source_lid, lid(0));
  EXPECT_EQ(path.mtu.value(), IBV_MTU_1024);
  EXPECT_EQ(find(Gid::from_parts(kLinkLocalPrefix, 1)), EINVAL);
  manager.reset();
  EXPECT_NE(find(far), 0);
}

TEST_F(Subnet, AGroupReachesItsMembersOnceAndFollowsCutsAndNewManagers) {
  for (int device = 0; device < 3; ++device) add_adapters(add_switch(), 2);
  Port& cut = link(0, 1);
  link(1, 2);
  link(2, 0);
  manage();
  std::deque<SaClient> clients;
  for (Nic& adapter : adapters) clients.emplace_back(scheduler, adapter.port());
  Lid group = Lid::kNone;
  const auto join = [&](std::size_t adapter, std::uint8_t state) {
    group = Lid::kNone;
    Subscription membership =
        clients[adapter].join(kGroup, 1, state, [&](int, const MemberRecord& record) { group = record.lid; });
    EXPECT_TRUE(scheduler.run_until([&] { return group != Lid::kNone; }, 1s));
    return membership;
  };
  std::vector<Subscription> held{join(0, MemberRecord::kFullMember), join(2, MemberRecord::kFullMember),
                                 join(2, MemberRecord::kFullMember),
                                 join(5, MemberRecord::kSendOnlyFullMember)};
  EXPECT_THAT(multicast(5, group), ElementsAre(0, 2));
  EXPECT_THAT(multicast(0, group), ElementsAre(2));
  cut.set_enabled(false);
  settle();
  EXPECT_THAT(multicast(0, group), ElementsAre(2));
  manage();
  EXPECT_THAT(multicast(5, group), ElementsAre(0, 2));

  held[1].reset();
  settle();
  EXPECT_THAT(multicast(5, group), ElementsAre(0, 2)) << "the port has joined twice";
  held[2].reset();
  settle();
  EXPECT_THAT(multicast(5, group), ElementsAre(0));
  held.clear();
  settle();
  EXPECT_EQ(manager->groups().all().size(), 1);
  EXPECT_TRUE(switches[0].infiniband().tables().multicast.empty());
}

TEST_F(Subnet, SpoiledJoinsAreRefused) {
  build_two_racks();
  manage();
  using Record = MemberRecord;
  constexpr std::uint64_t kNamed = Record::kGroup | Record::kPort | Record::kJoinState;
  const Record good{
      .group = kBroadcastGroup, .port = adapters[0].port().gids()[0], .scope_and_join_state = {0, 1}};
  const auto status = [&](Method method, std::uint64_t components, const Record& record,
                          std::size_t from = 0) {
    return status_of(ask_administrator(method, components, record, from));
  };
  Record unknown_group = good, unknown_port = good;
  unknown_group.group = kGroup;
  unknown_port.port = {};
  EXPECT_EQ(status(Method::kSet, kNamed, unknown_group), MadStatus::kInsufficientComponents);
  EXPECT_EQ(status(Method::kSet, kNamed, unknown_port), MadStatus::kInvalidGid);
  EXPECT_EQ(status(Method::kSet, kNamed | Record::kQKey, good), MadStatus::kInvalidRequest);
  EXPECT_EQ(status(Method::kDelete, kNamed, good), MadStatus::kInvalidRequest);
  EXPECT_EQ(status(Method::kSet, kNamed, good), MadStatus::kOk);
  EXPECT_EQ(status(Method::kDelete, kNamed, good, 1), MadStatus::kInvalidRequest) << "another port asks";
  EXPECT_EQ(status(Method::kDelete, kNamed, good), MadStatus::kOk);
}

TEST_F(Subnet, RandomManagementPacketsLeaveItWorking) {
  build_two_racks();
  manage();
  RandomStream random(3);
  const auto pick = [&](std::initializer_list<int> values) {
    return static_cast<std::uint8_t>(values.begin()[random.below(values.size())]);
  };
  for (int round = 0; round < 20000; ++round) {
    ManagementPacket packet{.route = {.link_layer = LinkLayer::kInfiniBand}};
    for (std::uint8_t& byte : packet.mad)
      byte = random.chance(0.7) ? 0 : random.chance(0.7) ? pick({1, 2, 3}) : pick({9, 0x80, 0xFF});
    auto header = read_as<MadHeader>(packet.mad);
    header.base_version = 1;
    header.management_class = MadClass{pick({0x01, 0x81, 0x03, 0x03, 0x04, 0x32})};
    header.class_version = header.management_class == MadClass::kAdministration ? 2 : 1;
    header.method = Method{pick({0x01, 0x01, 0x02, 0x05, 0x07, 0x12, 0x15, 0x81, 0x92})};
    header.attribute =
        pick({1, 0x11, 0x12, 0x14, 0x15, 0x16, 0x17, 0x18, 0x19, 0x1B, 0x1D, 0x20, 0x35, 0x38});
    const bool for_qp0 = is_subnet_management(header.management_class);
    // Whoever may send these may also take the subnet down.
    if (for_qp0 && header.method == Method::kSet) header.method = Method::kGet;
    write_over(packet.mad, header);
    packet.local_qp = packet.remote_qp = for_qp0 ? 0 : 1;
    packet.route.lrh = {0, 0, random.chance(0.2) ? Lid::kPermissive : Lid{pick({2, 5, 5, 6})}, lid(0)};
    adapters[0].port().send_management(packet);
    scheduler.run_for(1ms);
  }
  settle();
  EXPECT_GT(switches[0].counters(0)[SwitchCounter::kDropBadManagement], 0);
  EXPECT_TRUE(reaches(0, 3));
}

TEST_F(Subnet, RandomSettingsAreTakenOrRefusedAndAlwaysAnswered) {
  build_two_racks();
  RandomStream random(4);
  for (int round = 0; round < 5000; ++round) {
    const auto modifier =
        static_cast<std::uint32_t>(random.below(13) << (8 * random.below(4)) | random.below(13));
    Smp smp = directed(Method::kSet, static_cast<std::uint16_t>(0x10 + random.below(12)), modifier, {});
    // The first eight bytes would be an M_Key.
    for (std::size_t i = 8; i < smp.data.size(); ++i) smp.data[i] = static_cast<std::uint8_t>(random.next());
    auto& agent = (round % 2 == 0 ? nodes[0] : switch_nodes[0]).agent();
    ASSERT_TRUE(agent.answer(smp, 1));
    ASSERT_EQ(smp.header.method, Method::kGetResponse);
    scheduler.run_for(1ms);
  }
}

}  // namespace
}  // namespace cnuas::rdma::subnet
