#include "rdma/subnet/sa_queries.h"

#include "rdma/subnet/path_limits.h"
#include "rdma/subnet/rmpp.h"

namespace cnuas::rdma::subnet {
namespace {

// The widths in bits of a record's fields, in the order of the component mask. Later ones are not compared.
using Fields = std::span<const std::uint16_t>;

constexpr std::uint16_t kNodeFields[] = {16, 16, 8, 8, 8, 8, 64, 64, 64, 16, 16, 32, 8, 24, 512};
constexpr std::uint16_t kPortInfoFields[] = {16, 8, 8, 64, 64, 16, 16, 32, 16, 16, 8, 8, 8,
                                             8,  4, 4, 4,  4,  2,  3,  3,  4,  4,  4, 4, 4,
                                             4,  8, 8, 8,  4,  4,  3,  5,  4,  1,  1, 1, 1};
constexpr std::uint16_t kLidField[] = {16};
constexpr std::uint16_t kLinearFields[] = {16, 16};
constexpr std::uint16_t kMulticastFields[] = {16, 4, 3, 9};
constexpr std::uint16_t kSmInfoFields[] = {16, 16, 64, 64, 32, 4, 4};
constexpr std::uint16_t kLinkFields[] = {16, 8, 8, 16};
constexpr std::uint16_t kMemberFields[] = {128, 128, 32, 16, 2, 6, 8, 16, 2, 6, 2, 6, 4, 20, 8, 4, 4};

class Collector {
 public:
  Collector(std::uint64_t components, Bytes wanted) : components_(components), wanted_(wanted) {}

  template <typename Record>
  Record wanted() const {
    return read_as<Record>(wanted_);
  }
  std::uint64_t components() const { return components_; }
  bool asks_for(std::uint64_t component) const { return (components_ & component) != 0; }

  // Sets the kind of record. Components in `ignored` are for the caller to check.
  template <typename Record>
  void collect(Fields fields, std::uint64_t ignored = 0) {
    list_.stride = (sizeof(Record) + 7) / 8 * 8;
    compared_.assign(sizeof(Record), 0);
    for (std::size_t field = 0, bit = 0; field < fields.size(); bit += fields[field++]) {
      if (((components_ & ~ignored) >> field & 1) == 0) continue;
      for (std::size_t i = bit; i < bit + fields[field]; ++i)
        compared_[i / 8] |= static_cast<std::uint8_t>(0x80 >> i % 8);
    }
  }

  template <typename Record>
  void offer(const Record& record) {
    const Bytes bytes = bytes_of(record);
    for (std::size_t i = 0; i < bytes.size(); ++i) {
      if (((bytes[i] ^ wanted_[i]) & compared_[i]) != 0) return;
    }
    if (is_full()) return;
    list_.bytes.insert(list_.bytes.end(), bytes.begin(), bytes.end());
    list_.bytes.resize(++list_.count * list_.stride);
  }

  bool is_full() const { return list_.bytes.size() + list_.stride + sizeof(SaHeader) > kMaxRmppMessage; }

  RecordList finish() { return is_full() ? RecordList{MadStatus::kNoResources} : std::move(list_); }

 private:
  std::uint64_t components_;
  Bytes wanted_;
  std::vector<std::uint8_t> compared_;  // a mask over the record
  RecordList list_;
};

void collect_nodes(const SubnetView& subnet, Collector& found) {
  found.collect<NodeRecord>(kNodeFields);
  for (const MappedNode& node : subnet.map.nodes)
    found.offer(NodeRecord{node.lid, 0, node.info, node.description});
}

// With the modifier's top bit, the capability mask names bits that must be set, and no longer the whole
// value.
void collect_ports(const SubnetView& subnet, Collector& found, std::uint32_t modifier) {
  const bool by_bits = modifier >> 31 != 0 && found.asks_for(PortInfoRecord::kCapabilities);
  const std::uint32_t needed = by_bits ? std::uint32_t{found.wanted<PortInfoRecord>().info.capabilities} : 0;
  found.collect<PortInfoRecord>(kPortInfoFields, by_bits ? PortInfoRecord::kCapabilities : 0);
  for (const MappedNode& node : subnet.map.nodes) {
    for (std::size_t port = 0; port < node.ports.size(); ++port) {
      const PortInfo& info = node.ports[port].info;
      if ((node.is_switch() || port == node.own_number()) && (info.capabilities & needed) == needed) {
        found.offer(PortInfoRecord{node.lid, static_cast<PortNumber>(port), 0, info});
      }
    }
  }
}

void collect_links(const SubnetView& subnet, Collector& found) {
  found.collect<LinkRecord>(kLinkFields);
  for (const MappedNode& node : subnet.map.nodes) {
    for (std::size_t port = 1; port < node.ports.size(); ++port) {
      if (const auto& peer = node.ports[port].peer) {
        found.offer(LinkRecord{node.lid, static_cast<PortNumber>(port), peer->port,
                               subnet.map.nodes[peer->node].lid});
      }
    }
  }
}

void collect_switches(const SubnetView& subnet, Collector& found) {
  found.collect<SwitchInfoRecord>(kLidField);
  for (const MappedNode& node : subnet.map.nodes) {
    if (node.is_switch()) found.offer(SwitchInfoRecord{node.lid, 0, node.switch_info});
  }
}

void collect_linear_tables(const SubnetView& subnet, Collector& found) {
  found.collect<LinearRecord>(kLinearFields);
  for (const MappedNode& node : subnet.map.nodes) {
    for (std::size_t first = 0; first < node.linear.size(); first += LinearBlock::kLids) {
      found.offer(LinearRecord{node.lid, static_cast<std::uint16_t>(first / LinearBlock::kLids), 0,
                               read_as<LinearBlock>(Bytes(node.linear).subspan(first))});
    }
  }
}

void collect_multicast_tables(const SubnetView& subnet, Collector& found) {
  found.collect<MulticastRecord>(kMulticastFields);
  for (const MappedNode& node : subnet.map.nodes) {
    for (const auto& [modifier, block] : node.multicast) {
      found.offer(MulticastRecord{node.lid, static_cast<std::uint16_t>(modifier >> 16 | modifier), 0, block});
    }
  }
}

// A group with no members has one record, with no port.
void collect_members(const SubnetView& subnet, Collector& found) {
  using Record = MemberRecord;
  found.collect<Record>(kMemberFields, Record::kMtuSelector | Record::kMtu | Record::kRateSelector |
                                           Record::kRate | Record::kLifetimeSelector | Record::kLifetime);
  const Wishes wishes(found.wanted<Record>(), found.components());
  for (const auto& [gid, group] : subnet.groups.all()) {
    if (!allows(wishes, group.record)) continue;
    if (group.members.empty()) found.offer(group.record);
    for (const auto& [port, join_state] : group.members) found.offer(group.record_for(port, join_state));
  }
}

std::vector<const MappedNode*> path_ends(const SubnetMap& map, const Gid* gid, std::optional<Lid> lid) {
  std::vector<const MappedNode*> ends;
  const auto consider = [&](const MappedNode* node) {
    if (node != nullptr && (!lid || node->lid == lid)) ends.push_back(node);
  };
  if (gid != nullptr) {
    consider(map.find(*gid));
  } else {
    for (const MappedNode& node : map.nodes) consider(&node);
  }
  return ends;
}

// There is one path between two ports, since each has one LID. Switches take any MTU.
void collect_paths(const SubnetView& subnet, Collector& found) {
  using Record = PathRecord;
  found.collect<Record>({});
  const auto wanted = found.wanted<Record>();
  const auto given = [&](std::uint64_t component, auto value) {
    return found.asks_for(component) ? value : decltype(value){};
  };
  const Wishes wishes(wanted, found.components());
  const auto rate = grant_rate(wishes.rate);
  const auto lifetime = grant_lifetime(wishes.lifetime);
  if (!rate || !lifetime || (found.asks_for(Record::kPKey) && (wanted.pkey | 0x8000) != kDefaultPKey)) return;

  const auto sources = path_ends(subnet.map, given(Record::kSourceGid, &wanted.source_gid),
                                 given(Record::kSourceLid, std::optional<Lid>(wanted.source_lid)));
  const auto destinations =
      path_ends(subnet.map, given(Record::kDestinationGid, &wanted.destination_gid),
                given(Record::kDestinationLid, std::optional<Lid>(wanted.destination_lid)));
  for (const MappedNode* source : sources) {
    if (found.is_full()) return;
    for (const MappedNode* destination : destinations) {
      const auto mtu = grant_mtu(
          wishes.mtu, std::min(source->own_port().mtu_capacity(), destination->own_port().mtu_capacity()));
      if (!mtu) continue;
      found.offer(Record{.service_id = given(Record::kServiceId, wanted.service_id),
                         .destination_gid = destination->gid(),
                         .source_gid = source->gid(),
                         .destination_lid = destination->lid,
                         .source_lid = source->lid,
                         .flow_label = given(Record::kFlowLabel, wanted.flow_label),
                         .hop_limit = given(Record::kHopLimit, wanted.hop_limit),
                         .traffic_class = given(Record::kTrafficClass, wanted.traffic_class),
                         .reversible_and_count = Record::kIsReversible,
                         .pkey = kDefaultPKey,
                         .class_and_level = given(Record::kServiceLevel, wanted.service_level()),
                         .mtu = *mtu,
                         .rate = *rate,
                         .lifetime = *lifetime});
    }
  }
}

}  // namespace

// The records of IBA 15.2.5. Departs from C14-72.1.1: there is no InformInfo (13.4.8.3), so nobody is told of
// a port that appears.
RecordList find_records(const SubnetView& subnet, const SaHeader& request, Bytes wanted) {
  Collector found(request.components, wanted);
  switch (request.header.attribute) {
    case ClassPortInfo::kId: {
      constexpr std::uint16_t kMulticastAndMaskMatch = 1 << 9 | 1 << 13;
      constexpr std::uint32_t kSendOnlyFullMembers = 1 << 12 << 5;
      ClassPortInfo info{.class_version = kSaClassVersion, .capabilities = kMulticastAndMaskMatch};
      info.response_time = info.response_time | kSendOnlyFullMembers;
      found.collect<ClassPortInfo>({});
      found.offer(info);
      break;
    }
    case SmInfoRecord::kId:
      found.collect<SmInfoRecord>(kSmInfoFields);
      found.offer(SmInfoRecord{subnet.map.nodes.front().lid, 0, subnet.manager});
      break;
    case NodeRecord::kId: collect_nodes(subnet, found); break;
    case PortInfoRecord::kId: collect_ports(subnet, found, request.header.modifier); break;
    case LinkRecord::kId: collect_links(subnet, found); break;
    case SwitchInfoRecord::kId: collect_switches(subnet, found); break;
    case LinearRecord::kId: collect_linear_tables(subnet, found); break;
    case MulticastRecord::kId: collect_multicast_tables(subnet, found); break;
    case MemberRecord::kId: collect_members(subnet, found); break;
    case PathRecord::kId: collect_paths(subnet, found); break;
    default: return {MadStatus::kUnsupportedAttribute};
  }
  return found.finish();
}

}  // namespace cnuas::rdma::subnet
