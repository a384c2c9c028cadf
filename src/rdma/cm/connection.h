// One end of an RC or UC connection: REQ, REP and RTU to open it, REJ to refuse, DREQ and DREP to close.
// It never touches a queue pair, but says which attributes the user's should have. It follows Linux's cm.c.
#pragma once

#include <optional>

#include "rdma/cm/agent.h"

namespace cnuas::rdma::cm {

struct QpAttributes {
  ibv_qp_attr values{};
  std::uint32_t mask = 0;
};

// Commands throw VerbError in a state that does not allow them.
class Connection final : public Conversation {
 public:
  Connection(Agent& agent, std::uint32_t id) : Conversation(agent, id) {}

  void connect(const Path& path, const MacAddress& peer_mac, std::uint64_t service_id, ibv_qp_type type,
               const Terms& terms);
  // After kConnectResponse, once the user's queue pair is ready.
  void confirm();

  // Nothing if the REQ had to be rejected.
  std::optional<Request> take_request(const ManagementPacket& packet);
  void accept(const Terms& terms) override;
  void reject(RejectReason reason, Bytes private_data) override;
  bool can_reject() const override { return state_ >= State::kReqSent && state_ <= State::kRepReceived; }
  void ignore() override;
  // Data has overtaken the RTU.
  void notify_established();

  // Starts closing, or answers a peer that has. Otherwise it does nothing.
  void disconnect();
  void disconnect_if_established();

  QpAttributes qp_attributes(ibv_qp_state state) const;

  void receive(const Message& message) override;

 private:
  // In the order of a connection's life, which comparisons rely on.
  enum class State {
    kIdle,
    kReqSent,
    kReqReceived,
    kRepSent,
    kRepReceived,
    kEstablished,
    kDreqSent,
    kDreqReceived,
    kRejected,  // by us
    kClosed,
  };

  void wind_up() override;
  void on_no_answer() override;

  void expect(State state, const char* command) const;
  Message message(MessageType type) const;
  std::optional<RejectReason> fault_in(const Message& request);
  bool claim_peer_qp();
  void release_peer_qp();
  void close(State state, std::optional<EventKind> last = std::nullopt);
  void become_established();
  void report_disconnection(int status);
  void ask_for_time(Subject subject);
  void send_drep();

  void receive_req_again();
  void receive_rep(const Message& reply);
  void receive_mra(const Message& mra);
  void receive_rej(const Message& rejection);
  void receive_dreq(const Message& request);

  State state_ = State::kIdle;
  ibv_qp_type type_ = IBV_QPT_RC;
  Path path_;
  std::uint32_t peer_id_ = 0;
  std::uint64_t peer_guid_ = 0;
  bool holds_peer_qp_ = false;
  bool given_more_time_ = false;
  bool disconnection_reported_ = false;
  std::uint32_t own_qp_ = 0;
  // What has been agreed for the queue pair.
  ibv_qp_attr agreed_{};
};

}  // namespace cnuas::rdma::cm
