#include <algorithm>
#include <bit>

#include "rdma/nic/adapter.h"

namespace cnuas::rdma {
namespace {

constexpr std::uint32_t kAtomicSize = sizeof(std::uint64_t);

// Nothing else runs in the adapter meanwhile, which is all that IBV_ATOMIC_HCA promises.
std::optional<DmaFault> read_modify_write(const Grant& grant, const Packet& packet, Adapter& adapter,
                                          std::uint64_t& original) {
  adapter.burst.dma().add(grant, mutable_bytes_of(original), 0);
  if (const auto fault = adapter.burst.dma().run()) return fault;

  const AtomicEth& operands = packet.atomic_eth;
  const bool adds = packet.bth.opcode.operation() == Operation::kFetchAdd;
  if (!adds && original != operands.compare) return std::nullopt;
  const std::uint64_t result = adds ? original + operands.swap_or_add : operands.swap_or_add;
  adapter.incoming.add(grant, bytes_of(result), 0);
  return adapter.incoming.run();
}

}  // namespace

void Responder::receive(const Packet& packet, const Frame& frame) {
  if (state_.failure) return adapter_.count(NicCounter::kDropQpNotReady);
  if (frame.escort()) state_.escort = frame.escort();
  const OpcodeTraits& traits = traits_of(packet.bth.opcode);
  switch (qp_.transport()) {
    case Transport::kUd: return receive_datagram(packet, frame.bytes());
    case Transport::kUc: return receive_unreliable(packet, traits);
    default: return receive_reliable(packet, traits);
  }
}

void Responder::receive_datagram(const Packet& packet, Bytes frame) {
  const Psn psn = packet.bth.psn;
  if (packet.payload.size() > qp_.mtu()) return adapter_.count(NicCounter::kDropBrokenMessage);
  if (!take_receive(psn)) return;

  const std::uint64_t needed = kGrhSize + packet.payload.size();
  if (const std::uint64_t room = total_length(receive_.buffers); room < needed && !receive_.malformed) {
    // Anyone can send a datagram, so one that is too long costs a receive but not the queue pair.
    record_failed_receive(
        IBV_WC_LOC_LEN_ERR,
        {Cause::kReceiveTooSmall,
         fmt::format("it has room for {} bytes, but the datagram needs {}, counting 40 for the GRH", room,
                     needed)});
    finish_receive(packet, IBV_WC_RECV).status = IBV_WC_LOC_LEN_ERR;
    return;
  }
  state_.offset = packet.route.grh ? 0 : kGrhSize;
  if (packet.route.grh && !scatter(datagram_headers_.emplace_back(received_grh(frame, packet)).bytes(), psn))
    return;
  if (!scatter(packet.payload, psn)) return;

  ibv_wc& completion = finish_receive(packet, IBV_WC_RECV);
  completion.src_qp = packet.deth.source_qp;
  if (qp_.number() == 1) completion.pkey_index = adapter_.port.index_of_pkey(packet.bth.pkey).value_or(0);
  if (packet.route.grh) completion.wc_flags |= IBV_WC_GRH;
}

// A lost packet costs its message. The receive that the message took serves the next one.
void Responder::receive_unreliable(const Packet& packet, const OpcodeTraits& traits) {
  if (state_.message != MessageKind::kUnknown && (traits.first || packet.bth.psn != state_.expected_psn)) {
    if (traits.first) adapter_.count(NicCounter::kDropBrokenMessage);
    state_.message = MessageKind::kUnknown;
  }
  state_.expected_psn = packet.bth.psn + 1;
  if (!execute(packet, traits)) state_.message = MessageKind::kUnknown;
}

void Responder::receive_reliable(const Packet& packet, const OpcodeTraits& traits) {
  const Psn psn = packet.bth.psn;
  if (psn.is_before(state_.expected_psn)) return receive_duplicate(packet, traits);
  if (psn != state_.expected_psn) {
    adapter_.count(NicCounter::kOutOfSequenceRequests);
    if (!std::exchange(state_.silent, true))
      state_.acknowledgement = {Aeth::kNakSequence, state_.expected_psn};
    return;
  }

  if (std::exchange(state_.silent, false) && state_.acknowledgement) {
    // The NAK has not left yet and is no longer true, but it may have replaced an ACK that is still owed.
    state_.acknowledgement = {Aeth::kAckWithoutCredits, psn.previous()};
  }
  if (!execute(packet, traits)) return;
  state_.expected_psn =
      psn + (traits.kind == MessageKind::kReadRequest ? qp_.packets_for(packet.reth.length) : 1);
  if (traits.last) ++state_.msn;
  if (traits.kind != MessageKind::kSend && traits.kind != MessageKind::kWrite) {
    state_.acknowledgement.reset();  // the reply does that job
  } else if (packet.bth.ack_request) {
    state_.acknowledgement = {Aeth::kAckWithoutCredits, psn};
  }
}

// A duplicate is never refused aloud: it may be a stray from long ago, and must not end the connection.
void Responder::receive_duplicate(const Packet& packet, const OpcodeTraits& traits) {
  adapter_.count(NicCounter::kDuplicateRequests);
  const Psn psn = packet.bth.psn;
  if (traits.kind == MessageKind::kSend || traits.kind == MessageKind::kWrite) {
    // IBA C9-105: it is acknowledged again, but not carried out again.
    const bool nak_is_waiting = state_.acknowledgement && state_.silent;
    if (!nak_is_waiting) state_.acknowledgement = {Aeth::kAckWithoutCredits, state_.expected_psn.previous()};
  } else if (traits.kind == MessageKind::kReadRequest) {
    const Reth& source = packet.reth;
    const bool allowed =
        (qp_.attributes().qp_access_flags & IBV_ACCESS_REMOTE_READ) != 0 &&
        qp_.packets_for(source.length) <= state_.expected_psn.packets_since(psn) &&
        (source.length == 0 || adapter_.keys.check(remote_access(source, IBV_ACCESS_REMOTE_READ)));
    if (!allowed) return adapter_.count(NicCounter::kDropRemoteAccess);
    queue_reply({.psn = psn, .msn = state_.msn, .source = source, .repeated = true});
  } else if (const auto saved = std::ranges::find(state_.recent_atomics, psn, &Reply::psn);
             saved != state_.recent_atomics.end()) {
    queue_reply(*saved);
  }
}

bool Responder::fits_the_message(const Packet& packet, const OpcodeTraits& traits) const {
  if (state_.message != (traits.first ? MessageKind::kUnknown : traits.kind)) return false;
  return traits.last ? packet.payload.size() <= qp_.mtu() : packet.payload.size() == qp_.mtu();
}

bool Responder::execute(const Packet& packet, const OpcodeTraits& traits) {
  if (!fits_the_message(packet, traits)) {
    if (qp_.reliable()) {
      reject(packet.bth.psn, Aeth::kNakInvalidRequest,
             {Cause::kUnequalMtu,
              fmt::format("{} of {} bytes is out of place at a path MTU of {}; do both ends have the same?",
                          name_of(packet.bth.opcode), packet.payload.size(), qp_.mtu())});
    } else {
      adapter_.count(NicCounter::kDropBrokenMessage);
      if (packet.payload.size() > qp_.mtu() || (!traits.last && packet.payload.size() < qp_.mtu())) {
        qp_.note_silent_drop(
            {Cause::kUnequalMtu, fmt::format("dropped {} of {} bytes, at a path MTU of {}",
                                             name_of(packet.bth.opcode), packet.payload.size(), qp_.mtu())});
      }
    }
    return false;
  }
  if (traits.first) state_.offset = 0;

  bool accepted = false;
  switch (traits.kind) {
    case MessageKind::kSend: accepted = execute_send(packet, traits); break;
    case MessageKind::kWrite: accepted = execute_write(packet, traits); break;
    case MessageKind::kReadRequest: accepted = execute_read(packet); break;
    default: accepted = execute_atomic(packet, traits); break;
  }
  if (accepted) state_.message = traits.last ? MessageKind::kUnknown : traits.kind;
  return accepted;
}

bool Responder::execute_send(const Packet& packet, const OpcodeTraits& traits) {
  const Psn psn = packet.bth.psn;
  if (!take_receive(psn) || !scatter(packet.payload, psn)) return false;
  if (!traits.last) return true;

  if (traits.ieth) {
    if (const char* refusal = adapter_.keys.invalidate(packet.invalidate_rkey, qp_.spec().pd)) {
      return reject(psn, Aeth::kNakInvalidRequest,
                    {Cause::kBadKey,
                     fmt::format("key {:#x} cannot be invalidated: {}", packet.invalidate_rkey, refusal)});
    }
  }
  finish_receive(packet, IBV_WC_RECV);
  return true;
}

bool Responder::execute_write(const Packet& packet, const OpcodeTraits& traits) {
  const Psn psn = packet.bth.psn;
  if (traits.first) state_.target = packet.reth;
  if (traits.immediate && !take_receive(psn)) return false;

  const auto size = static_cast<std::uint32_t>(packet.payload.size());
  const Reth rest{state_.target.address + state_.offset, state_.target.rkey,
                  state_.target.length - state_.offset};
  if (traits.last ? size != rest.length : size >= rest.length) {
    return reject(psn, Aeth::kNakInvalidRequest,
                  {Cause::kBadRequest,
                   fmt::format("a WRITE's packets do not add up to its length of {}", state_.target.length)});
  }
  // At every packet, because the region can be deregistered in the middle of a message.
  const Grant grant = authorise(psn, rest, IBV_ACCESS_REMOTE_WRITE);
  if (grant.refusal != nullptr) return false;
  if (size != 0) adapter_.incoming.add(grant, packet.payload, dma_tag(psn));
  state_.offset += size;
  if (traits.immediate) finish_receive(packet, IBV_WC_RECV_RDMA_WITH_IMM);
  return true;
}

bool Responder::execute_read(const Packet& packet) {
  const Psn psn = packet.bth.psn;
  if (packet.reth.length > kMaxMessageLength) {
    return reject(psn, Aeth::kNakInvalidRequest,
                  {Cause::kBadRequest, fmt::format("a READ of {} bytes is too long", packet.reth.length)});
  }
  if (!may_queue_reply(psn) || authorise(psn, packet.reth, IBV_ACCESS_REMOTE_READ).refusal != nullptr)
    return false;
  // IBA C9-148: the MSN may count a READ before its responses have left.
  queue_reply({.psn = psn, .msn = state_.msn + 1, .source = packet.reth});
  return true;
}

bool Responder::execute_atomic(const Packet& packet, const OpcodeTraits& traits) {
  const Psn psn = packet.bth.psn;
  const bool only_writes = traits.kind == MessageKind::kAtomicWrite;
  const Reth target =
      only_writes ? packet.reth : Reth{packet.atomic_eth.address, packet.atomic_eth.rkey, kAtomicSize};
  if (target.address % kAtomicSize != 0 || target.length != kAtomicSize ||
      (only_writes && packet.payload.size() != kAtomicSize)) {
    return reject(psn, Aeth::kNakInvalidRequest,
                  {Cause::kBadRequest, fmt::format("an atomic needs 8 aligned bytes, not {} at {:#x}",
                                                   target.length, target.address)});
  }
  if (!may_queue_reply(psn)) return false;
  const Grant grant =
      authorise(psn, target, only_writes ? IBV_ACCESS_REMOTE_WRITE : IBV_ACCESS_REMOTE_ATOMIC);
  if (!grant) return false;

  Reply reply{.psn = psn, .msn = state_.msn + 1};
  if (only_writes) {
    adapter_.incoming.add(grant, packet.payload, dma_tag(psn));
  } else {
    commit_writes();  // it must see what came before it
    if (state_.failure) return false;
    if (const auto fault = read_modify_write(grant, packet, adapter_, reply.atomic_original.emplace()))
      return reject(psn, Aeth::kNakRemoteOperational, qp_.take_fault(*fault));
  }
  queue_reply(reply);
  reply.repeated = true;
  if (state_.recent_atomics.size() >= reply_resources())
    state_.recent_atomics.erase(state_.recent_atomics.begin());
  state_.recent_atomics.push_back(reply);
  return true;
}

// Adapters store max_dest_rd_atomic as a logarithm, which rounds it up and makes 0 mean 1.
std::size_t Responder::reply_resources() const {
  return std::bit_ceil(std::size_t{qp_.attributes().max_dest_rd_atomic});
}

bool Responder::may_queue_reply(Psn psn) {
  const auto unanswered =
      static_cast<std::size_t>(std::ranges::count(state_.replies, false, &Reply::repeated));
  return unanswered < reply_resources() ||
         reject(psn, Aeth::kNakInvalidRequest,
                {Cause::kTooManyReads,
                 fmt::format("the peer has more READs and atomics in flight than max_dest_rd_atomic, {}",
                             qp_.attributes().max_dest_rd_atomic)});
}

// IBA 9.7.5.2.8: with no receive, RC answers with an RNR NAK that carries min_rnr_timer.
bool Responder::take_receive(Psn psn) {
  state_.holds_receive = state_.holds_receive || qp_.fetch_receive(receive_);
  if (state_.holds_receive) return true;
  adapter_.count(qp_.reliable() ? NicCounter::kRnrNaksSent : NicCounter::kDropNoReceive);
  if (qp_.reliable()) {
    state_.silent = true;
    state_.acknowledgement = {static_cast<std::uint8_t>(Aeth::kRnrNak | qp_.attributes().min_rnr_timer), psn};
  } else {
    qp_.note_silent_drop({Cause::kNoReceive, "dropped a message because no receive was posted"});
  }
  return false;
}

bool Responder::scatter(Bytes data, Psn psn) {
  if (receive_.malformed)
    return reject_receive(psn, IBV_WC_LOC_QP_OP_ERR,
                          {Cause::kBadRequest, "its entry in the queue makes no sense"});
  const std::uint64_t room = std::min<std::uint64_t>(total_length(receive_.buffers), kMaxMessageLength);
  if (state_.offset + data.size() > room) {
    return reject_receive(
        psn, IBV_WC_LOC_LEN_ERR,
        {Cause::kReceiveTooSmall, fmt::format("the message is longer than its {} bytes", room)});
  }
  if (auto refusal = adapter_.incoming.add(adapter_.keys, qp_.receive_access(), receive_.buffers,
                                           state_.offset, data, dma_tag(psn))) {
    return reject_receive(psn, IBV_WC_LOC_PROT_ERR, std::move(*refusal));
  }
  state_.offset += static_cast<std::uint32_t>(data.size());
  return true;
}

Access Responder::remote_access(const Reth& range, std::uint32_t rights) const {
  return {qp_.spec().pd, qp_.number(), range.rkey, range.address, range.length, rights};
}

// A request for no bytes is allowed whatever its key, and gets a grant with neither region nor refusal.
Grant Responder::authorise(Psn psn, const Reth& range, std::uint32_t rights) {
  if ((qp_.attributes().qp_access_flags & rights) == 0) {
    reject(psn, Aeth::kNakInvalidRequest,
           {Cause::kMissingAccess, fmt::format("qp_access_flags lacks {}", name_of_right(rights))});
    return {.refusal = "the queue pair forbids it"};
  }
  if (range.length == 0) return {};
  const Access access = remote_access(range, rights);
  const Grant grant = adapter_.keys.check(access);
  if (!grant)
    reject(psn, Aeth::kNakRemoteAccess, adapter_.keys.explain(access, grant), IBV_WC_LOC_ACCESS_ERR);
  return grant;
}

// The request is at fault. That ends a reliable connection, while an unreliable one only loses the message.
bool Responder::reject(Psn psn, std::uint8_t syndrome, Reason reason, ibv_wc_status status) {
  if (qp_.reliable()) {
    state_.failure = {syndrome, status, std::move(reason), psn};
  } else {
    adapter_.count(NicCounter::kDropRemoteAccess);
    qp_.note_silent_drop({reason.cause, "dropped a request: " + reason.words});
  }
  return false;
}

// Our own receive is at fault, which ends a queue pair of any type.
bool Responder::reject_receive(Psn psn, ibv_wc_status status, Reason reason) {
  const bool too_short = status == IBV_WC_LOC_LEN_ERR;
  state_.failure = {too_short ? Aeth::kNakInvalidRequest : Aeth::kNakRemoteOperational, status,
                    std::move(reason), psn};
  return false;
}

ibv_wc& Responder::finish_receive(const Packet& packet, ibv_wc_opcode opcode) {
  ibv_wc entry{.wr_id = receive_.id, .opcode = opcode, .byte_len = state_.offset};
  entry.src_qp = qp_.attributes().dest_qp_num;
  entry.pkey_index = qp_.attributes().pkey_index;
  const OpcodeTraits& traits = traits_of(packet.bth.opcode);
  if (traits.immediate) {
    entry.wc_flags = IBV_WC_WITH_IMM;
    entry.imm_data = htobe32(packet.immediate);
  } else if (traits.ieth) {
    entry.wc_flags = IBV_WC_WITH_INV;
    entry.invalidated_rkey = packet.invalidate_rkey;
  }
  if (packet.route.link_layer == LinkLayer::kInfiniBand) {
    const Lrh& lrh = packet.route.lrh;
    entry.slid = raw(lrh.source);
    entry.sl = lrh.service_level;
    entry.dlid_path_bits =
        static_cast<std::uint8_t>(raw(lrh.destination) % (1 << adapter_.port.settings().lmc));
  } else if (traits.deth) {
    // On RoCE adapters put the kind of IP header here, and UCX drops a datagram that it then misreads.
    entry.sl = packet.route.grh->source.is_ipv4() ? 2 : 1;
  }
  state_.holds_receive = false;
  return state_.completions.emplace_back(Completion{entry, packet.bth.solicited}).entry;
}

}  // namespace cnuas::rdma
