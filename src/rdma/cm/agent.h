// The connection manager's end of one port's QP1: it hands each message to its conversation.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <unordered_map>

#include "base/random.h"
#include "rdma/cm/conversation.h"

namespace cnuas::rdma::cm {

class Connection;

// A REQ or SIDR_REQ that no conversation here has seen before.
struct Request {
  Held<Conversation> conversation;
  std::uint64_t service_id = 0;
  ibv_qp_type qp_type = IBV_QPT_RC;
  std::uint16_t pkey = kDefaultPKey;
  std::optional<Path> path;  // a lookup brings none
  Terms terms;
};

class Agent {
 public:
  // Conversations that peers start are ignored beyond this, and asked for again later.
  static constexpr std::size_t kMaxConversations = 1 << 18;

  Agent(Scheduler& scheduler, NicPort& port, std::function<void(Request)> on_request);
  Agent(const Agent&) = delete;

  template <typename Kind>
  Held<Kind> start() {
    while (++last_id_ == 0 || conversations_.contains(last_id_)) continue;
    auto made = std::make_unique<Kind>(*this, last_id_);
    Held<Kind> held(made.get());
    conversations_.emplace(last_id_, std::move(made));
    return held;
  }

  std::size_t conversation_count() const { return conversations_.size(); }

  // The rest is for conversations.
  Scheduler& scheduler() const { return scheduler_; }
  NicPort& port() const { return port_; }
  std::uint64_t new_transaction(std::uint32_t id) { return std::uint64_t{++transactions_} << 32 | id; }
  Psn random_psn() { return Psn(static_cast<std::uint32_t>(random_.next())); }
  ManagementPacket envelope_for_answer(const ManagementPacket& question) const;
  void destroy(std::uint32_t id);

  // A peer's number for a conversation or a queue pair, with the peer's GUID.
  using PeerNumber = std::pair<std::uint64_t, std::uint32_t>;
  // A queue pair is in one connection at a time. If it turns up in a second, the peer has lost the first:
  // that one is then disconnected, and the result is false.
  bool claim_peer_qp(PeerNumber qp, Connection& connection);
  void release_peer_qp(PeerNumber qp) { by_peer_qp_.erase(qp); }

 private:
  void receive(const ManagementPacket& packet);
  template <typename Kind>
  void receive_request(const ManagementPacket& packet, PeerNumber peer_id);
  Conversation* addressee_of(const Message& message) const;
  void confirm_unknown_disconnection(const ManagementPacket& packet) const;

  Scheduler& scheduler_;
  NicPort& port_;
  std::function<void(Request)> on_request_;
  RandomStream random_;
  std::uint32_t last_id_;
  std::uint32_t transactions_ = 0;
  std::unordered_map<std::uint32_t, std::unique_ptr<Conversation>> conversations_;
  // Of those that peers started, both ways round.
  std::map<PeerNumber, Conversation*> by_peer_id_;
  std::unordered_map<std::uint32_t, PeerNumber> peer_id_of_;
  std::map<PeerNumber, Connection*> by_peer_qp_;
  Subscription packets_;
};

}  // namespace cnuas::rdma::cm
