#include "rdma/cm/service_lookup.h"

#include "rdma/nic/verb_error.h"

namespace cnuas::rdma::cm {

void ServiceLookup::ask(const Path& path, const MacAddress& peer_mac, std::uint64_t service_id,
                        Bytes private_data) {
  aim_along(path, peer_mac);
  peer_ = address_of(agent_.port(), path);
  Message question(MessageType::kSidrReq, agent_.new_transaction(id_));
  question.set(sidr::kRequestId, id_)
      .set(sidr_req::kPKey, path.pkey)
      .set(sidr_req::kServiceId, service_id)
      .set(sidr_req::kPrivateData, private_data);
  state_ = State::kAsking;
  send_until_answered(question);
}

std::optional<Request> ServiceLookup::take_request(const ManagementPacket& packet) {
  const Message question(packet.mad);
  aim_back_at(packet);
  state_ = State::kAsked;
  peer_id_ = question.get(sidr::kRequestId);
  service_id_ = question.get(sidr_req::kServiceId);
  const Bytes private_data = question.get(sidr_req::kPrivateData);
  return Request{.service_id = service_id_,
                 .qp_type = IBV_QPT_UD,
                 .pkey = question.get(sidr_req::kPKey),
                 .terms = {.private_data = {private_data.begin(), private_data.end()}}};
}

void ServiceLookup::accept(const Terms& terms) {
  answer(SidrStatus::kSuccess, terms.qp, terms.qkey, terms.private_data);
}

void ServiceLookup::reject(RejectReason reason, Bytes private_data) {
  const bool nobody_listens = reason == RejectReason::kInvalidServiceId;
  answer(nobody_listens ? SidrStatus::kUnsupported : SidrStatus::kRejected, 0, 0, private_data);
}

void ServiceLookup::ignore() {
  state_ = State::kIdle;
  end(Duration::zero());
}

void ServiceLookup::receive(const Message& message) {
  if (message.type() == MessageType::kSidrReq && state_ == State::kAnswered) send_again();
  if (message.type() != MessageType::kSidrRep || state_ != State::kAsking) return;
  ignore();
  const Bytes private_data = message.get(sidr_rep::kPrivateData);
  const SidrStatus status = message.get(sidr_rep::kStatus);
  report({.kind = status == SidrStatus::kSuccess ? EventKind::kEstablished : EventKind::kUnreachable,
          .status = static_cast<int>(status),
          .terms = {.qp = message.get(sidr_rep::kQp),
                    .qkey = message.get(sidr_rep::kQKey),
                    .private_data = {private_data.begin(), private_data.end()}},
          .address = peer_});
}

void ServiceLookup::wind_up() {
  if (state_ == State::kAsked) return reject(RejectReason::kConsumerDefined, {});
  ignore();
}

void ServiceLookup::on_no_answer() {
  ignore();
  report({.kind = EventKind::kUnreachable, .status = -ETIMEDOUT});
}

// The answer is kept until the asker would have asked again, in case it is lost.
void ServiceLookup::answer(SidrStatus status, std::uint32_t qp, std::uint32_t qkey, Bytes private_data) {
  if (state_ != State::kAsked) throw VerbError(EINVAL, "there is no request to answer");
  send(Message(MessageType::kSidrRep, transaction_)
           .set(sidr::kRequestId, peer_id_)
           .set(sidr_rep::kStatus, status)
           .set(sidr_rep::kServiceId, service_id_)
           .set(sidr_rep::kQp, qp)
           .set(sidr_rep::kQKey, qkey)
           .set(sidr_rep::kPrivateData, private_data));
  state_ = State::kAnswered;
  end(2 * patience_);
}

}  // namespace cnuas::rdma::cm
