#include <algorithm>

#include "rdma/nic/adapter.h"

namespace cnuas::rdma {
namespace {

// Far above what a peer may have in flight; only a flood of duplicates reaches it.
constexpr std::size_t kMaxReplies = 4 * kHighestLimits.max_rd_atomic;
// The deepest receive queue.
constexpr int kMaxReceivesFlushed = 1 << 16;

Operation read_response(bool first, bool last) {
  if (first) return last ? Operation::kReadResponseOnly : Operation::kReadResponseFirst;
  return last ? Operation::kReadResponseLast : Operation::kReadResponseMiddle;
}

ibv_event_type event_for(std::uint8_t syndrome) {
  if (syndrome == Aeth::kNakRemoteAccess) return IBV_EVENT_QP_ACCESS_ERR;
  return syndrome == Aeth::kNakInvalidRequest ? IBV_EVENT_QP_REQ_ERR : IBV_EVENT_QP_FATAL;
}

}  // namespace

// If the copy faults, the tag tells which completions came before it, which packet it was for, and whether
// it was for a receive.
std::uint64_t Responder::dma_tag(Psn psn) const {
  return state_.completions.size() << 32 | (state_.holds_receive ? 1U << 24 : 0) | psn.raw();
}

void Responder::commit_writes() {
  const std::optional<DmaFault> fault = adapter_.incoming.run();
  datagram_headers_.clear();
  if (fault) {
    const bool in_a_receive = (fault->tag >> 24 & 1) != 0;
    abandon_replies_from(fault->psn(), Aeth::kNakRemoteOperational, qp_.take_fault(*fault));
    const std::size_t first_lost = fault->tag >> 32;
    for (std::size_t i = first_lost; i < state_.completions.size(); ++i) {
      state_.completions[i].entry.status =
          in_a_receive && i == first_lost ? IBV_WC_LOC_PROT_ERR : IBV_WC_WR_FLUSH_ERR;
    }
    if (in_a_receive && first_lost == state_.completions.size()) state_.failure->status = IBV_WC_LOC_PROT_ERR;
  }
  for (const Completion& completion : state_.completions)
    qp_.complete_receive(completion.entry, completion.solicited);
  state_.completions.clear();
}

void Responder::settle() {
  commit_writes();
  // While it is paused, an acknowledgement waits here, where a later one can replace it, and not in the port.
  const bool must_wait = adapter_.port.paused() != 0 && state_.acknowledgement && !state_.failure &&
                         adapter_.port.is_paused(qp_.priority());
  if (state_.replies.empty() && !must_wait) {
    conclude();
  } else {
    adapter_.schedule(qp_);
  }
}

void Responder::queue_reply(const Reply& reply) {
  std::vector<Reply>& replies = state_.replies;
  const auto place = std::ranges::find_if(replies, [&](const Reply& queued) {
    return reply.psn.is_before(queued.psn + qp_.packets_for(queued.source.length));
  });
  if (place == replies.end() || reply.psn.is_before(place->psn)) {
    if (replies.size() < kMaxReplies) replies.insert(place, reply);
  } else if (reply.psn.packets_since(place->psn) < place->packets_sent) {
    // The peer missed a part of the reply that is under way, so that starts again from there.
    *place = {.psn = reply.psn, .msn = place->msn, .source = reply.source, .repeated = place->repeated};
  }
}

void Responder::transmit() {
  std::vector<Reply>& replies = state_.replies;
  if (replies.empty() && !state_.acknowledgement) return;
  while (!replies.empty() && !adapter_.burst.slice_is_full()) {
    if (emit_next_packet(replies.front())) replies.erase(replies.begin());
  }
  if (const std::optional<DmaFault> fault = adapter_.burst.send()) {
    replies.clear();
    abandon_replies_from(fault->psn(), Aeth::kNakRemoteOperational, qp_.take_fault(*fault));
  }
  if (replies.empty()) conclude();
}

// True when the reply is over and should leave the list.
bool Responder::emit_next_packet(Reply& reply) {
  Burst& burst = adapter_.burst;
  const Psn psn = reply.psn + reply.packets_sent;
  const std::uint32_t offset = reply.packets_sent * qp_.mtu();
  const Reth piece{reply.source.address + offset, reply.source.rkey,
                   std::min(qp_.mtu(), reply.source.length - offset)};
  const bool last = offset + piece.length == reply.source.length;

  const Access access = remote_access(piece, IBV_ACCESS_REMOTE_READ);
  const Grant grant = piece.length == 0 ? Grant{} : adapter_.keys.check(access);
  if (grant.refusal != nullptr) {
    if (reply.repeated) return true;
    state_.replies.clear();
    abandon_replies_from(psn, Aeth::kNakRemoteAccess, adapter_.keys.explain(access, grant));
    return false;
  }

  Packet& packet = qp_.packet_for_peer(
      reply.atomic_original ? Operation::kAtomicAcknowledge : read_response(offset == 0, last), psn);
  packet.aeth = {Aeth::kAckWithoutCredits, reply.msn & 0xFF'FFFF};
  packet.atomic_original = reply.atomic_original.value_or(0);
  const MutableBytes payload = burst.add(packet, qp_.route(), piece.length);
  if (grant) burst.dma().add(grant, payload, burst.last_tag());
  burst.escort_last(state_.escort);
  ++reply.packets_sent;
  return last;
}

// For a failure that is found only after later requests were accepted.
void Responder::abandon_replies_from(Psn psn, std::uint8_t syndrome, Reason reason) {
  std::erase_if(state_.replies, [psn](const Reply& reply) { return !reply.psn.is_before(psn); });
  state_.failure = {syndrome, IBV_WC_WR_FLUSH_ERR, std::move(reason), psn};
}

// Responses leave in PSN order, so this comes when no reply is left.
void Responder::conclude() {
  const std::optional<Acknowledgement> acknowledgement = std::exchange(state_.acknowledgement, std::nullopt);
  if (!state_.failure) {
    if (acknowledgement) send_acknowledgement(*acknowledgement);
    state_.escort = {};
    return;
  }

  const Failure failure = *std::exchange(state_.failure, std::nullopt);
  if (qp_.reliable() && !qp_.is_orphaned()) send_acknowledgement({failure.syndrome, failure.psn});
  if (state_.holds_receive && failure.status != IBV_WC_WR_FLUSH_ERR) {
    record_failed_receive(failure.status, failure.reason);
    state_.holds_receive = false;
    qp_.complete_receive({.wr_id = receive_.id, .status = failure.status, .opcode = IBV_WC_RECV}, false);
  } else {
    adapter_.record({.cause = failure.reason.cause,
                     .qp = qp_.number(),
                     .what = "refused the peer's request: " + failure.reason.words});
    qp_.raise(event_for(failure.syndrome));
  }
  qp_.enter_error();
}

void Responder::record_failed_receive(ibv_wc_status status, const Reason& reason) {
  adapter_.record({Mishap::Kind::kCompletion, reason.cause, qp_.number(),
                   fmt::format("receive {:#x} failed: {}", receive_.id, reason.words), status});
}

void Responder::send_acknowledgement(Acknowledgement acknowledgement) {
  Packet& packet = qp_.packet_for_peer(Operation::kAcknowledge, acknowledgement.psn);
  packet.aeth = {acknowledgement.syndrome, state_.msn & 0xFF'FFFF};
  Frame frame = emit(packet);
  frame.escort() = std::move(state_.escort);
  adapter_.port.send(std::move(frame), qp_.route());
}

void Responder::flush() {
  const auto flush_one = [this] {
    qp_.complete_receive({.wr_id = receive_.id, .status = IBV_WC_WR_FLUSH_ERR, .opcode = IBV_WC_RECV}, false);
  };
  if (state_.holds_receive) flush_one();
  state_ = {.expected_psn = state_.expected_psn};
  ReceiveQueue* queue = qp_.spec().receive_queue;
  for (int i = 0; queue != nullptr && i < kMaxReceivesFlushed && queue->fetch(receive_); ++i) flush_one();
}

void Responder::reset() {
  state_ = {};
  if (ReceiveQueue* queue = qp_.spec().receive_queue) queue->clear();
}

}  // namespace cnuas::rdma
