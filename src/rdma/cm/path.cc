#include "rdma/cm/path.h"

#include <algorithm>

#include "rdma/nic/verb_error.h"

namespace cnuas::rdma::cm {

Path path_of(const subnet::PathRecord& record) {
  return {.source = record.source_gid,
          .destination = record.destination_gid,
          .source_lid = record.source_lid,
          .destination_lid = record.destination_lid,
          .flow_label = record.flow_label & 0xF'FFFFU,
          .hop_limit = record.hop_limit,
          .traffic_class = record.traffic_class,
          .service_level = record.service_level(),
          .pkey = record.pkey,
          .mtu = record.mtu.value(),
          .rate = record.rate.value(),
          .packet_lifetime = record.lifetime.value()};
}

subnet::PathRecord record_of(const Path& path, std::uint64_t service_id) {
  return {.service_id = service_id,
          .destination_gid = path.destination,
          .source_gid = path.source,
          .destination_lid = path.destination_lid,
          .source_lid = path.source_lid,
          .flow_label = path.flow_label,
          .hop_limit = path.hop_limit,
          .traffic_class = path.traffic_class,
          .reversible_and_count = subnet::PathRecord::kIsReversible | 1,
          .pkey = path.pkey,
          .class_and_level = path.service_level,
          .mtu = subnet::Selected::exactly(path.mtu),
          .rate = subnet::Selected::exactly(path.rate),
          .lifetime = subnet::Selected::exactly(path.packet_lifetime)};
}

std::optional<std::uint8_t> find_gid(const NicPort& port, const Gid& gid) {
  const auto found = std::find(port.gids().begin(), port.gids().end(), gid);
  if (found == port.gids().end()) return std::nullopt;
  return static_cast<std::uint8_t>(found - port.gids().begin());
}

std::uint16_t pkey_index_of(const NicPort& port, std::uint16_t pkey) {
  constexpr std::uint16_t kFullMember = 0x8000;
  const auto& table = port.settings().pkeys;
  auto found = std::find(table.begin(), table.end(), pkey | kFullMember);
  if (found == table.end()) found = std::find(table.begin(), table.end(), pkey & ~kFullMember);
  if (found == table.end() || (pkey & ~kFullMember) == 0) {
    throw VerbError(ENOENT, "the port is not in partition {:#06x}", pkey);
  }
  return static_cast<std::uint16_t>(found - table.begin());
}

ibv_ah_attr address_of(const NicPort& port, const Path& path) {
  ibv_ah_attr address{.sl = path.service_level, .static_rate = path.rate, .port_num = 1};
  if (port.link_layer() == LinkLayer::kInfiniBand) {
    address.dlid = raw(path.destination_lid);
    address.src_path_bits =
        static_cast<std::uint8_t>(raw(path.source_lid) & ((1U << port.settings().lmc) - 1));
    if (path.hop_limit <= 1 && !path.destination.is_multicast()) return address;
  }
  const auto source_index = find_gid(port, path.source);
  if (!source_index) throw VerbError(EINVAL, "the port has no GID {}", path.source.text());
  address.is_global = 1;
  address.grh = {.flow_label = path.flow_label,
                 .sgid_index = *source_index,
                 .hop_limit = path.hop_limit,
                 .traffic_class = path.traffic_class};
  std::copy(path.destination.bytes.begin(), path.destination.bytes.end(), address.grh.dgid.raw);
  return address;
}

}  // namespace cnuas::rdma::cm
