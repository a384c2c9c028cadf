#include "rdma/cm/conversation.h"

#include "rdma/cm/agent.h"

namespace cnuas::rdma::cm {

Conversation::Conversation(Agent& agent, std::uint32_t id)
    : agent_(agent), id_(id), timer_(agent.scheduler(), [this] { on_timer(); }) {}

void Conversation::report(Event event) const {
  if (handler_) handler_(std::move(event));
}

void Conversation::aim_along(const Path& path, const MacAddress& peer_mac) {
  last_sent_.route = agent_.port().route_to(address_of(agent_.port(), path), peer_mac);
  last_sent_.pkey_index = pkey_index_of(agent_.port(), path.pkey);
}

void Conversation::aim_back_at(const ManagementPacket& request) {
  last_sent_ = agent_.envelope_for_answer(request);
  transaction_ = Message(request.mad).transaction();
}

void Conversation::send(const Message& message) {
  last_sent_.mad = message.datagram();
  send_again();
}

void Conversation::send_again() const { agent_.port().send_management(last_sent_); }

void Conversation::send_until_answered(const Message& message) {
  send(message);
  resends_left_ = max_resends_;
  timer_.arm_after(patience_);
}

void Conversation::end(Duration linger, std::optional<EventKind> last) {
  phase_ = Phase::kLingering;
  last_event_ = last;
  timer_.arm_after(linger);
}

void Conversation::release() {
  handler_ = nullptr;
  released_ = true;
  if (phase_ == Phase::kTalking) wind_up();
  if (phase_ == Phase::kOver) timer_.arm_at_once();
}

void Conversation::on_timer() {
  if (phase_ == Phase::kTalking) {
    if (resends_left_-- == 0) return on_no_answer();
    send_again();
    timer_.arm_after(patience_);
  } else if (released_) {
    agent_.destroy(id_);
  } else {
    phase_ = Phase::kOver;
    if (last_event_) report({.kind = *last_event_});
  }
}

}  // namespace cnuas::rdma::cm
