// A queue pair's state and attributes. Its two halves, the requester and the responder, do the transport.
#pragma once

#include <optional>
#include <string>

#include "rdma/nic/dcqcn.h"
#include "rdma/nic/dma.h"
#include "rdma/nic/requester.h"
#include "rdma/nic/responder.h"
#include "rdma/nic/shared_queues.h"

namespace cnuas::rdma {

class QueuePair {
 public:
  QueuePair(Adapter& adapter, std::uint32_t number, QpSpec spec);

  void modify(const ibv_qp_attr& changes, std::uint32_t mask, const MacAddress& peer_mac);
  ibv_qp_attr query() const;
  QpReport report() const;
  void find_hangs(std::vector<Mishap>& found) const;
  void refresh_route();
  void watch_for_work();
  void report_work();

  // Nothing if the packet may come in, else why not.
  std::optional<NicCounter> admit(const Packet& packet);
  // Takes a turn at the adapter's burst.
  void transmit();
  // Does what an error has left to do. True if it needs calling again.
  bool tend();
  // For what is the fault of no request: records it, raises IBV_EVENT_QP_FATAL and flushes both queues.
  void fail(const Reason& reason);
  // For a loss or a delay that no completion will report. Each cause is recorded once.
  void note_once(Mishap::Kind kind, const Reason& reason);
  void note_silent_drop(const Reason& reason) { note_once(Mishap::Kind::kDrop, reason); }
  void note_silent_drop(NicCounter counter, const Packet& packet);

  // Congestion control, on Ethernet.
  unsigned priority() const;  // of a UD queue pair, that of its last datagram
  void answer_congestion_mark(const Packet& packet);
  bool take_cnp(const Packet& packet);  // false if it is not from the peer
  void restart_congestion_control();

  std::uint32_t number() const { return number_; }
  const QpSpec& spec() const { return spec_; }
  const ibv_qp_attr& attributes() const { return attributes_; }
  ibv_qp_state state() const { return attributes_.qp_state; }
  Transport transport() const { return transport_; }
  bool reliable() const { return transport_ == Transport::kRc; }
  Requester& requester() { return requester_; }
  Responder& responder() { return responder_; }
  const Requester& requester() const { return requester_; }

  // What follows is for the two halves.

  std::uint32_t mtu() const;
  std::uint32_t packets_for(std::uint32_t length) const { return length == 0 ? 1 : (length - 1) / mtu() + 1; }
  // The way to the connected peer.
  const Route& route() const { return route_; }
  // A packet for the peer with its route and BTH filled in. It is the same object each time.
  Packet& packet_for_peer(Operation operation, Psn psn);

  bool fetch_receive(ReceiveRequest& request);
  Access receive_access() const;

  void count_good_send() { ++good_sends_; }
  void complete_send(ibv_wc completion);
  void complete_receive(ibv_wc completion, bool solicited) {
    good_receives_ += completion.status == IBV_WC_SUCCESS ? 1 : 0;
    complete(receive_cq_, completion, solicited);
  }
  void raise(ibv_event_type event) const { spec_.on_event(event); }

  // Gives the reason why a copy that the keys allowed has failed, and notes whether the process has ended.
  Reason take_fault(const DmaFault& fault);
  // A dying process loses its memory before its queue pairs, which hardware hides by pinning. One that has
  // found its memory gone acts as if already destroyed: it sends no NAK, and its failure is withheld.
  bool is_orphaned() const { return orphaned_; }
  void withhold(Mishap mishap);
  // A forked child may have carried on with it. That shows when its completions are polled, or, if `by_age`,
  // when it has lasted longer than a process takes to die.
  void record_if_inherited(bool by_age);

  // Flushes both queues. Whoever calls it has completed the request that failed.
  void enter_error();
  // After a failed send, an unreliable queue pair goes on receiving.
  void stop_sending();

  bool scheduled = false;        // in the adapter's line for a turn
  std::unique_ptr<Dcqcn> dcqcn;  // from the first CNP on

 private:
  // The counts that must be passed for work to be new.
  struct WorkMark {
    std::uint64_t sends = 0, receives = 0, polled = 0;
  };

  void complete(CompletionQueue& cq, ibv_wc& completion, bool solicited);
  void check_values(const ibv_qp_attr& changes, std::uint32_t mask) const;
  std::uint64_t completions_polled() const { return send_cq_.polled() + receive_cq_.polled(); }
  void set_ecn_capability();
  void move_to(ibv_qp_state next, bool announce_drain);
  bool is_from_peer(const Route& arrival) const;
  std::uint16_t pkey() const;

  Adapter& adapter_;
  const std::uint32_t number_;
  const QpSpec spec_;
  const Transport transport_;
  CompletionQueue& send_cq_;
  CompletionQueue& receive_cq_;
  SharedReceiveQueue* const srq_;
  ibv_qp_attr attributes_{};
  Route route_;
  Packet outgoing_;
  bool requester_goes_first_ = false;
  bool heard_from_peer_ = false;
  bool lost_a_completion_ = false;
  bool flush_needs_explaining_ = false;
  bool orphaned_ = false;
  std::unique_ptr<Mishap> withheld_;
  std::uint64_t polled_when_withheld_ = 0;
  std::uint64_t drops_noted_ = 0;  // a bit for each Cause
  std::uint64_t good_sends_ = 0;
  std::uint64_t good_receives_ = 0;
  std::optional<WorkMark> work_mark_;
  Instant next_cnp_ = kAtOnce;
  Requester requester_;
  Responder responder_;
};

}  // namespace cnuas::rdma
