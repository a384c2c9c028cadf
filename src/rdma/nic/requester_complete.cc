#include <algorithm>

#include "rdma/nic/adapter.h"

namespace cnuas::rdma {
namespace {

constexpr std::uint8_t kUnlimitedRnrRetries = 7;
// So that a program which keeps posting to a queue pair in error cannot keep the adapter to itself.
constexpr int kMaxFlushedPerTurn = 4096;

// Far above the timers that libraries choose, which are a millisecond or so.
constexpr Duration kLongRnrDelay = std::chrono::milliseconds(10);

// The RNR NAK timer's encoding, from IBA 9.7.5.2.8.
// 10 us at code 1, then by steps of about the square root of two up to 491.52 ms; code 0 comes after 31.
Duration rnr_delay(std::uint8_t code) {
  const int step = code == 0 ? 32 : code;
  const int tens = step == 1 ? 1 : (2 + step % 2) << (step / 2 - 1);
  return std::chrono::microseconds(10 * tens);
}

}  // namespace

void Requester::receive(const Packet& packet) {
  const Psn psn = packet.bth.psn;
  const Psn oldest = progress_.unacknowledged_psn;
  if (psn.packets_since(oldest) >= progress_.fresh_psn.packets_since(oldest)) {
    return adapter_.count(NicCounter::kDropStaleResponse);
  }
  const bool has_data = traits_of(packet.bth.opcode).kind != MessageKind::kAcknowledge;
  // Every response acknowledges what came before it, and an ACK its own PSN as well (IBA 9.7.5.1.2).
  if (!acknowledge_before(!has_data && packet.aeth.is_ack() ? psn + 1 : psn)) {
    retry_once(NicCounter::kImpliedNaks);
  } else if (has_data) {
    receive_data(packet);
  } else if (!packet.aeth.is_ack()) {
    receive_nak(packet);
  }
}

// False if it had to stop short: at a READ or atomic whose response has not come, or at a failure.
bool Requester::acknowledge_before(Psn psn) {
  Psn reached = progress_.unacknowledged_psn;
  for (; progress_.finished < works_.size(); ++progress_.finished) {
    const Work& work = works_[progress_.finished];
    if (work.failed() || work.awaits_response() || (work.kind == Work::Kind::kLocal && !work.carried_out))
      break;
    if (work.covers(psn)) {
      reached = psn;
      break;
    }
    reached = work.end_psn();
  }
  note_progress(reached);
  return reached == psn;
}

void Requester::note_progress(Psn unacknowledged) {
  const bool moved = std::exchange(progress_.unacknowledged_psn, unacknowledged) != unacknowledged;
  // After going back, a late response can overtake what we were about to send again.
  if (progress_.send_psn.is_before(unacknowledged) || progress_.cursor < progress_.finished) go_back();
  if (!moved) return;
  progress_.retries = progress_.rnr_retries = 0;
  progress_.recovering = false;
  if (std::exchange(progress_.rnr_naks, 0) != 0) note_rnr_stall();
  progress_.last_moved = adapter_.scheduler.now();
  restart_ack_timer();
}

void Requester::receive_data(const Packet& packet) {
  Work& work = works_[progress_.finished];
  if (work.failed()) return;
  const Psn psn = packet.bth.psn;
  const OpcodeTraits& traits = traits_of(packet.bth.opcode);
  const bool last = psn + 1 == work.end_psn();
  const std::uint32_t offset = psn.packets_since(work.first_psn) * qp_.mtu();
  const std::uint32_t size = work.kind == Work::Kind::kRead ? std::min(qp_.mtu(), work.length - offset) : 0;
  const bool is_atomic = traits.kind == MessageKind::kAtomicAcknowledge;
  if (!work.awaits_response() || is_atomic != (work.kind == Work::Kind::kAtomic) || traits.last != last ||
      packet.payload.size() != size) {
    return fail(work, IBV_WC_BAD_RESP_ERR,
                {Cause::kUnequalMtu,
                 fmt::format("the peer answered with {} of {} bytes; do both ends have the same path MTU?",
                             name_of(packet.bth.opcode), packet.payload.size())});
  }

  // The packet is gone by the time that the DMA runs, so the value waits in the request.
  if (is_atomic) work.request.swap = packet.atomic_original;
  const Access owner{.pd = qp_.spec().pd, .rights = IBV_ACCESS_LOCAL_WRITE};
  if (auto refusal =
          adapter_.incoming.add(adapter_.keys, owner, work.request.buffers, offset,
                                is_atomic ? bytes_of(work.request.swap) : packet.payload, psn.raw())) {
    return fail(work, IBV_WC_LOC_PROT_ERR, std::move(*refusal));
  }
  if (last) {
    ++progress_.finished;
    ++progress_.fetches_finished;
  }
  note_progress(psn + 1);
  acknowledge_before(psn + 1);
}

void Requester::receive_nak(const Packet& packet) {
  const std::uint8_t syndrome = packet.aeth.syndrome;
  if (packet.aeth.is_rnr_nak()) return back_off(syndrome & 0x1F);
  Work& work = works_[progress_.finished];
  switch (syndrome) {
    case Aeth::kNakSequence: return retry_once(NicCounter::kSequenceNaksReceived);
    case Aeth::kNakInvalidRequest:
      return fail(work, IBV_WC_REM_INV_REQ_ERR, {Cause::kRefusedByPeer, "the peer found it invalid"});
    case Aeth::kNakRemoteAccess:
      return fail(work, IBV_WC_REM_ACCESS_ERR, {Cause::kRefusedByPeer, "the peer refused its rkey or range"});
    case Aeth::kNakRemoteOperational:
      return fail(work, IBV_WC_REM_OP_ERR, {Cause::kRefusedByPeer, "the peer could not carry it out"});
    default: return adapter_.count(NicCounter::kDropMalformed);
  }
}

void Requester::back_off(std::uint8_t timer_code) {
  adapter_.count(NicCounter::kRnrNaksReceived);
  if (progress_.waiting_after_rnr) return;
  const std::uint8_t allowed = qp_.attributes().rnr_retry;
  if (allowed != kUnlimitedRnrRetries && progress_.rnr_retries++ >= allowed) {
    return fail(
        works_[progress_.finished], IBV_WC_RNR_RETRY_EXC_ERR,
        {Cause::kNoReceive, fmt::format("the peer had no receive posted, after {} retries", allowed)});
  }
  ++progress_.rnr_naks;
  progress_.rnr_timer = timer_code;
  progress_.retries = 0;  // the peer is alive
  progress_.waiting_after_rnr = true;
  go_back();
  timer_.arm_after(rnr_delay(timer_code));
}

// The request has gone through after all, so nothing else tells the user where the time went.
void Requester::note_rnr_stall() {
  const Duration delay = rnr_delay(progress_.rnr_timer);
  if (delay < kLongRnrDelay) return;
  using Milliseconds = std::chrono::duration<double, std::milli>;
  qp_.note_once(
      Mishap::Kind::kStall,
      {Cause::kRnrStall,
       fmt::format("a request took {:.0f} ms: the peer had no receive for it at first (RNR), and its "
                   "min_rnr_timer of {} makes a sender wait {:.0f} ms before it tries again",
                   Milliseconds(adapter_.scheduler.now() - progress_.last_moved).count(), progress_.rnr_timer,
                   Milliseconds(delay).count())});
}

// One loss shows in every later response, but must cost only one retry.
void Requester::retry_once(NicCounter cause) {
  if (progress_.recovering || progress_.waiting_after_rnr) return;
  adapter_.count(cause);
  retry();
}

std::string Requester::describe_wait() const {
  const Route& route = qp_.route();
  const std::string peer = route.link_layer == LinkLayer::kEthernet
                               ? route.grh->destination.text()
                               : fmt::format("LID {}", raw(route.lrh.destination));
  return fmt::format("queue pair {:#x} at {} did not acknowledge PSN {:#x}", qp_.attributes().dest_qp_num,
                     peer, progress_.unacknowledged_psn.raw());
}

// Among thousands of busy queue pairs, a turn can take longer to come round than a hang takes to be noticed.
bool Requester::only_waits_its_turn() const {
  if (progress_.retries != 0 || progress_.rnr_naks != 0 || adapter_.port.is_paused(qp_.priority()))
    return false;
  return !is_owed_an_answer() || !escort_.is_alone();
}

std::optional<Reason> Requester::find_hang(Instant long_ago) const {
  const std::uint32_t depth = qp_.spec().send_depth;
  if (depth != 0 && progress_.unreleased >= depth) {
    return Reason{
        Cause::kFullSendQueue,
        fmt::format("all {} places in the send queue are held by requests that have finished unsignalled, "
                    "so every post fails with ENOMEM and no completion will come",
                    depth)};
  }
  if (!qp_.reliable() || progress_.finished == works_.size() || progress_.last_moved > long_ago ||
      only_waits_its_turn())
    return std::nullopt;
  const Work& work = works_[progress_.finished];
  const std::string wait = fmt::format(
      "{} {:#x}, the oldest of {} outstanding, has waited {:.1f} s", name_of(work.kind), work.request.id,
      works_.size(), std::chrono::duration<double>(adapter_.scheduler.now() - progress_.last_moved).count());
  if (progress_.rnr_naks != 0) {
    const bool endless = qp_.attributes().rnr_retry == kUnlimitedRnrRetries;
    return Reason{endless ? Cause::kEndlessRnr : Cause::kNoReceive,
                  fmt::format("{}: the peer has answered {} times that it has no receive{}", wait,
                              progress_.rnr_naks, endless ? ", and an rnr_retry of 7 means for ever" : "")};
  }
  return Reason{Cause::kNoAnswer,
                fmt::format("{}: {}{}", wait, describe_wait(),
                            qp_.attributes().timeout == 0 ? ", and a timeout of 0 means for ever" : "")};
}

void Requester::retry() {
  const std::uint8_t allowed = qp_.attributes().retry_cnt;
  if (progress_.retries++ >= allowed) {
    return fail(works_[progress_.finished], IBV_WC_RETRY_EXC_ERR,
                {Cause::kNoAnswer, fmt::format("{}, after {} retries", describe_wait(), allowed)});
  }
  progress_.recovering = true;
  go_back();
  adapter_.schedule(qp_);
}

void Requester::go_back() {
  progress_.send_psn = progress_.asked_psn = progress_.unacknowledged_psn;
  progress_.cursor = progress_.finished;
  progress_.ack_deadline = kNever;
}

// The transport timer of IBA 9.7.6.1.3: 4.096 us times two to the power of `timeout`, and off at 0.
// The timer runs only for a packet that has left and has asked for an answer. The middle of a message, whose
// rest waits for its turn, gets none.
// The deadline moves at every acknowledgement, so the timer is left where it is and catches up when it fires.
void Requester::restart_ack_timer() {
  const std::uint8_t code = qp_.attributes().timeout;
  if (code == 0 || !is_owed_an_answer()) {
    progress_.ack_deadline = kNever;
    return;
  }
  progress_.ack_deadline =
      adapter_.scheduler.now() + Duration(std::int64_t{4096} << std::max(code, kShortestAckTimeout));
  if (!timer_.armed()) timer_.arm_at(progress_.ack_deadline);
}

void Requester::on_timer() {
  if (std::exchange(progress_.waiting_after_rnr, false)) return adapter_.schedule(qp_);
  if (progress_.ack_deadline > adapter_.scheduler.now()) return timer_.arm_at(progress_.ack_deadline);
  // Departs from IBA 9.7.6.1.3: the timer starts again while the request or its answer is still inside the
  // lab, whose queues can be far slower than hardware's.
  if (!escort_.is_alone()) return restart_ack_timer();
  adapter_.count(NicCounter::kAckTimeouts);
  progress_.rnr_naks = 0;
  retry();
  retire();
}

void Requester::settle() {
  if (const auto fault = adapter_.incoming.run())
    fail_at(fault->psn(), IBV_WC_LOC_PROT_ERR, qp_.take_fault(*fault));
  retire();
  if (progress_.cursor < works_.size()) adapter_.schedule(qp_);
}

// The first failure stands.
void Requester::fail(Work& work, ibv_wc_status status, Reason reason) {
  if (work.failed()) return;
  work.status = status;
  work.failure = std::move(reason);
}

void Requester::fail_at(Psn psn, ibv_wc_status status, Reason reason) {
  std::size_t index = 0;
  while (!works_[index].covers(psn)) ++index;
  fail(works_[index], status, std::move(reason));
  // Nothing behind a failure may leave, or the peer would see a gap that we can never fill.
  if (index < progress_.cursor && index >= progress_.finished) {
    progress_.cursor = index;
    progress_.send_psn = psn;
    if (psn.is_before(progress_.asked_psn)) progress_.asked_psn = psn;
  }
}

// Completes in order. A failure waits for all before it, and then takes the queue down.
void Requester::retire() {
  for (; works_.size() != 0; works_.pop_front(), --progress_.finished, --progress_.cursor) {
    const Work& work = works_[0];
    if (work.failed()) {
      adapter_.record(
          {Mishap::Kind::kCompletion, work.failure.cause, qp_.number(),
           fmt::format("{} {:#x} failed: {}", name_of(work.kind), work.request.id, work.failure.words),
           work.status});
      complete(work.request, work.status, 0);
      works_.pop_front();
      return qp_.reliable() ? qp_.enter_error() : qp_.stop_sending();
    }
    if (progress_.finished == 0) return;
    complete(work.request, IBV_WC_SUCCESS, work.length);
  }
  if (std::exchange(progress_.announce_drain, false)) qp_.raise(IBV_EVENT_SQ_DRAINED);
}

void Requester::announce_drain() {
  progress_.announce_drain = true;
  retire();
}

// As on hardware, only a CQE frees places in the send queue, so a program that never signals fills it.
void Requester::complete(const SendRequest& request, ibv_wc_status status, std::uint32_t length) {
  ++progress_.unreleased;
  if (status == IBV_WC_SUCCESS) qp_.count_good_send();
  // IBA 10.7.3.1: a failure is reported even if the request was unsignalled.
  if (status == IBV_WC_SUCCESS && !qp_.spec().signal_all && (request.flags & IBV_SEND_SIGNALED) == 0) return;
  // Before the CQE, because the program may post again the moment that it sees it.
  qp_.spec().send_queue->release(std::exchange(progress_.unreleased, 0));
  qp_.complete_send({.wr_id = request.id,
                     .status = status,
                     .opcode = completion_opcode_of(request.opcode),
                     .byte_len = length});
}

void Requester::flush() {
  timer_.cancel();
  for (; works_.size() != 0; works_.pop_front()) complete(works_[0].request, IBV_WC_WR_FLUSH_ERR, 0);
  const std::uint32_t unreleased = progress_.unreleased;
  start_at(progress_.fresh_psn);
  progress_.unreleased = unreleased;

  SendRequest& request = works_.spare().request;
  for (int flushed = 0; flushed < kMaxFlushedPerTurn; ++flushed) {
    if (!qp_.spec().send_queue->fetch(request)) return;
    complete(request, IBV_WC_WR_FLUSH_ERR, 0);
  }
  adapter_.schedule(qp_);
}

}  // namespace cnuas::rdma
