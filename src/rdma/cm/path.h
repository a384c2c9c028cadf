#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <optional>

#include "base/clock.h"
#include "rdma/nic/nic_port.h"
#include "rdma/subnet/sa_records.h"

namespace cnuas::rdma::cm {

// The way from one of our ports to a peer: a path record, which on RoCE we make up ourselves.
struct Path {
  Gid source;
  Gid destination;
  Lid source_lid = Lid::kNone;
  Lid destination_lid = Lid::kNone;
  std::uint32_t flow_label = 0;
  std::uint8_t hop_limit = 0;
  std::uint8_t traffic_class = 0;
  std::uint8_t service_level = 0;
  std::uint16_t pkey = kDefaultPKey;
  std::uint8_t mtu = IBV_MTU_1024;
  std::uint8_t rate = 0;
  std::uint8_t packet_lifetime = 0;  // a time code
};

Path path_of(const subnet::PathRecord& record);
subnet::PathRecord record_of(const Path& path, std::uint64_t service_id);

// Times travel as five-bit codes for 4.096 us x 2^code.
constexpr Duration duration_of(std::uint8_t time_code) {
  return Duration(std::int64_t{4096} << (time_code & 31));
}

std::optional<std::uint8_t> find_gid(const NicPort& port, const Gid& gid);
// These two throw VerbError if the port lacks the P_Key, or the path's source GID.
std::uint16_t pkey_index_of(const NicPort& port, std::uint16_t pkey);
ibv_ah_attr address_of(const NicPort& port, const Path& path);

}  // namespace cnuas::rdma::cm
