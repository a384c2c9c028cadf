// The commands for RDMA, and all that a guest has made with them.
#pragma once

#include <map>
#include <set>

#include "rdma/function/guest_queues.h"
#include "rdma/nic/nic.h"

namespace cnuas::rdma::function {

inline constexpr std::string_view kUnnamedCommand = "a command of the driver's";
// The verb behind a command, or kUnnamedCommand.
VerbCall call_of(const cnuas_command& command);

// The adapter serves this guest alone, so its numbers are the guest's too.
class Verbs {
 public:
  Verbs(Scheduler& scheduler, Nic& nic, pci::Bus& bus, DriverMemory& memory,
        const cnuas_ring_spec& async_events, const cnuas_ring_spec& completion_events);
  // Destroys whatever the guest has left.
  ~Verbs();

  // Throws VerbError.
  void execute(cnuas_command& command);

 private:
  // The handlers of an object's events are made before it has a number, and so refer to this one.
  struct Cq {
    GuestCompletionQueue queue;
    std::uint32_t number = 0;
  };
  struct Srq {
    GuestReceiveQueue queue;
    std::uint32_t number = 0;
  };
  struct Qp {
    GuestSendQueue sends;
    std::optional<GuestReceiveQueue> receives;
    std::unique_ptr<Timer> second_look;
    std::uint32_t number = 0;
  };

  void execute_on_queue(cnuas_command& command);
  std::uint32_t register_region(const cnuas_mr_spec& spec);
  std::uint32_t allocate_fast_region(const cnuas_mr_spec& spec);
  std::uint32_t allocate_window(const cnuas_mw_spec& spec);
  std::uint32_t create_cq(const cnuas_ring_spec& spec);
  std::uint32_t create_srq(const cnuas_srq_spec& spec);
  std::uint32_t create_qp(const cnuas_qp_spec& spec);
  EventHandler reporter(cnuas_event_subject subject, const std::uint32_t& number);

  Scheduler& scheduler_;
  Nic& nic_;
  const NicLimits& limits_;
  DriverMemory& memory_;
  EventQueue async_events_;
  EventQueue completion_events_;
  Subscription port_events_;

  std::set<std::uint32_t> pds_;
  // Keys are held without their last byte, which changes.
  std::map<std::uint32_t, Lease> regions_;
  std::set<std::uint32_t> windows_;
  std::set<std::uint32_t> address_handles_;
  std::map<std::uint32_t, std::unique_ptr<Cq>> cqs_;
  std::map<std::uint32_t, std::unique_ptr<Srq>> srqs_;
  std::map<std::uint32_t, std::unique_ptr<Qp>> qps_;
  std::set<std::pair<std::uint32_t, Gid>> memberships_;
};

}  // namespace cnuas::rdma::function
