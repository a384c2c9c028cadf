// The integrated subnet manager and administrator. It runs on a switch, as a managed switch's does, and knows
// only what SMPs tell it.
#pragma once

#include "rdma/subnet/managed_node.h"
#include "rdma/subnet/multicast_groups.h"
#include "rdma/subnet/sweep.h"

namespace cnuas::rdma::subnet {

class SubnetManager {
 public:
  // The highest, so that an OpenSM which finds us stands by.
  static constexpr std::uint8_t kPriority = 15;

  // It starts to sweep at once. `home` is a switch, and must outlive it.
  SubnetManager(Scheduler& scheduler, ManagedNode& home);
  ~SubnetManager();

  // It also sweeps by itself, when a trap or its regular look at the switches shows a change.
  void request_sweep();
  // Whether the last sweep succeeded, and no other is due or under way.
  bool settled() const { return !busy_ && !sweep_wanted_ && last_failure_.empty(); }
  // Told when a sweep has ended, well or badly.
  Observers<>& sweep_observers() { return sweep_observers_; }

  // As of the last sweep that succeeded.
  const SubnetMap& map() const { return map_; }
  const MulticastGroups& groups() const { return groups_; }
  std::uint64_t sweeps() const { return sweeps_; }
  std::uint64_t smps_sent() const { return queue_.sent(); }
  Duration last_sweep_time() const { return last_sweep_time_; }
  // Empty if the last sweep succeeded.
  const std::string& last_failure() const { return last_failure_; }

 private:
  void work();
  void finish_sweep(SubnetMap map);
  void write_groups(const std::function<void()>& then);
  void look_for_changes();
  void fail(const SmpQueue::Path& path, const std::string& problem);

  SmInfo own_info() const;
  void serve_smp(MadAgent& agent, MadMessage message);
  void serve_query(const MadMessage& request);
  void serve_held_queries();
  MadStatus change_membership(const SaHeader& request, Lid sender, MemberRecord& record);

  Scheduler& scheduler_;
  ManagedNode& home_;
  SmpQueue queue_;
  MadAgent by_lid_;
  MadAgent directed_;
  MadAgent administrator_;

  LidBook lids_;
  SubnetMap map_;
  MulticastGroups groups_;
  std::unique_ptr<Sweep> sweep_;
  // After a failure, nothing is known of what the switches' tables hold.
  const SubnetMap unknown_;
  std::size_t multicast_blocks_used_ = 1;
  // A port that a sweep makes active may ask at once, about nodes that are not on the old map.
  std::vector<MadMessage> held_queries_;
  // A join is answered once the switches know of it, so that the first packet sent to the group arrives.
  std::vector<MadMessage> held_responses_;

  bool busy_ = false;
  bool sweeping_ = false;
  bool sweep_wanted_ = true;
  std::uint64_t sweeps_ = 0;
  Instant sweep_start_;
  Duration last_sweep_time_{};
  Duration retry_delay_{};
  std::string last_failure_;
  // One node that keeps failing is left out until the next sweep is asked for, so that the rest are served.
  std::set<SmpQueue::Path> failed_once_;
  std::set<SmpQueue::Path> shunned_;
  Observers<> sweep_observers_;
  Timer work_;
  Timer regular_look_;
};

}  // namespace cnuas::rdma::subnet
