// One pass of the subnet manager over its subnet: find the nodes, give them LIDs, route, and bring ports up.
#pragma once

#include <set>

#include "rdma/subnet/routing.h"
#include "rdma/subnet/smp_queue.h"

namespace cnuas::rdma::subnet {

// Every port GUID that has ever been given a LID, so that a node which comes back gets the same one.
class LidBook {
 public:
  // `held` is what the port has now; it keeps that unless it is another's. kNone if all are taken.
  Lid assign(std::uint64_t guid, Lid held);

 private:
  std::unordered_map<std::uint64_t, Lid> lids_;
  std::set<Lid> taken_;
  std::uint16_t lowest_free_ = 1;
};

// It starts when it is made. Destroy it only after `on_done`, or with the queue cleared.
class Sweep {
 public:
  // Only what differs from `before` is written to the switches' tables. What lies at the end of a
  // `shunned` path is left out.
  Sweep(SmpQueue& queue, LidBook& lids, const SubnetMap& before, std::set<SmpQueue::Path> shunned,
        std::function<void(SubnetMap)> on_done);

 private:
  void arrive(const NodeInfo& info, const SmpQueue::Path& path, std::optional<LinkEnd> from);
  void describe(std::size_t index);
  void explore(LinkEnd from);
  void assign_lids();
  void route();
  void write_addresses();
  void write_tables();
  void raise_ports(PortState state);
  void write_port(LinkEnd end, PortInfo info, std::uint8_t state);

  SmpQueue& queue_;
  LidBook& lids_;
  const SubnetMap& before_;
  std::set<SmpQueue::Path> shunned_;
  std::function<void(SubnetMap)> on_done_;
  SubnetMap map_;
  std::optional<Router> router_;
};

}  // namespace cnuas::rdma::subnet
