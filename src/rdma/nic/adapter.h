// Inside the NIC: the tables that its queue pairs share, and the engine that gives them turns.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "rdma/nic/burst.h"
#include "rdma/nic/pacer.h"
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

  void receive(const Packet& packet, const Frame& frame) override;
  void end_of_batch() override;
  bool has_qp(std::uint32_t number) const override { return qps.find(number) != nullptr; }
  bool has_joined(const Gid& group) const override { return groups.contains(group); }

  // Gives the queue pair a turn at sending, after those that are waiting already.
  void schedule(QueuePair& qp);
  // Has QueuePair::tend() called soon, and again for as long as it asks.
  void watch(const QueuePair& qp);

  void count(NicCounter counter) { port.counters().add(counter); }
  void record(Mishap mishap);
  void record_hangs(const QueuePair& qp);
  void remember_destroyed(QueuePair& qp);

  // The link's settings, if it has a rate or PFC.
  const Dcb* paced_link() const { return pacer_ ? &pacer_->link() : nullptr; }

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
  Observers<const Mishap&> mishap_observers;
  Observers<const VerbCall&> success_observers;
  std::deque<QpReport> destroyed_qps;  // the latest first
  std::function<void(std::string_view)> verb_gate;

 private:
  void deliver(std::uint32_t number, const Packet& packet, const Frame& frame);
  void turn_away(QueuePair* qp, const Packet& packet, NicCounter reason);
  void follow_link_settings();
  void transmit_slice();
  void tend_watched();
  void refresh_routes();

  QueuePair* unsettled_ = nullptr;
  bool unsettled_is_requester_ = false;
  std::deque<std::uint32_t> ready_;
  std::unique_ptr<Pacer> pacer_;
  Timer transmit_;
  std::uint32_t last_unknown_qp_ = 0;
  std::set<std::uint32_t> watched_;
  Duration watch_interval_{};
  Timer watch_;
  Subscription settings_subscription_;
  Subscription credit_subscription_;
  Subscription resume_subscription_;
  Subscription dcb_subscription_;
};

}  // namespace cnuas::rdma
