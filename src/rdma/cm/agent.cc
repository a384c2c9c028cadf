#include "rdma/cm/agent.h"

#include "rdma/cm/connection.h"
#include "rdma/cm/service_lookup.h"

namespace cnuas::rdma::cm {
namespace {

// A SIDR_REQ does not name its sender, so its source address stands in for a GUID.
std::uint64_t sender_of(const Route& route) {
  return route.grh ? load_big_endian<std::uint64_t>(&route.grh->source.bytes[8]) : raw(route.lrh.source);
}

}  // namespace

Agent::Agent(Scheduler& scheduler, NicPort& port, std::function<void(Request)> on_request)
    : scheduler_(scheduler),
      port_(port),
      on_request_(std::move(on_request)),
      random_(port.guid()),
      last_id_(static_cast<std::uint32_t>(random_.next())),
      packets_(port.management_observers().add([this](const ManagementPacket& packet) { receive(packet); })) {
}

ManagementPacket Agent::envelope_for_answer(const ManagementPacket& question) const {
  return {.route = port_.route_back(question.route),
          .remote_qp = question.remote_qp,
          .pkey_index = question.pkey_index};
}

void Agent::destroy(std::uint32_t id) {
  if (const auto peer_id = peer_id_of_.extract(id)) by_peer_id_.erase(peer_id.mapped());
  conversations_.erase(id);
}

bool Agent::claim_peer_qp(PeerNumber qp, Connection& connection) {
  const auto [holder, is_new] = by_peer_qp_.emplace(qp, &connection);
  if (!is_new) holder->second->disconnect_if_established();
  return is_new;
}

void Agent::receive(const ManagementPacket& packet) {
  if (packet.local_qp != 1) return;
  const Message message(packet.mad);
  if (!message.is_of_our_class()) return;
  if (!message.is_understood()) {
    port_.counters().add(NicCounter::kDropMalformed);
  } else if (message.type() == MessageType::kReq) {
    receive_request<Connection>(packet, {message.get(req::kSenderGuid), message.get(kSenderId)});
  } else if (message.type() == MessageType::kSidrReq) {
    receive_request<ServiceLookup>(packet, {sender_of(packet.route), message.get(sidr::kRequestId)});
  } else if (Conversation* addressee = addressee_of(message)) {
    addressee->receive(message);
  } else if (message.type() == MessageType::kDreq) {
    confirm_unknown_disconnection(packet);
  }
}

template <typename Kind>
void Agent::receive_request(const ManagementPacket& packet, PeerNumber peer_id) {
  if (const auto known = by_peer_id_.find(peer_id); known != by_peer_id_.end()) {
    return known->second->receive(Message(packet.mad));
  }
  if (conversations_.size() >= kMaxConversations) return port_.counters().add(NicCounter::kDropNoReceive);
  Held<Kind> conversation = start<Kind>();
  by_peer_id_[peer_id] = conversation.get();
  peer_id_of_[last_id_] = peer_id;
  std::optional<Request> request = conversation->take_request(packet);
  if (!request) return;
  request->conversation = std::move(conversation);
  on_request_(std::move(*request));
}

Conversation* Agent::addressee_of(const Message& message) const {
  // One who gives up before any answer does not know our number.
  if (message.type() == MessageType::kRej && message.get(rej::kReason) == RejectReason::kTimeout) {
    const auto found = by_peer_id_.find({message.get(rej::kSenderGuid), message.get(kSenderId)});
    if (found != by_peer_id_.end()) return found->second;
  }
  const auto found = conversations_.find(
      message.get(message.type() == MessageType::kSidrRep ? sidr::kRequestId : kReceiverId));
  return found != conversations_.end() ? found->second.get() : nullptr;
}

// Our first DREP may have been lost, and the connection forgotten since.
void Agent::confirm_unknown_disconnection(const ManagementPacket& packet) const {
  const Message question(packet.mad);
  ManagementPacket answer = envelope_for_answer(packet);
  answer.mad = Message(MessageType::kDrep, question.transaction())
                   .set(kSenderId, question.get(kReceiverId))
                   .set(kReceiverId, question.get(kSenderId))
                   .datagram();
  port_.send_management(answer);
}

}  // namespace cnuas::rdma::cm
