// The half of a queue pair that serves its peer: responder_execute.cc checks and carries out requests, and
// responder_reply.cc makes the results visible, here as completions and to the peer as responses.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rdma/nic/memory_keys.h"
#include "rdma/nic/nic.h"

namespace cnuas::rdma {

class QueuePair;

class Responder {
 public:
  Responder(Adapter& adapter, QueuePair& qp) : adapter_(adapter), qp_(qp) {}

  void expect(Psn psn) { state_.expected_psn = psn; }
  Psn expected_psn() const { return state_.expected_psn; }
  void reset();

  // Takes a request packet. What it brings reaches memory and the completion queue at settle().
  void receive(const Packet& packet, const Frame& frame);
  void settle();

  // Sends responses until the adapter's slice is full or none is left.
  void transmit();

  // Completes the receive in hand, and those in the queue pair's own queue, with IBV_WC_WR_FLUSH_ERR.
  void flush();

 private:
  // What ends the connection. It takes effect once the responses before it have gone.
  struct Failure {
    std::uint8_t syndrome = 0;
    ibv_wc_status status = IBV_WC_SUCCESS;  // for the receive in hand, if there is one
    Reason reason;
    Psn psn;
  };

  // A READ or atomic that is still to be answered. Its data is read as the packets leave.
  struct Reply {
    Psn psn;
    std::uint32_t msn = 0;
    Reth source;  // all zeros for an atomic write, whose answer is an empty READ response
    std::optional<std::uint64_t> atomic_original;
    bool repeated = false;
    std::uint32_t packets_sent = 0;
  };

  struct Acknowledgement {
    std::uint8_t syndrome = 0;
    Psn psn;
  };

  struct Completion {
    ibv_wc entry{};
    bool solicited = false;
  };

  struct State {
    Psn expected_psn;
    std::uint32_t msn = 0;
    bool silent = false;                          // after a NAK, until the expected PSN comes
    MessageKind message = MessageKind::kUnknown;  // the SEND or WRITE that is partly received
    std::uint32_t offset = 0;
    Reth target;
    bool holds_receive = false;
    std::vector<Reply> replies;                      // in PSN order
    std::vector<Reply> recent_atomics;               // so that a duplicate is answered without being executed
    std::optional<Acknowledgement> acknowledgement;  // cumulative, so only the latest is kept
    std::optional<Failure> failure;
    Escort escort;                        // the requester's, until it has had all its answers
    std::vector<Completion> completions;  // waiting for their DMA
  };

  void receive_datagram(const Packet& packet, Bytes frame);
  void receive_unreliable(const Packet& packet, const OpcodeTraits& traits);
  void receive_reliable(const Packet& packet, const OpcodeTraits& traits);
  void receive_duplicate(const Packet& packet, const OpcodeTraits& traits);
  bool fits_the_message(const Packet& packet, const OpcodeTraits& traits) const;

  // These are false if the packet was refused.
  bool execute(const Packet& packet, const OpcodeTraits& traits);
  bool execute_send(const Packet& packet, const OpcodeTraits& traits);
  bool execute_write(const Packet& packet, const OpcodeTraits& traits);
  bool execute_read(const Packet& packet);
  bool execute_atomic(const Packet& packet, const OpcodeTraits& traits);
  bool take_receive(Psn psn);
  bool scatter(Bytes data, Psn psn);
  bool may_queue_reply(Psn psn);
  bool reject(Psn psn, std::uint8_t syndrome, Reason reason, ibv_wc_status status = IBV_WC_REM_INV_REQ_ERR);
  bool reject_receive(Psn psn, ibv_wc_status status, Reason reason);
  Grant authorise(Psn psn, const Reth& range, std::uint32_t rights);
  Access remote_access(const Reth& range, std::uint32_t rights) const;
  ibv_wc& finish_receive(const Packet& packet, ibv_wc_opcode opcode);
  std::uint64_t dma_tag(Psn psn) const;
  std::size_t reply_resources() const;

  void commit_writes();
  void queue_reply(const Reply& reply);
  bool emit_next_packet(Reply& reply);
  void abandon_replies_from(Psn psn, std::uint8_t syndrome, Reason reason);
  void conclude();
  void record_failed_receive(ibv_wc_status status, const Reason& reason);
  void send_acknowledgement(Acknowledgement acknowledgement);

  Adapter& adapter_;
  QueuePair& qp_;
  State state_;
  ReceiveRequest receive_;
  // The headers that this batch's datagrams put at the front of their buffers, kept until the DMA has run.
  std::vector<Frame> datagram_headers_;
};

}  // namespace cnuas::rdma
