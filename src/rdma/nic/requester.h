// The half of a queue pair that carries out its send queue: requester_send.cc turns requests into packets,
// and requester_complete.cc turns responses, or their absence, into completions and retries.
#pragma once

#include <string>

#include "base/scheduler.h"
#include "rdma/nic/nic.h"
#include "rdma/nic/work.h"

namespace cnuas::rdma {

class QueuePair;

class Requester {
 public:
  Requester(Adapter& adapter, QueuePair& qp);

  void start_at(Psn psn);
  void reset();
  // Raises IBV_EVENT_SQ_DRAINED once nothing is in flight.
  void announce_drain();

  // Sends until the adapter's slice is full or nothing more may go.
  void transmit();

  // Takes a response. What it brings reaches memory and the completion queue at settle().
  void receive(const Packet& packet);
  void settle();

  // Completes everything, fetched or not, with IBV_WC_WR_FLUSH_ERR.
  void flush();

  Psn next_psn() const { return progress_.fresh_psn; }
  std::size_t in_flight() const { return works_.size(); }
  // Why the queue will not move, if that is so or has been since before `long_ago`.
  std::optional<Reason> find_hang(Instant long_ago) const;

 private:
  // Where the queue stands. The PSNs are in this order: unacknowledged <= send <= fresh <= unassigned.
  struct Progress {
    Psn unacknowledged_psn;
    Psn send_psn;              // goes back for a retry
    Psn asked_psn;             // after the last packet that asked for an answer, since going back
    Psn fresh_psn;             // the first that was never sent
    Psn unassigned_psn;        // the first that no fetched request has
    std::size_t finished = 0;  // works at the front that only wait to be completed
    std::size_t cursor = 0;    // the work that send_psn is in
    std::uint64_t fetches_started = 0;
    std::uint64_t fetches_finished = 0;
    std::uint32_t unreleased = 0;  // completed without a CQE, and so still holding their places in the queue
    std::uint8_t retries = 0;      // these two since the last progress
    std::uint8_t rnr_retries = 0;
    bool recovering = false;  // we have gone back, and responses to the first attempt may still arrive
    bool waiting_after_rnr = false;
    bool announce_drain = false;
    Instant ack_deadline = kNever;
    Instant last_moved;          // or got work, having had none
    std::uint8_t rnr_timer = 0;  // of the last RNR NAK
    std::uint32_t rnr_naks = 0;  // since then, or since the peer fell silent
  };

  bool fetch();
  void prepare(Work& work);
  void pass_gate(Work& work);
  void check_buffers(Work& work);
  bool may_start(const Work& work) const;
  void carry_out_locally(Work& work);
  void emit_next_packet(Work& work);
  const Route* address_datagram(Work& work, Packet& packet);
  void fill_payload(Work& work, std::uint32_t offset, MutableBytes payload);

  bool acknowledge_before(Psn psn);
  void note_progress(Psn unacknowledged);
  void receive_nak(const Packet& packet);
  void receive_data(const Packet& packet);
  void note_rnr_stall();
  void back_off(std::uint8_t timer_code);
  void retry_once(NicCounter cause);
  void retry();
  std::string describe_wait() const;
  void go_back();
  bool is_owed_an_answer() const { return progress_.unacknowledged_psn.is_before(progress_.asked_psn); }
  bool only_waits_its_turn() const;
  void restart_ack_timer();
  void on_timer();
  void fail_at(Psn psn, ibv_wc_status status, Reason reason);
  void retire();
  void complete(const SendRequest& request, ibv_wc_status status, std::uint32_t length);

  static void fail(Work& work, ibv_wc_status status, Reason reason);

  Adapter& adapter_;
  QueuePair& qp_;
  WorkList works_;
  Progress progress_;
  Escort escort_ = Escort::make();
  Timer timer_;
};

}  // namespace cnuas::rdma
