// Inside the NIC: the tables that its queue pairs share, and the engine that gives them turns.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "rdma/nic/burst.h"
#include "rdma/nic/queue_pair.h"
#include "rdma/nic/shared_queues.h"

namespace cnuas::rdma {

struct ProtectionDomain {
  std::uint32_t users = 0;
};

struct AddressHandle {
  std::uint32_t pd = 0;
  ibv_ah_attr address{};
  Route route;
  Route route_from_qp0;  // as of its last use there
};

struct Adapter final : NicPort::Demultiplexer {
  Adapter(Scheduler& clock, NicConfig configuration);

  void receive(const Packet& packet, Bytes frame) override;
  void end_of_batch() override;
  bool has_qp(std::uint32_t number) const override { return qps.find(number) != nullptr; }
  bool has_joined(const Gid& group) const override { return groups.contains(group); }

  // Gives the queue pair a turn at sending, after those that are waiting already.
  void schedule(QueuePair& qp);
  // Has QueuePair::tend() called soon, and again for as long as it asks.
  void watch(const QueuePair& qp);

  void count(NicCounter counter) { port.counters().add(counter); }
  void record_mishap(std::uint32_t qp, std::string what);

  Scheduler& scheduler;
  const NicConfig config;
  NicPort port;
  Burst burst{port};
  // Holds one queue pair's writes, from its requester or its responder, until that half is settled.
  DmaQueue incoming{DmaQueue::Direction::kToMemory};

  Numbered<ProtectionDomain> pds;
  MemoryKeys keys;
  Numbered<CompletionQueue> cqs;
  Numbered<SharedReceiveQueue> srqs;
  Numbered<AddressHandle> address_handles;
  Numbered<QueuePair> qps;
  std::map<Gid, std::set<std::uint32_t>> groups;
  std::deque<Mishap> mishaps;

 private:
  void deliver(std::uint32_t number, const Packet& packet, Bytes frame);
  void transmit_slice();
  void tend_watched();
  void refresh_routes();

  QueuePair* unsettled_ = nullptr;
  bool unsettled_is_requester_ = false;
  std::deque<std::uint32_t> ready_;
  Timer transmit_;
  std::set<std::uint32_t> watched_;
  Duration watch_interval_{};
  Timer watch_;
  Subscription settings_subscription_;
  Subscription credit_subscription_;
};

}  // namespace cnuas::rdma
