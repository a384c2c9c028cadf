// An rdma_cm_id: what a socket is to TCP. It binds, resolves a peer and connects, or listens, or joins
// groups.
#pragma once

#include <memory>
#include <optional>

#include "rdma/cm/connection.h"
#include "rdma/cm/manager.h"

namespace cnuas::rdma::cm {

// The Q_Key of every UD queue pair that rdma_cm sets up.
inline constexpr std::uint32_t kDefaultQKey = 0x0123'4567;

// As for an EventHandler, these must not call the listener back.
struct Acceptor {
  // If not, the request is dropped, and its sender asks again some seconds later.
  std::function<bool()> has_room;
  // The new identifier waits for accept() or reject(), and has no handler yet.
  std::function<void(std::unique_ptr<Identifier>, Event)> take;
};

// Commands throw VerbError, with Linux's errno, if they cannot start. Their outcome is an event.
class Identifier {
 public:
  // A listener whose `qp_type` is 0 takes requests for any type.
  Identifier(Manager& manager, PortSpace space, ibv_qp_type qp_type);
  Identifier(const Identifier&) = delete;
  ~Identifier();

  void set_handler(EventHandler handler) { handler_ = std::move(handler); }
  void set_traffic_class(std::uint8_t traffic_class) { traffic_class_ = traffic_class; }
  void set_ack_timeout(std::uint8_t time_code);
  void set_shares_port(bool shares);
  void set_keeps_to_family(bool keeps);
  // Whether it may bind a port below 1024.
  void set_privileged(bool privileged) { privileged_ = privileged; }

  // Here and below, a loopback address means the blade's own.
  void bind(const Endpoint& local);
  void listen(Acceptor acceptor);

  // `local` may be of no family.
  void resolve_address(const Endpoint& local, const Endpoint& peer, Duration timeout);
  void resolve_route(Duration timeout);
  void set_path(const Path& path);
  void connect(Terms terms);
  // After kConnectResponse.
  void confirm();

  void accept(Terms terms);
  void reject(RejectReason reason, Bytes private_data);
  void notify_established();
  void disconnect();

  // The outcome goes to `handler`. Dropping the result leaves the group.
  [[nodiscard]] Subscription join(const Endpoint& group, bool send_only, EventHandler handler);

  QpAttributes qp_attributes(ibv_qp_state state) const;

  ibv_qp_type qp_type() const { return qp_type_; }
  const Endpoint& local() const { return local_; }
  const Endpoint& peer() const { return peer_; }
  std::uint64_t service_id_of(const Endpoint& endpoint) const;
  // Null while it is bound to no adapter.
  Interface* interface() const { return interface_; }
  // The GIDs and the P_Key are there as soon as they are known, and the rest once has_route().
  const Path& path() const { return path_; }
  bool has_route() const { return has_route_; }

  // The rest is for the manager.
  bool shares_port() const { return shares_port_; }
  bool keeps_to_family() const { return keeps_to_family_.value_or(local_.family == Family::kIpv4); }
  bool is_only_bound() const { return state_ == State::kBound; }
  bool is_listening() const { return state_ == State::kListening; }
  bool listens_on(const Interface& interface) const;
  bool wants(const Request& request) const;
  void take(Interface& interface, Request request);

 private:
  enum class State {
    kIdle,
    kBound,
    kListening,
    kResolvingAddress,
    kAddressResolved,
    kResolvingRoute,
    kRouteResolved,
    kConnecting,  // or connected, or disconnected: the conversation knows
  };

  void expect(State state, const char* command) const;
  void check_service_prefix(const Endpoint& local) const;
  void answer(const std::function<void()>& step);
  void report(Event event) const;
  void attach(Interface& interface, std::uint16_t pkey);
  void adopt(Held<Conversation> conversation);
  Connection& connection() const;
  Conversation& conversation() const;
  bool can_use(const Interface& interface) const {
    return space_ != PortSpace::kIpoib || interface.is_infiniband();
  }
  bool uses_ip() const { return local_.family != Family::kInfiniBand; }

  void look_for_peer(Interface& interface);
  void finish_resolving(Interface& interface, const Gid& peer_gid);
  void give_up_resolving();
  Path roce_path_to(const Gid& destination) const;
  void finish_routing(const Path& path);

  Manager& manager_;
  PortSpace space_;
  ibv_qp_type qp_type_;
  EventHandler handler_;
  Acceptor acceptor_;

  std::uint8_t traffic_class_ = 0;
  std::optional<std::uint8_t> ack_timeout_;
  bool shares_port_ = false;
  bool privileged_ = false;
  std::optional<bool> keeps_to_family_;

  State state_ = State::kIdle;
  Endpoint local_;
  Endpoint peer_;
  std::optional<std::uint64_t> held_service_id_;
  Interface* interface_ = nullptr;
  Path path_;
  bool has_route_ = false;
  MacAddress peer_mac_;
  std::uint32_t qkey_ = kDefaultQKey;

  Timer resolving_deadline_;
  Subscription query_;
  Held<Conversation> conversation_;
};

}  // namespace cnuas::rdma::cm
