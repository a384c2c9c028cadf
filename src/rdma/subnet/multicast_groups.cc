#include "rdma/subnet/multicast_groups.h"

#include <infiniband/verbs.h>

#include "rdma/subnet/path_limits.h"
#include "rdma/subnet/subnet_agent.h"

namespace cnuas::rdma::subnet {
namespace {

constexpr std::uint32_t kBroadcastQKey = 0x0B1B;
constexpr std::uint8_t kLinkLocalScope = 2;
// Marks a group whose GID the administrator chose.
constexpr std::uint64_t kAssignedPrefix = 0xFF12'A01B'FE80'0000;
// A group lasts while it has one of these.
constexpr std::uint8_t kKeepsGroup = MemberRecord::kFullMember | MemberRecord::kSendOnlyFullMember;

bool same_partition(std::uint16_t one, std::uint16_t other) { return ((one ^ other) & 0x7FFF) == 0; }

}  // namespace

MemberRecord MulticastGroups::Group::record_for(const Gid& port, std::uint8_t join_state) const {
  MemberRecord member = record;
  member.port = port;
  member.scope_and_join_state = {record.scope_and_join_state.high(), join_state};
  return member;
}

MulticastGroups::MulticastGroups() {
  groups_[kBroadcastGroup].record = {.group = kBroadcastGroup,
                                     .qkey = kBroadcastQKey,
                                     .lid = Lid::kFirstMulticast,
                                     .mtu = Selected::exactly(IBV_MTU_2048),
                                     .pkey = kDefaultPKey,
                                     .rate = *grant_rate({}),
                                     .lifetime = *grant_lifetime({}),
                                     .scope_and_join_state = {kLinkLocalScope, 0}};
}

// IBA o15-0.2.3: the administrator chooses the components that the request leaves out.
// Departs from o15-0.1.5: of a requested GID only the first byte is checked, so one with the administrator's
// own signature, 0xA01B, is accepted.
MadStatus MulticastGroups::create(MemberRecord& record, std::uint64_t components, const MappedNode& port) {
  if ((record.join_state() & kKeepsGroup) == 0) return MadStatus::kInvalidRequest;
  if ((components & MemberRecord::kToCreate) != MemberRecord::kToCreate)
    return MadStatus::kInsufficientComponents;
  const Wishes wishes(record, components);
  const auto mtu = grant_mtu(wishes.mtu, port.own_port().mtu_capacity());
  const auto rate = grant_rate(wishes.rate);
  const auto lifetime = grant_lifetime(wishes.lifetime);
  if (!mtu || !rate || !lifetime || !same_partition(record.pkey, kDefaultPKey))
    return MadStatus::kInvalidRequest;
  if (groups_.size() == SubnetAgent::kMulticastLids) return MadStatus::kNoResources;

  std::vector<bool> taken(SubnetAgent::kMulticastLids);
  for (const auto& [gid, group] : groups_) taken[raw(group.record.lid) - raw(Lid::kFirstMulticast)] = true;
  const auto lid = static_cast<Lid>(raw(Lid::kFirstMulticast) +
                                    (std::find(taken.begin(), taken.end(), false) - taken.begin()));
  for (std::uint64_t id = raw(lid); record.group == Gid{}; ++id) {
    if (!groups_.contains(Gid::from_parts(kAssignedPrefix, id)))
      record.group = Gid::from_parts(kAssignedPrefix, id);
  }
  if (record.group.bytes[0] != 0xFF) return MadStatus::kInvalidRequest;

  groups_[record.group].record = {.group = record.group,
                                  .qkey = record.qkey,
                                  .lid = lid,
                                  .mtu = *mtu,
                                  .traffic_class = record.traffic_class,
                                  .pkey = kDefaultPKey,
                                  .rate = *rate,
                                  .lifetime = *lifetime,
                                  .level_and_flow_label = record.level_and_flow_label,
                                  .hop_limit = record.hop_limit,
                                  .scope_and_join_state = {record.group.bytes[1] & 0xFU, 0}};
  return MadStatus::kOk;
}

// IBA o15-0.2.4
MadStatus MulticastGroups::join(MemberRecord& record, std::uint64_t components, const MappedNode& port) {
  if ((components & MemberRecord::kGroup) == 0) record.group = {};
  if (!groups_.contains(record.group)) {
    if (const MadStatus status = create(record, components, port); status != MadStatus::kOk) return status;
  }
  Group& group = groups_.at(record.group);
  const auto asked = [&](std::uint64_t component) { return (components & component) != 0; };
  if (record.join_state() == 0 || (asked(MemberRecord::kQKey) && record.qkey != group.record.qkey) ||
      (asked(MemberRecord::kPKey) && !same_partition(record.pkey, group.record.pkey)) ||
      !allows(Wishes(record, components), group.record) ||
      group.record.mtu.value() > port.own_port().mtu_capacity()) {
    return MadStatus::kInvalidRequest;
  }
  record = group.record_for(record.port, group.members[record.port] |= record.join_state());
  return MadStatus::kOk;
}

// IBA o15-0.1.14. Departs from its third condition: a JoinState that also has bits which the member lacks is
// accepted.
MadStatus MulticastGroups::leave(MemberRecord& record) {
  const auto group = groups_.find(record.group);
  if (group == groups_.end()) return MadStatus::kInvalidRequest;
  auto& members = group->second.members;
  const auto member = members.find(record.port);
  if (member == members.end() || (member->second & record.join_state()) == 0)
    return MadStatus::kInvalidRequest;
  member->second &= static_cast<std::uint8_t>(~record.join_state());
  if (member->second == 0) members.erase(member);
  record = group->second.record_for(record.port, record.join_state());
  remove_unused();
  return MadStatus::kOk;
}

void MulticastGroups::keep_only(const SubnetMap& map) {
  for (auto& [gid, group] : groups_) {
    std::erase_if(group.members, [&](const auto& member) { return map.find(member.first) == nullptr; });
  }
  remove_unused();
}

void MulticastGroups::remove_unused() {
  std::erase_if(groups_, [](const auto& item) {
    return item.first != kBroadcastGroup && std::ranges::none_of(item.second.members, [](const auto& member) {
             return (member.second & kKeepsGroup) != 0;
           });
  });
}

}  // namespace cnuas::rdma::subnet
