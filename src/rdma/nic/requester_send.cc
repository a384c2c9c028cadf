#include <algorithm>

#include "rdma/nic/adapter.h"
#include "rdma/wire/infiniband_link.h"

namespace cnuas::rdma {
namespace {

// Packets that may be unacknowledged. It bounds what one loss makes us send again.
constexpr std::uint32_t kWindow = 256;
// Within a long message, so that the window opens before it is used up.
constexpr std::uint32_t kAckEvery = kWindow / 4;
// Requests that send nothing do not fill the slice, so they need a bound of their own.
constexpr int kMaxStepsPerTurn = 1024;

// IBA 10.2.5: a request's Q_Key with this bit set stands for the queue pair's own.
constexpr std::uint32_t kUseOwnQKey = 1U << 31;

}  // namespace

Requester::Requester(Adapter& adapter, QueuePair& qp)
    : adapter_(adapter), qp_(qp), timer_(adapter.scheduler, [this] { on_timer(); }) {}

void Requester::start_at(Psn psn) {
  progress_ = {
      .unacknowledged_psn = psn, .send_psn = psn, .asked_psn = psn, .fresh_psn = psn, .unassigned_psn = psn};
}

void Requester::reset() {
  timer_.cancel();
  works_.clear();
  progress_ = {};
  qp_.spec().send_queue->clear();
}

void Requester::transmit() {
  // IBA C10-96: requests may be posted in these states, and complete in error.
  if (qp_.state() == IBV_QPS_ERR || qp_.state() == IBV_QPS_SQE) return flush();
  if (qp_.state() < IBV_QPS_RTS || progress_.waiting_after_rnr) return;

  Burst& burst = adapter_.burst;
  for (int step = 0; !burst.slice_is_full() && (progress_.cursor < works_.size() || fetch()); ++step) {
    Work& work = works_[progress_.cursor];
    if (work.failed() || !may_start(work)) break;
    if (step == kMaxStepsPerTurn) {
      adapter_.schedule(qp_);
      break;
    }
    if (work.kind == Work::Kind::kLocal) {
      carry_out_locally(work);
    } else {
      emit_next_packet(work);
    }
  }
  if (const auto fault = burst.send()) fail_at(fault->psn(), IBV_WC_LOC_PROT_ERR, qp_.take_fault(*fault));

  // Unreliable requests are done once sent. Either way this passes over those that were carried out locally.
  acknowledge_before(qp_.reliable() ? progress_.unacknowledged_psn : progress_.send_psn);
  if (progress_.ack_deadline == kNever) restart_ack_timer();
  retire();
}

bool Requester::fetch() {
  if (qp_.state() != IBV_QPS_RTS) return false;
  Work& work = works_.spare();
  if (!qp_.spec().send_queue->fetch(work.request)) return false;
  if (works_.size() == 0) progress_.last_moved = adapter_.scheduler.now();
  works_.commit();
  prepare(work);
  return true;
}

void Requester::prepare(Work& work) {
  const SendRequest& request = work.request;
  const std::uint64_t length = request.inline_data.size() + total_length(request.buffers);
  work.kind = kind_of(request.opcode, qp_.transport());
  work.length = static_cast<std::uint32_t>(length);
  work.first_psn = progress_.unassigned_psn;
  work.packets = 0;
  work.fetches_before = progress_.fetches_started;
  work.carried_out = false;
  work.status = IBV_WC_SUCCESS;

  const bool brings_data_back = work.kind == Work::Kind::kRead || work.kind == Work::Kind::kAtomic;
  const bool is_atomic = work.kind == Work::Kind::kAtomic || work.kind == Work::Kind::kAtomicWrite;
  // Departs from IBA C10-93.1.1, under which a datagram longer than the MTU is discarded with no error.
  const std::uint32_t limit = qp_.transport() == Transport::kUd ? qp_.mtu() : kMaxMessageLength;
  if (request.malformed) {
    fail(work, IBV_WC_LOC_QP_OP_ERR, {Cause::kBadRequest, "its entry in the send queue makes no sense"});
  } else if (work.kind == Work::Kind::kUnknown) {
    fail(work, IBV_WC_LOC_QP_OP_ERR,
         {Cause::kBadRequest, fmt::format("this type of queue pair has no opcode {}", request.opcode)});
  } else if (brings_data_back && !request.inline_data.empty()) {
    fail(work, IBV_WC_LOC_QP_OP_ERR, {Cause::kBadRequest, "a READ or atomic cannot be inline"});
  } else if (is_atomic && length != sizeof(std::uint64_t)) {
    fail(work, IBV_WC_LOC_LEN_ERR,
         {Cause::kBadRequest, fmt::format("an atomic takes 8 bytes, not {}", length)});
  } else if (length > limit) {
    fail(work, IBV_WC_LOC_LEN_ERR,
         {Cause::kBadRequest, fmt::format("it has {} bytes, but a message holds at most {}", length, limit)});
  } else {
    check_buffers(work);
  }
  if (adapter_.verb_gate) pass_gate(work);
  if (work.failed() || work.kind == Work::Kind::kLocal) return;

  work.packets = qp_.packets_for(work.length);
  progress_.unassigned_psn = work.end_psn();
  if (work.awaits_response()) ++progress_.fetches_started;
}

// A post makes no call that could be refused, so the request fails instead.
void Requester::pass_gate(Work& work) {
  try {
    if (!qp_.spec().management_number) adapter_.verb_gate("ibv_post_send");
  } catch (const VerbError& refusal) {
    fail(work, IBV_WC_GENERAL_ERR, {refusal.cause(), refusal.what()});
  }
}

// Before the first packet goes, so that a request with a bad buffer leaves the peer untouched.
void Requester::check_buffers(Work& work) {
  Access access{.pd = qp_.spec().pd,
                .rights = work.awaits_response() ? std::uint32_t{IBV_ACCESS_LOCAL_WRITE} : 0};
  for (const ibv_sge& buffer : work.request.buffers) {
    if (buffer.length == 0) continue;
    access.key = buffer.lkey;
    access.address = buffer.addr;
    access.length = buffer.length;
    const Grant grant = adapter_.keys.check(access);
    if (!grant) return fail(work, IBV_WC_LOC_PROT_ERR, adapter_.keys.explain(access, grant));
  }
}

bool Requester::may_start(const Work& work) const {
  const std::uint64_t fetching = work.fetches_before - progress_.fetches_finished;
  // IBA 10.8.3.3: a fence waits for earlier READs and atomics. There is no local invalidate fence (10.6.5.1),
  // which would wait for every earlier request.
  if ((work.request.flags & IBV_SEND_FENCE) != 0 && fetching != 0) return false;
  // Adapters store this limit as a logarithm, so to them 0 means 1.
  if (work.awaits_response() && fetching != 0 && fetching >= qp_.attributes().max_rd_atomic) return false;
  return progress_.send_psn.packets_since(progress_.unacknowledged_psn) < kWindow;
}

void Requester::carry_out_locally(Work& work) {
  if (!std::exchange(work.carried_out, true)) {
    const SendRequest& request = work.request;
    const std::uint32_t pd = qp_.spec().pd;
    const char* refusal = nullptr;
    switch (request.opcode) {
      case IBV_WR_BIND_MW: refusal = adapter_.keys.bind(request.binding, pd, qp_.number()); break;
      case kRegisterRequest: refusal = adapter_.keys.register_fast(request, pd); break;
      default: refusal = adapter_.keys.invalidate(request.invalidate_rkey, pd);
    }
    if (refusal != nullptr) return fail(work, IBV_WC_MW_BIND_ERR, {Cause::kBadKey, refusal});
  }
  ++progress_.cursor;
}

void Requester::emit_next_packet(Work& work) {
  const SendRequest& request = work.request;
  const Psn psn = progress_.send_psn;
  const std::uint32_t index = psn.packets_since(work.first_psn);
  const std::uint32_t offset = index * qp_.mtu();
  // One READ request asks for all that is left, and takes the PSNs of all its responses.
  const bool last = work.kind == Work::Kind::kRead || index + 1 == work.packets;

  Packet& packet = qp_.packet_for_peer(operation_of(work, index == 0, last), psn);
  const OpcodeTraits& traits = traits_of(packet.bth.opcode);
  // On a paced link, that many packets take so long that the window would open in jerks.
  packet.bth.ack_request =
      qp_.reliable() && (last || psn.raw() % kAckEvery == 0 || adapter_.paced_link() != nullptr);
  packet.bth.solicited = last && (request.flags & IBV_SEND_SOLICITED) != 0 &&
                         (work.kind == Work::Kind::kSend || traits.immediate);
  packet.reth = {request.remote_address + offset, request.rkey, work.length - offset};
  packet.immediate = request.immediate;
  packet.invalidate_rkey = request.invalidate_rkey;
  if (work.kind == Work::Kind::kAtomic) {
    const bool swaps = request.opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
    packet.atomic_eth = {.address = request.remote_address,
                         .rkey = request.rkey,
                         .swap_or_add = swaps ? request.swap : request.compare_or_add,
                         .compare = swaps ? request.compare_or_add : 0};
  }
  const Route* route = traits.deth ? address_datagram(work, packet) : &qp_.route();
  if (route == nullptr) return;

  const std::uint32_t size = traits.payload ? std::min(qp_.mtu(), work.length - offset) : 0;
  fill_payload(work, offset, adapter_.burst.add(packet, *route, size));
  if (work.failed()) return adapter_.burst.discard_last();

  progress_.send_psn = last ? work.end_psn() : psn + 1;
  if (last) ++progress_.cursor;
  if (packet.bth.ack_request) {
    progress_.asked_psn = progress_.send_psn;
    adapter_.burst.escort_last(escort_);
  }
  if (psn.is_before(progress_.fresh_psn)) {
    adapter_.count(NicCounter::kRetransmittedPackets);
  } else {
    progress_.fresh_psn = progress_.send_psn;
  }
}

const Route* Requester::address_datagram(Work& work, Packet& packet) {
  const SendRequest::Datagram& datagram = work.request.datagram;
  AddressHandle* handle = adapter_.address_handles.find(datagram.address_handle);
  if (handle == nullptr || handle->pd != qp_.spec().pd) {
    fail(work, IBV_WC_LOC_QP_OP_ERR,
         {Cause::kBadRequest, "its address handle is destroyed, or belongs to another protection domain"});
    return nullptr;
  }
  packet.route = handle->route;
  packet.bth.destination_qp = datagram.remote_qp & 0xFF'FFFF;
  packet.deth = {.qkey = (datagram.qkey & kUseOwnQKey) != 0 ? qp_.attributes().qkey : datagram.qkey,
                 .source_qp = qp_.number()};
  const std::vector<std::uint16_t>& pkeys = adapter_.port.settings().pkeys;
  if (qp_.number() == 1 && datagram.pkey_index < pkeys.size()) packet.bth.pkey = pkeys[datagram.pkey_index];
  if (qp_.number() != 0) return &handle->route;

  packet.bth.pkey = kDefaultPKey;
  packet.route.lrh.virtual_lane = kManagementLane;  // IBA 13.5.3.1
  if (packet.route.lrh.destination == Lid::kPermissive) packet.route.lrh.source = Lid::kPermissive;
  handle->route_from_qp0 = packet.route;
  return &handle->route_from_qp0;
}

void Requester::fill_payload(Work& work, std::uint32_t offset, MutableBytes payload) {
  const SendRequest& request = work.request;
  if (!request.inline_data.empty()) {
    std::copy_n(request.inline_data.begin() + offset, payload.size(), payload.begin());
  } else if (auto refusal = adapter_.burst.dma().add(adapter_.keys, {.pd = qp_.spec().pd}, request.buffers,
                                                     offset, payload, adapter_.burst.last_tag())) {
    fail(work, IBV_WC_LOC_PROT_ERR, std::move(*refusal));
  }
}

}  // namespace cnuas::rdma
