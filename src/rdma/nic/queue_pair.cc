#include "rdma/nic/queue_pair.h"

#include "rdma/nic/adapter.h"
#include "rdma/nic/qp_transitions.h"

namespace cnuas::rdma {
namespace {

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
  if (next == IBV_QPS_ERR) return enter_error();
  attributes_.qp_state = next;
  if (next == IBV_QPS_RESET) {
    attributes_ = {};
    heard_from_peer_ = lost_a_completion_ = false;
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

void QueuePair::refresh_route() {
  if (attributes_.ah_attr.port_num == 0) return;  // not connected
  route_ = adapter_.port.route_to(attributes_.ah_attr, route_.roce.destination);
  if (attributes_.ah_attr.grh.flow_label == 0) {
    // Connections differ in their UDP port, the same in both directions, so that ECMP can spread them.
    route_.roce.udp_source_port = ibv_flow_label_to_udp_sport(number_ * attributes_.dest_qp_num % 0xF'FFFD);
  }
  outgoing_.route = route_;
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

void QueuePair::complete(CompletionQueue& cq, ibv_wc& completion, bool solicited) {
  completion.qp_num = number_;
  if (completion.status != IBV_WC_SUCCESS) {
    const bool flushed = completion.status == IBV_WC_WR_FLUSH_ERR;
    adapter_.count(flushed ? NicCounter::kFlushedCompletions : NicCounter::kFailedCompletions);
  }
  // The half that called is in the middle of its work, so the error waits for tend().
  if (!cq.add(completion, solicited) && !std::exchange(lost_a_completion_, true)) adapter_.watch(*this);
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

bool QueuePair::tend() {
  if (lost_a_completion_ && state() != IBV_QPS_ERR) {
    adapter_.record_mishap(number_, "its completion queue overflowed; poll it sooner or make it larger");
    raise(IBV_EVENT_QP_FATAL);
    enter_error();
  }
  // Posting a receive rings no doorbell, so only by looking can we flush those posted after the error.
  if (state() != IBV_QPS_ERR || srq_ != nullptr) return false;
  responder_.flush();
  return true;
}

}  // namespace cnuas::rdma
