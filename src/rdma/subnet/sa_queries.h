// The subnet administrator's answers to Get and GetTable.
#pragma once

#include "rdma/subnet/multicast_groups.h"

namespace cnuas::rdma::subnet {

struct SubnetView {
  const SubnetMap& map;
  const MulticastGroups& groups;
  SmInfo manager;
};

struct RecordList {
  MadStatus status = MadStatus::kOk;
  std::size_t stride = 0;  // a multiple of eight
  std::size_t count = 0;
  std::vector<std::uint8_t> bytes;
};

// `wanted` is the request's record.
RecordList find_records(const SubnetView& subnet, const SaHeader& request, Bytes wanted);

}  // namespace cnuas::rdma::subnet
