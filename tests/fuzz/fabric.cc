#include "fabric.h"

#include "rdma/subnet/sa_records.h"

namespace cnuas::fuzz {

using namespace std::chrono_literals;
using namespace rdma;
using namespace rdma::subnet;

namespace {

constexpr std::size_t kPorts = 3;
constexpr std::uint32_t kLids = 6;  // a few more than there are nodes

Lid any_lid(Input& input) { return static_cast<Lid>(input.below(kLids)); }

Gid any_adapter(Input& input) {
  const MacAddress mac = adapter_config(LinkLayer::kInfiniBand, input.pick<std::uint8_t>({1, 2, 3})).mac;
  return Gid::from_parts(kLinkLocalPrefix, eui64_of(mac));
}

MadMessage make_smp(Input& input) {
  const bool directed = input.one_in(2);
  Smp smp{.header = {.management_class = directed ? MadClass::kSubnetDirected : MadClass::kSubnetByLid,
                     .method = input.pick({Method::kGet, Method::kSet, Method::kTrap, Method::kTrapRepress}),
                     .attribute = input.pick({PortInfo::kId, Notice::kId, NodeDescription::kId, NodeInfo::kId,
                                              SwitchInfo::kId, GuidInfo::kId, PKeyBlock::kId, LaneTable::kId,
                                              ArbitrationBlock::kId, LinearBlock::kId, MulticastBlock::kId,
                                              SmInfo::kId}),
                     .modifier = static_cast<std::uint32_t>(input.odd_number())},
          .directed_source = Lid::kPermissive,
          .directed_destination = Lid::kPermissive};
  input.spoil(smp.data);
  if (!directed) return {{any_lid(input), 0}, buffer_of(smp)};
  smp.header.hop_count = static_cast<std::uint8_t>(input.below(4));
  for (std::size_t hop = 1; hop <= smp.header.hop_count; ++hop)
    smp.initial_path[hop] = static_cast<std::uint8_t>(1 + input.below(kPorts));
  return {{}, buffer_of(smp)};
}

MadMessage make_query(Input& input) {
  SaHeader prefix;
  prefix.header.method = input.pick({Method::kGetTable, Method::kGet, Method::kSet, Method::kDelete});
  prefix.header.attribute =
      input.pick({PathRecord::kId, MemberRecord::kId, MemberRecord::kId, NodeRecord::kId, PortInfoRecord::kId,
                  SwitchInfoRecord::kId, LinearRecord::kId, MulticastRecord::kId, SmInfoRecord::kId,
                  LinkRecord::kId, ClassPortInfo::kId});
  prefix.components = input.one_in(2) ? input.odd_number() : 0;
  const MadAddress administrator{Lid{1}, 1};
  if (prefix.header.attribute == PathRecord::kId) {
    const PathRecord path{.destination_gid = any_adapter(input),
                          .source_gid = any_adapter(input),
                          .destination_lid = any_lid(input),
                          .source_lid = any_lid(input),
                          .pkey = kDefaultPKey};
    return {administrator, buffer_of(prefix, path)};
  }
  if (prefix.header.attribute != MemberRecord::kId)
    return {administrator, buffer_of(prefix, Big<Lid>(any_lid(input)))};
  MemberRecord member{.group = kBroadcastGroup,
                      .port = any_adapter(input),
                      .pkey = kDefaultPKey,
                      .scope_and_join_state = {2, input.pick({1U, 2U, 4U, 8U})}};
  member.group.bytes.back() -= static_cast<std::uint8_t>(input.below(3));
  prefix.components = prefix.components ^ (MemberRecord::kGroup | MemberRecord::kPort |
                                           MemberRecord::kJoinState | MemberRecord::kToCreate);
  return {administrator, buffer_of(prefix, member)};
}

MadMessage make_counter_request(Input& input) {
  const MadHeader header{.management_class = MadClass::kPerformance,
                         .method = input.pick({Method::kGet, Method::kSet}),
                         .attribute = input.pick<std::uint16_t>({0x12, 0x1D, ClassPortInfo::kId})};
  const std::array<std::uint8_t, 41> reserved{};
  const std::array<std::uint8_t, 3> port_and_counters{static_cast<std::uint8_t>(input.below(kPorts + 2)),
                                                      0xFF, 0xFF};
  return {{any_lid(input), 1}, buffer_of(header, reserved, port_and_counters)};
}

}  // namespace

MadMessage make_request(Input& input) {
  MadMessage request = input.pick({make_smp, make_smp, make_query, make_query, make_counter_request})(input);
  request.bytes.resize(kMadSize);
  request.bytes[offsetof(MadHeader, attribute) - 1] = input.byte();  // the end of the transaction id
  return request;
}

Fabric::Fabric(Scheduler& scheduler, Nic& first, Nic& second, std::size_t switch_count, const Dcb& dcb)
    : scheduler_(scheduler) {
  for (std::size_t index = 0; index < switch_count; ++index) {
    switches.emplace_back(scheduler, SwitchConfig{.name = "s",
                                                  .guid = 0x1000 + index,
                                                  .port_count = kPorts,
                                                  .console_port = std::nullopt,
                                                  .dcb = dcb});
  }
  if (first.port().link_layer() == LinkLayer::kInfiniBand) {
    for (Nic* adapter : {&first, &second}) nodes.emplace_back(scheduler, *adapter);
    for (Switch& device : switches) nodes.emplace_back(scheduler, device);
  }
  for (std::size_t index = 1; index < switch_count; ++index)
    switches[index - 1].port(1).plug_into(switches[index].port(0));
  first.port().cable().plug_into(switches.front().port(0));
  second.port().cable().plug_into(switches.back().port(1));
}

void Fabric::bring_up(bool tampered) {
  if (nodes.empty()) return;
  manager.emplace(scheduler_, nodes[2]);
  int timers_left = 3000;
  scheduler_.run_until([&] { return manager->settled() || timers_left-- == 0; }, 30s);
  CNUAS_CHECK(tampered || manager->settled());
}

}  // namespace cnuas::fuzz
