// CnuasNIC: one RDMA adapter. Front ends drive it through the commands below, give it memory as an
// AddressSpace and work as queues, and get its interrupts as callbacks.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "rdma/nic/address_space.h"
#include "rdma/nic/nic_port.h"
#include "rdma/nic/queues.h"
#include "rdma/nic/verb_error.h"

namespace cnuas::rdma {

// Interrupts. They come from inside the model, so a handler must not call a command.
using EventHandler = std::function<void(ibv_event_type)>;

struct RegionSpec {
  std::uint32_t pd = 0;
  std::uint32_t access = 0;  // IBV_ACCESS_*
  std::uint64_t iova = 0;    // the address by which requests name its first byte
  std::shared_ptr<AddressSpace> space;
  std::vector<Extent> extents;
};

// The queues named in these three must outlive the object that is made from them.
struct CqSpec {
  CompletionSink* sink = nullptr;
  std::function<void()> on_completion;  // once per request_notification()
  EventHandler on_event;
  bool has_channel = false;           // the program means to sleep on it, as far as the front end knows
  std::function<bool()> has_sleeper;  // whether it is seen to sleep there now; null if that cannot be seen
};

struct SrqSpec {
  std::uint32_t pd = 0;
  ReceiveQueue* queue = nullptr;
  EventHandler on_event;
};

struct QpSpec {
  ibv_qp_type type = IBV_QPT_RC;
  std::uint32_t pd = 0;
  std::uint32_t send_cq = 0;
  std::uint32_t receive_cq = 0;
  bool signal_all = false;
  SendQueue* send_queue = nullptr;
  ReceiveQueue* receive_queue = nullptr;  // if null, receives come from `srq`
  std::uint32_t srq = 0;
  EventHandler on_event;
  // For reports only.
  int owner = 0;  // a process id
  std::uint32_t send_depth = 0;
  // 0 or 1, for a guest's QP0 or QP1. It is UD, and gets all management datagrams but those for the
  // adapter's own subnet and performance agents.
  std::optional<std::uint32_t> management_number;
};

struct QpReport {
  std::uint32_t number = 0;
  ibv_qp_type type = IBV_QPT_RC;
  int owner = 0;
  ibv_qp_attr attributes{};
  std::size_t sends_in_flight = 0;
  std::uint32_t first_send_psn = 0;  // as the program gave them, while `attributes` has the current ones
  std::uint32_t first_receive_psn = 0;
  std::uint16_t pkey = 0;
  std::uint32_t receives_posted = 0;
  bool shares_receives = false;
  bool heard_from_peer = false;
  bool destroyed = false;
  std::uint64_t dcqcn_bits_per_second = 0;  // 0 unless a CNP has slowed it
};

struct ResourceCounts {
  std::size_t pds = 0, memory_keys = 0, cqs = 0, srqs = 0, qps = 0, address_handles = 0;
};

struct Adapter;

// Commands finish at once or throw VerbError. Objects are named by number, and but for QP0, 0 names none.
class Nic {
 public:
  Nic(Scheduler& scheduler, NicConfig config);
  ~Nic();

  const NicConfig& config() const;
  NicPort& port();
  const NicPort& port() const;

  std::uint32_t allocate_pd();
  void free_pd(std::uint32_t pd);

  // One key serves as both lkey and rkey.
  std::uint32_t register_region(RegionSpec spec);
  // It covers nothing until a kRegisterRequest, and can be invalidated and registered again.
  std::uint32_t allocate_fast_region(std::uint32_t pd, std::uint32_t max_extents);
  void deregister_region(std::uint32_t key);
  std::uint32_t allocate_window(std::uint32_t pd, ibv_mw_type type);
  void free_window(std::uint32_t key);

  std::uint32_t create_cq(CqSpec spec);
  void request_notification(std::uint32_t cq, bool solicited_only);
  void destroy_cq(std::uint32_t cq);

  std::uint32_t create_srq(SrqSpec spec);
  void set_srq_limit(std::uint32_t srq, std::uint32_t limit);
  std::uint32_t srq_limit(std::uint32_t srq) const;
  void destroy_srq(std::uint32_t srq);

  // On Ethernet the front end finds `peer_mac` first: from port().neighbours(), or from a guest's kernel.
  std::uint32_t create_address_handle(std::uint32_t pd, const ibv_ah_attr& address,
                                      const MacAddress& peer_mac);
  void destroy_address_handle(std::uint32_t handle);

  std::uint32_t create_qp(QpSpec spec);
  void modify_qp(std::uint32_t qp, const ibv_qp_attr& attributes, std::uint32_t mask,
                 const MacAddress& peer_mac);
  ibv_qp_attr query_qp(std::uint32_t qp) const;
  void destroy_qp(std::uint32_t qp);
  void attach_multicast(std::uint32_t qp, const Gid& group, Lid lid);
  void detach_multicast(std::uint32_t qp, const Gid& group);

  // There may be new work on the queue pair. An unknown number is ignored.
  void ring_doorbell(std::uint32_t qp);

  std::vector<QpReport> qps() const;
  // Also finds the last few that were destroyed.
  std::optional<QpReport> find_qp(std::uint32_t number) const;
  ResourceCounts resource_counts() const;
  // The most recent ones, oldest first.
  const std::deque<Mishap>& mishaps() const;
  void record_mishap(std::uint32_t qp, std::string what);
  void record(Mishap mishap);
  void record_refusal(const VerbCall& call, const VerbError& refusal);
  // Front ends tell these of each call that succeeds, which may show an earlier refusal to have been
  // harmless.
  Observers<const VerbCall&>& success_observers();
  // After watch_for_work(), those observers are also told of kCompletedWork, once for each of the process's
  // queue pairs that has done some since. That happens in report_work(), or as the queue pair is destroyed.
  void watch_for_work(int process);
  void report_work();
  // Records what befell queue pairs whose memory's process has ended, if another has carried on with them.
  void record_inherited_failures();
  // Told from inside the model, before a failure takes effect, so they may look but not command.
  Observers<const Mishap&>& mishap_observers();
  // What looks stuck now. A queue pair that is destroyed in such a state leaves a mishap.
  std::vector<Mishap> hangs() const;

  // For injected faults. Front ends call admit_verb() before each verb, and the adapter does so itself with
  // "ibv_post_send" for each request. The gate refuses one by throwing VerbError.
  void set_verb_gate(std::function<void(std::string_view verb)> gate);
  void admit_verb(std::string_view verb) const;
  // Raises IBV_EVENT_QP_FATAL and flushes it. False if it is in RESET or in error, or is QP0 or QP1.
  bool break_qp(std::uint32_t qp, const std::string& reason);

 private:
  std::unique_ptr<Adapter> adapter_;
};

}  // namespace cnuas::rdma
