// The subnet's multicast groups, as ports join and leave them.
#pragma once

#include "rdma/subnet/sa_records.h"
#include "rdma/subnet/subnet_map.h"

namespace cnuas::rdma::subnet {

class MulticastGroups {
 public:
  struct Group {
    MemberRecord record;                  // without a port
    std::map<Gid, std::uint8_t> members;  // their join states

    MemberRecord record_for(const Gid& port, std::uint8_t join_state) const;
  };

  // The broadcast group is there from the start, and stays.
  MulticastGroups();

  // On success `record` becomes the answer. `port` is the node that it names.
  MadStatus join(MemberRecord& record, std::uint64_t components, const MappedNode& port);
  MadStatus leave(MemberRecord& record);
  // Ports that are no longer on the subnet leave their groups.
  void keep_only(const SubnetMap& map);

  const std::map<Gid, Group>& all() const { return groups_; }

 private:
  MadStatus create(MemberRecord& record, std::uint64_t components, const MappedNode& port);
  void remove_unused();

  std::map<Gid, Group> groups_;
};

}  // namespace cnuas::rdma::subnet
