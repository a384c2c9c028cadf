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
  // Calls `then` when all that the visits have put in the queue is done.
  void for_each_node(const std::function<void(std::size_t)>& visit, const std::function<void()>& then,
                     std::size_t next = 0);
  void write_address(std::size_t index);
  void write_table(MappedNode& node, std::uint16_t top_lid);
  void raise_ports(PortState state);
  void raise_ports_of(std::size_t index, PortState state);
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
