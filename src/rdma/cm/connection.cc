#include "rdma/cm/connection.h"

#include <algorithm>

#include "rdma/nic/verb_error.h"

namespace cnuas::rdma::cm {
namespace {

// Time codes: how long our adapter may take to acknowledge, and how long we ask for while the user decides.
constexpr std::uint8_t kAckDelay = 15;
constexpr std::uint8_t kServiceTime = 24;

constexpr std::uint8_t kMaxRetryCount = 7;

// The code for twice the packet lifetime plus the delay, rounded as Linux does.
std::uint8_t ack_timeout_of(int ack_delay, int packet_lifetime) {
  const int round_trip = packet_lifetime + 1;
  const int carry = std::abs(round_trip - ack_delay) <= 1 ? 1 : 0;
  return static_cast<std::uint8_t>(std::min(31, std::max(round_trip, ack_delay) + carry));
}

// The event that says so may still be unread, so the program has done nothing wrong.
VerbError peer_is_gone() {
  return VerbError(EINVAL, {Cause::kPeerGone, "the peer has withdrawn, disconnected or stopped answering"});
}

std::vector<std::uint8_t> copy_of(Bytes bytes) { return {bytes.begin(), bytes.end()}; }

void put_path(Message& request, const Path& path) {
  const bool local = path.hop_limit <= 1;
  request.set(req::kSenderLid, local ? path.source_lid : Lid::kPermissive)
      .set(req::kReceiverLid, local ? path.destination_lid : Lid::kPermissive)
      .set(req::kSubnetLocal, local)
      .set(req::kSenderGid, path.source.bytes)
      .set(req::kReceiverGid, path.destination.bytes)
      .set(req::kFlowLabel, path.flow_label)
      .set(req::kHopLimit, path.hop_limit)
      .set(req::kTrafficClass, path.traffic_class)
      .set(req::kServiceLevel, path.service_level)
      .set(req::kPKey, path.pkey)
      .set(req::kMtu, path.mtu)
      .set(req::kRate, path.rate)
      .set(req::kAckTimeout, ack_timeout_of(kAckDelay, path.packet_lifetime));
}

Path path_back(const Message& request, const Route& arrival) {
  Path path{.source = Gid::from_bytes(request.get(req::kReceiverGid).data()),
            .destination = Gid::from_bytes(request.get(req::kSenderGid).data()),
            .source_lid = request.get(req::kReceiverLid),
            .destination_lid = request.get(req::kSenderLid),
            .flow_label = request.get(req::kFlowLabel),
            .hop_limit = request.get(req::kHopLimit),
            .traffic_class = request.get(req::kTrafficClass),
            .service_level = request.get(req::kServiceLevel),
            .pkey = request.get(req::kPKey),
            .mtu = request.get(req::kMtu),
            .rate = request.get(req::kRate),
            .packet_lifetime = static_cast<std::uint8_t>(std::max(request.get(req::kAckTimeout) - 1, 0))};
  if (path.destination_lid == Lid::kPermissive) {
    path.source_lid = arrival.lrh.destination;
    path.destination_lid = arrival.lrh.source;
  }
  return path;
}

Terms terms_of_req(const Message& request) {
  return {.qp = request.get(req::kQp),
          .responder_resources = request.get(req::kInitiatorDepth),
          .initiator_depth = request.get(req::kResponderResources),
          .retry_count = request.get(req::kRetryCount),
          .rnr_retry_count = request.get(req::kRnrRetryCount),
          .flow_control = request.get(req::kFlowControl),
          .srq = request.get(req::kSrq),
          .vendor_id = request.get(req::kVendorId),
          .vendor_options = request.get(kAttributeModifier),
          .private_data = copy_of(request.get(req::kPrivateData))};
}

Terms terms_of_rep(const Message& reply) {
  Terms terms{.qp = reply.get(rep::kQp),
              .responder_resources = reply.get(rep::kInitiatorDepth),
              .initiator_depth = reply.get(rep::kResponderResources),
              .rnr_retry_count = reply.get(rep::kRnrRetryCount),
              .flow_control = reply.get(rep::kFlowControl),
              .srq = reply.get(rep::kSrq),
              .vendor_options = reply.get(kAttributeModifier),
              .private_data = copy_of(reply.get(rep::kPrivateData))};
  for (const auto field : rep::kVendorIdBytes) terms.vendor_id = terms.vendor_id << 8 | reply.get(field);
  return terms;
}

}  // namespace

void Connection::connect(const Path& path, const MacAddress& peer_mac, std::uint64_t service_id,
                         ibv_qp_type type, const Terms& terms) {
  if (type != IBV_QPT_RC && type != IBV_QPT_UC) throw VerbError(EINVAL, "only RC and UC queue pairs connect");
  aim_along(path, peer_mac);
  type_ = type;
  path_ = path;
  own_qp_ = terms.qp;
  agreed_.rq_psn = agent_.random_psn().raw();
  agreed_.max_dest_rd_atomic = terms.responder_resources;
  agreed_.retry_cnt = std::min(terms.retry_count, kMaxRetryCount);
  transaction_ = agent_.new_transaction(id_);
  patience_ += 2 * duration_of(path.packet_lifetime);

  Message request(MessageType::kReq, transaction_);
  request.set(kSenderId, id_)
      .set(req::kSenderGuid, agent_.port().guid())
      .set(req::kServiceId, service_id)
      .set(req::kTransport, type == IBV_QPT_RC ? TransportService::kRc : TransportService::kUc)
      .set(req::kQp, terms.qp)
      .set(req::kStartingPsn, agreed_.rq_psn)
      .set(req::kResponderResources, terms.responder_resources)
      .set(req::kInitiatorDepth, terms.initiator_depth)
      .set(req::kRetryCount, agreed_.retry_cnt)
      .set(req::kRnrRetryCount, std::min(terms.rnr_retry_count, kMaxRetryCount))
      .set(req::kFlowControl, terms.flow_control)
      .set(req::kSrq, terms.srq)
      .set(req::kSenderResponseTime, kResponseTime)
      .set(req::kReceiverResponseTime, kResponseTime)
      .set(req::kMaxResends, kMaxResends)
      .set(req::kVendorId, terms.vendor_id)
      .set(kAttributeModifier, terms.vendor_options)
      .set(req::kPrivateData, terms.private_data);
  put_path(request, path);
  state_ = State::kReqSent;
  send_until_answered(request);
}

void Connection::confirm() {
  expect(State::kRepReceived, "establish");
  state_ = State::kEstablished;
  send(message(MessageType::kRtu));
}

std::optional<Request> Connection::take_request(const ManagementPacket& packet) {
  const Message request(packet.mad);
  const Terms terms = terms_of_req(request);
  aim_back_at(packet);
  state_ = State::kReqReceived;
  type_ = request.get(req::kTransport) == TransportService::kRc ? IBV_QPT_RC : IBV_QPT_UC;
  path_ = path_back(request, packet.route);
  peer_id_ = request.get(kSenderId);
  peer_guid_ = request.get(req::kSenderGuid);
  patience_ = duration_of(request.get(req::kSenderResponseTime));
  max_resends_ = request.get(req::kMaxResends);
  agreed_.dest_qp_num = terms.qp;
  agreed_.sq_psn = request.get(req::kStartingPsn);
  agreed_.rq_psn = agent_.random_psn().raw();
  agreed_.max_rd_atomic = terms.initiator_depth;
  agreed_.max_dest_rd_atomic = terms.responder_resources;
  agreed_.retry_cnt = terms.retry_count;
  agreed_.rnr_retry = terms.rnr_retry_count;
  agreed_.timeout = static_cast<std::uint8_t>(path_.packet_lifetime + 1);
  if (const auto fault = fault_in(request)) {
    reject(*fault, {});
    return std::nullopt;
  }
  return Request{.service_id = request.get(req::kServiceId),
                 .qp_type = type_,
                 .pkey = path_.pkey,
                 .path = path_,
                 .terms = terms};
}

std::optional<RejectReason> Connection::fault_in(const Message& request) {
  if (request.get(req::kTransport) > TransportService::kUc) return RejectReason::kInvalidTransport;
  if (!find_gid(agent_.port(), path_.source)) return RejectReason::kInvalidGid;
  if (path_.mtu < IBV_MTU_256 || path_.mtu > IBV_MTU_4096) return RejectReason::kInvalidMtu;
  if (!claim_peer_qp()) return RejectReason::kStaleConnection;
  return std::nullopt;
}

void Connection::accept(const Terms& terms) {
  expect(State::kReqReceived, "accept");
  Message reply = message(MessageType::kRep);
  reply.set(rep::kSenderGuid, agent_.port().guid())
      .set(rep::kQp, terms.qp)
      .set(rep::kStartingPsn, agreed_.rq_psn)
      .set(rep::kResponderResources, terms.responder_resources)
      .set(rep::kInitiatorDepth, terms.initiator_depth)
      .set(rep::kAckDelay, kAckDelay)
      .set(rep::kRnrRetryCount, std::min(terms.rnr_retry_count, kMaxRetryCount))
      .set(rep::kFlowControl, terms.flow_control)
      .set(rep::kSrq, terms.srq)
      .set(kAttributeModifier, terms.vendor_options)
      .set(rep::kPrivateData, terms.private_data);
  for (int i = 0; i < 3; ++i) {
    reply.set(rep::kVendorIdBytes[i], static_cast<std::uint8_t>(terms.vendor_id >> (16 - 8 * i)));
  }
  own_qp_ = terms.qp;
  agreed_.max_rd_atomic = terms.initiator_depth;
  agreed_.max_dest_rd_atomic = terms.responder_resources;
  state_ = State::kRepSent;
  send_until_answered(reply);
}

void Connection::reject(RejectReason reason, Bytes private_data) {
  if (state_ == State::kClosed) throw peer_is_gone();
  if (!can_reject()) throw VerbError(EINVAL, "there is no connection in the making to reject");
  Message rejection = message(MessageType::kRej);
  rejection.set(rej::kReason, reason)
      .set(rej::kSubject, state_ == State::kReqReceived   ? Subject::kReq
                          : state_ == State::kRepReceived ? Subject::kRep
                                                          : Subject::kOther)
      .set(rej::kPrivateData, private_data);
  if (reason == RejectReason::kTimeout) {
    rejection.set(rej::kInformationSize, sizeof(std::uint64_t)).set(rej::kSenderGuid, agent_.port().guid());
  }
  send(rejection);
  close(State::kRejected);
}

void Connection::ignore() {
  close(State::kClosed);
  end(Duration::zero());
}

void Connection::notify_established() {
  if (state_ == State::kEstablished) throw VerbError(EISCONN, "the connection is established already");
  expect(State::kRepSent, "notify");
  become_established();
}

void Connection::disconnect() {
  if (state_ == State::kDreqReceived) {
    send_drep();
    close(State::kClosed, EventKind::kTimewaitExit);
  }
  disconnect_if_established();
}

void Connection::disconnect_if_established() {
  if (state_ != State::kEstablished) return;
  state_ = State::kDreqSent;
  transaction_ = agent_.new_transaction(id_);
  send_until_answered(message(MessageType::kDreq).set(dreq::kReceiverQp, agreed_.dest_qp_num));
}

QpAttributes Connection::qp_attributes(ibv_qp_state state) const {
  if (state_ == State::kClosed) throw peer_is_gone();
  const State earliest = state == IBV_QPS_INIT ? State::kReqSent : State::kReqReceived;
  if (state_ < earliest || state_ > State::kEstablished || state < IBV_QPS_INIT || state > IBV_QPS_RTS) {
    throw VerbError(EINVAL, "the connection has no attributes now for queue pair state {}",
                    static_cast<int>(state));
  }
  QpAttributes result{.values = agreed_, .mask = IBV_QP_STATE};
  ibv_qp_attr& values = result.values;
  values.qp_state = state;
  values.port_num = 1;
  if (state == IBV_QPS_INIT) {
    result.mask |= IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX | IBV_QP_PORT;
    values.pkey_index = pkey_index_of(agent_.port(), path_.pkey);
    values.qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
    if (values.max_dest_rd_atomic > 0)
      values.qp_access_flags |= IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
  } else if (state == IBV_QPS_RTR) {
    result.mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
    if (type_ == IBV_QPT_RC) result.mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    values.ah_attr = address_of(agent_.port(), path_);
    values.path_mtu = static_cast<ibv_mtu>(path_.mtu);
  } else {
    result.mask |= IBV_QP_SQ_PSN;
    if (type_ == IBV_QPT_RC) {
      result.mask |= IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT;
    }
  }
  return result;
}

void Connection::receive(const Message& message) {
  // Until the first answer we do not know the peer's number.
  if (state_ != State::kReqSent && message.get(kSenderId) != peer_id_) return;
  switch (message.type()) {
    case MessageType::kReq: return receive_req_again();
    case MessageType::kRep: return receive_rep(message);
    case MessageType::kMra: return receive_mra(message);
    case MessageType::kRej: return receive_rej(message);
    case MessageType::kDreq: return receive_dreq(message);
    case MessageType::kRtu:
      if (state_ == State::kRepSent) become_established();
      break;
    case MessageType::kDrep:
      if (state_ != State::kDreqSent && state_ != State::kDreqReceived) break;
      report_disconnection(0);
      close(State::kClosed, EventKind::kTimewaitExit);
      break;
    default: break;
  }
}

void Connection::receive_req_again() {
  if (state_ == State::kReqReceived) ask_for_time(Subject::kReq);
  if (state_ == State::kRepSent || state_ == State::kRejected) send_again();
}

void Connection::receive_rep(const Message& reply) {
  if (state_ == State::kRepReceived) ask_for_time(Subject::kRep);
  if (state_ == State::kEstablished) send(message(MessageType::kRtu));
  if (state_ == State::kRejected) send_again();
  if (state_ != State::kReqSent) return;

  stop_resending();
  state_ = State::kRepReceived;
  Terms terms = terms_of_rep(reply);
  peer_id_ = reply.get(kSenderId);
  peer_guid_ = reply.get(rep::kSenderGuid);
  agreed_.dest_qp_num = terms.qp;
  agreed_.sq_psn = reply.get(rep::kStartingPsn);
  agreed_.max_rd_atomic = terms.initiator_depth;
  agreed_.max_dest_rd_atomic = terms.responder_resources;
  agreed_.rnr_retry = terms.rnr_retry_count;
  agreed_.timeout = ack_timeout_of(reply.get(rep::kAckDelay), path_.packet_lifetime);
  if (claim_peer_qp()) return report({.kind = EventKind::kConnectResponse, .terms = std::move(terms)});
  reject(RejectReason::kStaleConnection, {});
  report({.kind = EventKind::kRejected, .status = static_cast<int>(RejectReason::kStaleConnection)});
}

// Only the first counts, or a peer could keep us waiting for ever.
void Connection::receive_mra(const Message& mra) {
  const State asking = mra.get(mra::kSubject) == Subject::kReq ? State::kReqSent : State::kRepSent;
  if (state_ != asking || mra.get(mra::kSubject) > Subject::kRep || given_more_time_) return;
  given_more_time_ = true;
  wait_longer(duration_of(mra.get(mra::kServiceTime)) + 2 * duration_of(path_.packet_lifetime));
}

void Connection::receive_rej(const Message& rejection) {
  if (state_ < State::kReqSent || state_ > State::kDreqSent) return;
  close(State::kClosed);
  report({.kind = EventKind::kRejected,
          .status = static_cast<int>(rejection.get(rej::kReason)),
          .terms = {.private_data = copy_of(rejection.get(rej::kPrivateData))}});
}

void Connection::receive_dreq(const Message& request) {
  if (request.get(dreq::kReceiverQp) != own_qp_) return;
  const bool is_over = state_ == State::kClosed || state_ == State::kRejected;
  if (!is_over && state_ != State::kRepSent && state_ != State::kEstablished && state_ != State::kDreqSent)
    return;
  transaction_ = request.transaction();
  if (is_over) return send_drep();

  // The answer waits for the user to disconnect, unless it has done so already.
  const bool crossed = state_ == State::kDreqSent;
  stop_resending();
  state_ = State::kDreqReceived;
  report_disconnection(0);
  if (crossed) disconnect();
}

// Unlike Linux, which sends one DREQ for a program that has died, this keeps asking until it is answered.
void Connection::wind_up() {
  if (state_ == State::kIdle) {
    ignore();
  } else if (state_ <= State::kRepReceived) {
    reject(state_ == State::kReqSent ? RejectReason::kTimeout : RejectReason::kConsumerDefined, {});
  } else {
    disconnect();
    release_peer_qp();
  }
}

void Connection::on_no_answer() {
  if (state_ == State::kDreqSent) {
    report_disconnection(-ETIMEDOUT);
    close(State::kClosed, EventKind::kTimewaitExit);
  } else {
    report({.kind = EventKind::kUnreachable, .status = -ETIMEDOUT});
    close(State::kClosed);
  }
}

void Connection::expect(State state, const char* command) const {
  if (state_ == State::kClosed) throw peer_is_gone();
  if (state_ != state) throw VerbError(EINVAL, "the connection is not waiting for {}", command);
}

Message Connection::message(MessageType type) const {
  return Message(type, transaction_).set(kSenderId, id_).set(kReceiverId, peer_id_);
}

bool Connection::claim_peer_qp() {
  holds_peer_qp_ = agent_.claim_peer_qp({peer_guid_, agreed_.dest_qp_num}, *this);
  return holds_peer_qp_;
}

void Connection::release_peer_qp() {
  if (std::exchange(holds_peer_qp_, false)) agent_.release_peer_qp({peer_guid_, agreed_.dest_qp_num});
}

// The time-wait lasts until no packet of the connection can still be on its way.
void Connection::close(State state, std::optional<EventKind> last) {
  release_peer_qp();
  state_ = state;
  end(2 * duration_of(path_.packet_lifetime), last);
}

void Connection::become_established() {
  stop_resending();
  state_ = State::kEstablished;
  report({.kind = EventKind::kEstablished});
}

void Connection::report_disconnection(int status) {
  if (!std::exchange(disconnection_reported_, true))
    report({.kind = EventKind::kDisconnected, .status = status});
}

void Connection::ask_for_time(Subject subject) {
  send(message(MessageType::kMra).set(mra::kSubject, subject).set(mra::kServiceTime, kServiceTime));
}

void Connection::send_drep() { send(message(MessageType::kDrep)); }

}  // namespace cnuas::rdma::cm
