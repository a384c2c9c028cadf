#include "rdma/nic/queue_pair.h"

#include "rdma/nic/adapter.h"
#include "rdma/nic/qp_transitions.h"
#include "rdma/wire/congestion.h"

namespace cnuas::rdma {
namespace {

// Longer than seven retries take at the usual timeout, and than a busy host keeps a program waiting.
constexpr Duration kHangTime = std::chrono::seconds(1);
constexpr std::uint8_t kCnpTrafficClass = 48 << 2 | kEcnCapable;

Transport transport_of(ibv_qp_type type) {
  switch (type) {
    case IBV_QPT_RC: return Transport::kRc;
    case IBV_QPT_UC: return Transport::kUc;
    case IBV_QPT_UD: return Transport::kUd;
    default: throw VerbError(EOPNOTSUPP, "queue pair type {} is not supported", static_cast<int>(type));
  }
}

void check_at_most(const char* name, bool given, std::size_t value, std::size_t limit) {
  if (given && value > limit)
    throw VerbError(EINVAL, "{} is {}, but at most {} is allowed", name, value, limit);
}

}  // namespace

QueuePair::QueuePair(Adapter& adapter, std::uint32_t number, QpSpec spec)
    : adapter_(adapter),
      number_(number),
      spec_(std::move(spec)),
      transport_(transport_of(spec_.type)),
      send_cq_(adapter.cqs.at(spec_.send_cq)),
      receive_cq_(adapter.cqs.at(spec_.receive_cq)),
      srq_(spec_.receive_queue == nullptr ? &adapter.srqs.at(spec_.srq) : nullptr),
      requester_(adapter, *this),
      responder_(adapter, *this) {}

void QueuePair::modify(const ibv_qp_attr& changes, std::uint32_t mask, const MacAddress& peer_mac) {
  const ibv_qp_state next = (mask & IBV_QP_STATE) != 0 ? changes.qp_state : state();
  if ((mask & IBV_QP_CUR_STATE) != 0 && changes.cur_qp_state != state()) {
    throw VerbError(EINVAL, "cur_qp_state is {}, but the queue pair is in {}", name_of(changes.cur_qp_state),
                    name_of(state()));
  }
  check_transition(spec_.type, state(), next, mask);
  check_values(changes, mask);
  if ((mask & IBV_QP_AV) != 0) route_ = adapter_.port.route_to(changes.ah_attr, peer_mac);

  copy_attributes(changes, mask, attributes_);
  if ((mask & IBV_QP_AV) != 0) refresh_route();
  if ((mask & IBV_QP_RQ_PSN) != 0) responder_.expect(Psn(changes.rq_psn));
  if ((mask & IBV_QP_SQ_PSN) != 0) requester_.start_at(Psn(changes.sq_psn));
  move_to(next, (mask & IBV_QP_EN_SQD_ASYNC_NOTIFY) != 0 && changes.en_sqd_async_notify != 0);
}

void QueuePair::check_values(const ibv_qp_attr& changes, std::uint32_t mask) const {
  const auto given = [mask](ibv_qp_attr_mask bit) { return (mask & bit) != 0; };
  if (given(IBV_QP_PORT) && changes.port_num != 1) {
    throw VerbError(EINVAL, "port_num is {}, but the only port is 1", changes.port_num);
  }
  if (given(IBV_QP_PATH_MTU) && changes.path_mtu > adapter_.config.mtu) {
    throw VerbError(EINVAL,
                    "the path MTU is {}, but this port's is {}; under rdma_cm the caller's port sets it",
                    128 << changes.path_mtu, 128 << adapter_.config.mtu);
  }
  if (given(IBV_QP_PATH_MTU) && changes.path_mtu < IBV_MTU_256) {
    throw VerbError(EINVAL, "path_mtu is 0; give one of the IBV_MTU_ values");
  }
  const std::uint32_t max_rd_atomic = adapter_.config.limits.max_rd_atomic;
  check_at_most("pkey_index", given(IBV_QP_PKEY_INDEX), changes.pkey_index,
                adapter_.port.settings().pkeys.size() - 1);
  check_at_most("max_rd_atomic", given(IBV_QP_MAX_QP_RD_ATOMIC), changes.max_rd_atomic, max_rd_atomic);
  check_at_most("max_dest_rd_atomic", given(IBV_QP_MAX_DEST_RD_ATOMIC), changes.max_dest_rd_atomic,
                max_rd_atomic);
  check_at_most("timeout", given(IBV_QP_TIMEOUT), changes.timeout, 31);
}

void QueuePair::move_to(ibv_qp_state next, bool announce_drain) {
  if (next == IBV_QPS_ERR) {
    if (state() != IBV_QPS_ERR) flush_needs_explaining_ = true;
    return enter_error();
  }
  attributes_.qp_state = next;
  if (next == IBV_QPS_RESET) {
    record_if_inherited(true);
    attributes_ = {};
    heard_from_peer_ = lost_a_completion_ = flush_needs_explaining_ = orphaned_ = false;
    drops_noted_ = 0;
    dcqcn.reset();
    requester_.reset();
    responder_.reset();
  } else if (next == IBV_QPS_RTS) {
    adapter_.schedule(*this);
  } else if (announce_drain) {
    requester_.announce_drain();
  }
}

ibv_qp_attr QueuePair::query() const {
  ibv_qp_attr current = attributes_;
  current.cur_qp_state = state();
  current.sq_psn = requester_.next_psn().raw();
  current.rq_psn = responder_.expected_psn().raw();
  current.sq_draining = state() == IBV_QPS_SQD && requester_.in_flight() != 0 ? 1 : 0;
  if (transport_ == Transport::kUd) current.path_mtu = adapter_.port.settings().active_mtu;
  return current;
}

QpReport QueuePair::report() const {
  const ReceiveQueue& receives = srq_ != nullptr ? *srq_->spec.queue : *spec_.receive_queue;
  return {.number = number_,
          .type = spec_.type,
          .owner = spec_.owner,
          .attributes = query(),
          .sends_in_flight = requester_.in_flight(),
          .first_send_psn = Psn(attributes_.sq_psn).raw(),
          .first_receive_psn = Psn(attributes_.rq_psn).raw(),
          .pkey = pkey(),
          .receives_posted = receives.waiting(),
          .shares_receives = srq_ != nullptr,
          .heard_from_peer = heard_from_peer_,
          .dcqcn_bits_per_second = dcqcn ? static_cast<std::uint64_t>(dcqcn->rate().bits_per_second()) : 0};
}

// Sends that are under way, and receives that nobody polls, finish whether or not the program goes on.
void QueuePair::watch_for_work() {
  work_mark_ = {good_sends_ + requester_.in_flight() + spec_.send_queue->waiting(), good_receives_,
                receive_cq_.polled()};
}

void QueuePair::report_work() {
  if (!work_mark_) return;
  const bool has_received =
      good_receives_ > work_mark_->receives && receive_cq_.polled() > work_mark_->polled;
  if (good_sends_ <= work_mark_->sends && !has_received) return;
  work_mark_.reset();
  adapter_.success_observers.notify({.verb = kCompletedWork, .process = spec_.owner});
}

void QueuePair::find_hangs(std::vector<Mishap>& found) const {
  if (spec_.management_number) return;
  const Instant now = adapter_.scheduler.now();
  const auto add = [&](std::optional<Reason> hang) {
    if (hang)
      found.push_back(
          {Mishap::Kind::kHang, hang->cause, number_, std::move(hang->words), 0, spec_.owner, {}, now});
  };
  add(requester_.find_hang(now - kHangTime));
  add(send_cq_.find_hang(number_, now - kHangTime));
  if (&receive_cq_ != &send_cq_) add(receive_cq_.find_hang(number_, now - kHangTime));
}

void QueuePair::refresh_route() {
  if (attributes_.ah_attr.port_num == 0) return;  // not connected
  route_ = adapter_.port.route_to(attributes_.ah_attr, route_.roce.destination);
  if (attributes_.ah_attr.grh.flow_label == 0) {
    // Connections differ in their UDP port, the same in both directions, so that ECMP can spread them.
    route_.roce.udp_source_port = ibv_flow_label_to_udp_sport(number_ * attributes_.dest_qp_num % 0xF'FFFD);
  }
  set_ecn_capability();
  outgoing_.route = route_;
}

void QueuePair::set_ecn_capability() {
  if (!route_.grh || attributes_.ah_attr.port_num == 0) return;
  const Dcb* link = adapter_.paced_link();
  const std::uint8_t chosen = attributes_.ah_attr.grh.traffic_class;
  route_.grh->traffic_class = link != nullptr && link->dcqcn ? (chosen & ~kEcnMask) | kEcnCapable : chosen;
  outgoing_.route = route_;
}

void QueuePair::restart_congestion_control() {
  dcqcn.reset();
  set_ecn_capability();
}

unsigned QueuePair::priority() const {
  return outgoing_.route.grh ? priority_of_class(outgoing_.route.grh->traffic_class) : 0;
}

void QueuePair::answer_congestion_mark(const Packet& packet) {
  adapter_.count(NicCounter::kMarksReceived);
  const Instant now = adapter_.scheduler.now();
  if (transport_ == Transport::kUd || !traits_of(packet.bth.opcode).payload || now < next_cnp_) return;
  next_cnp_ = now + cnp_interval(adapter_.port.cable().rate());
  constexpr std::array<std::uint8_t, 16> kReserved{};
  Packet cnp{.route = route_,
             .bth = {.opcode = kCongestionNotification,
                     .backward_congestion = true,
                     .pkey = pkey(),
                     .destination_qp = attributes_.dest_qp_num},
             .payload = kReserved};
  cnp.route.grh->traffic_class = kCnpTrafficClass;
  adapter_.count(NicCounter::kCnpsSent);
  adapter_.port.send(emit(cnp), cnp.route);
}

bool QueuePair::take_cnp(const Packet& packet) {
  if (attributes_.ah_attr.port_num == 0 || !is_from_peer(packet.route)) return false;
  adapter_.count(NicCounter::kCnpsReceived);
  if (const Dcb* link = adapter_.paced_link(); link != nullptr && link->dcqcn) {
    if (!dcqcn) dcqcn = std::make_unique<Dcqcn>(link->rate);
    dcqcn->on_cnp(adapter_.scheduler.now());
  }
  return true;
}

void QueuePair::note_once(Mishap::Kind kind, const Reason& reason) {
  const std::uint64_t bit = std::uint64_t{1} << static_cast<int>(reason.cause);
  if (spec_.management_number || (std::exchange(drops_noted_, drops_noted_ | bit) & bit) != 0) return;
  adapter_.record({kind, reason.cause, number_, reason.words});
}

void QueuePair::note_silent_drop(NicCounter counter, const Packet& packet) {
  const auto note = [&](Cause cause, const std::string& detail) {
    note_silent_drop({cause, fmt::format("dropped {} from {}: {}", name_of(packet.bth.opcode),
                                         sender_of(packet), detail)});
  };
  if (counter == NicCounter::kDropBadQKey) {
    note(Cause::kWrongQKey, fmt::format("its Q_Key is {:#x}, and the queue pair's is {:#x}", packet.deth.qkey,
                                        attributes_.qkey));
  } else if (counter == NicCounter::kDropBadPKey) {
    note(Cause::kWrongPKey,
         fmt::format("its P_Key is {:#x}, and the queue pair's is {:#x}", packet.bth.pkey, pkey()));
  } else if (counter == NicCounter::kDropWrongTransport) {
    note(Cause::kWrongQpType, "the queue pair is of another type");
  } else if (state() < IBV_QPS_RTR) {
    note(Cause::kPeerNotReady, fmt::format("the queue pair is still in {}", name_of(state())));
  }
}

std::uint32_t QueuePair::mtu() const {
  return 128U << (transport_ == Transport::kUd ? adapter_.port.settings().active_mtu : attributes_.path_mtu);
}

std::uint16_t QueuePair::pkey() const { return adapter_.port.settings().pkeys[attributes_.pkey_index]; }

Packet& QueuePair::packet_for_peer(Operation operation, Psn psn) {
  outgoing_.bth = {.opcode = Opcode::of(transport_, operation),
                   .migration_request = true,
                   .pkey = pkey(),
                   .destination_qp = attributes_.dest_qp_num,
                   .psn = psn};
  return outgoing_;
}

// IBA 9.6.1.4.1 for the Q_Key, and 9.6.1.5 for the source LID. The trap for a bad P_Key is optional (10.9.4),
// and none is sent.
std::optional<NicCounter> QueuePair::admit(const Packet& packet) {
  if (packet.bth.opcode.transport() != transport_) return NicCounter::kDropWrongTransport;
  if (state() < IBV_QPS_RTR || state() == IBV_QPS_ERR) return NicCounter::kDropQpNotReady;
  if (spec_.management_number) return std::nullopt;  // the port has checked its keys
  if (!pkeys_match(packet.bth.pkey, pkey())) return NicCounter::kDropBadPKey;
  if (transport_ == Transport::kUd) {
    return packet.deth.qkey == attributes_.qkey ? std::nullopt : std::optional(NicCounter::kDropBadQKey);
  }
  if (!is_from_peer(packet.route)) return NicCounter::kDropWrongPeer;
  if (!std::exchange(heard_from_peer_, true) && state() == IBV_QPS_RTR) raise(IBV_EVENT_COMM_EST);
  return std::nullopt;
}

bool QueuePair::is_from_peer(const Route& arrival) const {
  if (arrival.link_layer == LinkLayer::kInfiniBand) return arrival.lrh.source == route_.lrh.destination;
  return arrival.grh->source == route_.grh->destination;
}

void QueuePair::transmit() {
  // Either half can fill every slice, so they take it in turns to go first.
  requester_goes_first_ = !requester_goes_first_;
  if (requester_goes_first_) requester_.transmit();
  responder_.transmit();
  if (!requester_goes_first_) requester_.transmit();
}

bool QueuePair::fetch_receive(ReceiveRequest& request) {
  return srq_ != nullptr ? srq_->fetch(request) : spec_.receive_queue->fetch(request);
}

Access QueuePair::receive_access() const {
  return {.pd = srq_ != nullptr ? srq_->spec.pd : spec_.pd, .rights = IBV_ACCESS_LOCAL_WRITE};
}

// Flushed receives are part of every disconnection, but a flushed send is work that was lost.
void QueuePair::complete_send(ibv_wc completion) {
  if (std::exchange(flush_needs_explaining_, false)) {
    adapter_.record(
        {Mishap::Kind::kCompletion, Cause::kFlushed, number_,
         fmt::format(
             "request {:#x} was flushed: ibv_modify_qp or rdma_disconnect had moved the queue pair to ERR",
             completion.wr_id),
         completion.status});
  }
  complete(send_cq_, completion, false);
}

void QueuePair::complete(CompletionQueue& cq, ibv_wc& completion, bool solicited) {
  completion.qp_num = number_;
  if (completion.status != IBV_WC_SUCCESS) {
    const bool flushed = completion.status == IBV_WC_WR_FLUSH_ERR;
    adapter_.count(flushed ? NicCounter::kFlushedCompletions : NicCounter::kFailedCompletions);
  }
  // The half that called is in the middle of its work, so the error waits for tend().
  if (!cq.add(completion, solicited, adapter_.scheduler.now()) && !std::exchange(lost_a_completion_, true))
    adapter_.watch(*this);
}

Reason QueuePair::take_fault(const DmaFault& fault) {
  if (fault.process_has_ended) {
    adapter_.record_hangs(*this);
    orphaned_ = true;
  }
  return {Cause::kUnmappedMemory, fault.reason};
}

void QueuePair::withhold(Mishap mishap) {
  if (withheld_ || mishap.cause != Cause::kUnmappedMemory) return;
  withheld_ = std::make_unique<Mishap>(std::move(mishap));
  polled_when_withheld_ = completions_polled();
}

void QueuePair::record_if_inherited(bool by_age) {
  if (!withheld_) return;
  const bool is_old = by_age && adapter_.scheduler.now() - withheld_->when > kHangTime;
  if (!is_old && completions_polled() == polled_when_withheld_) return;
  Mishap mishap = std::move(*std::exchange(withheld_, nullptr));
  mishap.inherited = true;
  adapter_.record(std::move(mishap));
}

void QueuePair::enter_error() {
  if (std::exchange(attributes_.qp_state, IBV_QPS_ERR) == IBV_QPS_ERR) return;
  requester_.flush();
  responder_.flush();
  if (srq_ != nullptr) raise(IBV_EVENT_QP_LAST_WQE_REACHED);
  adapter_.watch(*this);
}

void QueuePair::stop_sending() {
  attributes_.qp_state = IBV_QPS_SQE;
  requester_.flush();
}

void QueuePair::fail(const Reason& reason) {
  adapter_.record({.cause = reason.cause, .qp = number_, .what = reason.words});
  raise(IBV_EVENT_QP_FATAL);
  enter_error();
}

bool QueuePair::tend() {
  if (lost_a_completion_ && state() != IBV_QPS_ERR)
    fail({Cause::kCqOverflow, "its completion queue overflowed"});
  // Posting a receive rings no doorbell, so only by looking can we flush those posted after the error.
  if (state() != IBV_QPS_ERR || srq_ != nullptr) return false;
  responder_.flush();
  return true;
}

}  // namespace cnuas::rdma
