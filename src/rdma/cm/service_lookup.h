// One end of a SIDR exchange, by which a UD client learns the queue pair and Q_Key behind a port.
#pragma once

#include <optional>

#include "rdma/cm/agent.h"

namespace cnuas::rdma::cm {

class ServiceLookup final : public Conversation {
 public:
  ServiceLookup(Agent& agent, std::uint32_t id) : Conversation(agent, id) {}

  void ask(const Path& path, const MacAddress& peer_mac, std::uint64_t service_id, Bytes private_data);

  std::optional<Request> take_request(const ManagementPacket& packet);
  void accept(const Terms& terms) override;
  void reject(RejectReason reason, Bytes private_data) override;
  bool can_reject() const override { return state_ == State::kAsked; }
  void ignore() override;

  void receive(const Message& message) override;

 private:
  enum class State { kIdle, kAsking, kAsked, kAnswered };

  void wind_up() override;
  void on_no_answer() override;
  void answer(SidrStatus status, std::uint32_t qp, std::uint32_t qkey, Bytes private_data);

  State state_ = State::kIdle;
  std::uint32_t peer_id_ = 0;
  std::uint64_t service_id_ = 0;
  ibv_ah_attr peer_{};
};

}  // namespace cnuas::rdma::cm
