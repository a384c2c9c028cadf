// Binding, listening and connecting. Finding addresses, routes and groups is in identifier_resolve.cc.
#include "rdma/cm/identifier.h"

#include "rdma/cm/service_lookup.h"

namespace cnuas::rdma::cm {

Identifier::Identifier(Manager& manager, PortSpace space, ibv_qp_type qp_type)
    : manager_(manager),
      space_(space),
      qp_type_(qp_type),
      resolving_deadline_(manager.scheduler(), [this] { give_up_resolving(); }) {}

Identifier::~Identifier() {
  if (held_service_id_) manager_.release_port(*this, *held_service_id_);
}

void Identifier::set_ack_timeout(std::uint8_t time_code) {
  if (qp_type_ != IBV_QPT_RC) throw VerbError(EINVAL, "only an RC connection has an ACK timeout");
  ack_timeout_ = time_code;
}

void Identifier::set_shares_port(bool shares) {
  if (!shares || state_ == State::kListening) expect(State::kIdle, "RDMA_OPTION_ID_REUSEADDR");
  shares_port_ = shares;
}

void Identifier::set_keeps_to_family(bool keeps) {
  if (state_ != State::kBound) expect(State::kIdle, "RDMA_OPTION_ID_AFONLY");
  keeps_to_family_ = keeps;
}

void Identifier::bind(const Endpoint& local) {
  expect(State::kIdle, "bind");
  if (local.family == Family::kNone) throw VerbError(EAFNOSUPPORT, "the address is of no known family");
  if (local.is_link_local() && local.scope == 0)
    throw VerbError(EINVAL, "{} is link-local, so it needs a sin6_scope_id", local.host.text());
  local_ = local;
  if (local.is_loopback()) local_.host = manager_.first_interface().address_in(local.family);
  Interface* owner = manager_.owner_of(local_);
  if (owner == nullptr && !local_.is_wildcard()) {
    throw VerbError(EADDRNOTAVAIL, "no adapter of this blade has the address {}", local_.host.text());
  }
  if (owner != nullptr && !can_use(*owner))
    throw VerbError(EINVAL, "RDMA_PS_IPOIB needs an InfiniBand adapter");
  check_service_prefix(local);
  if (local.has_privileged_port() && !privileged_)
    throw VerbError(EACCES, "port {} is below 1024, which needs CAP_NET_BIND_SERVICE", local.port);
  if (local_.port == 0) local_.port = manager_.find_free_port(service_id_of(local_));
  manager_.check_port(*this, service_id_of(local_), shares_port_);

  held_service_id_ = service_id_of(local_);
  manager_.hold_port(*this, *held_service_id_);
  peer_ = {.family = local.family};
  if (owner != nullptr) attach(*owner, local.pkey);
  state_ = State::kBound;
}

// Other service ids than these are open only to the kernel's own users of the InfiniBand CM.
void Identifier::check_service_prefix(const Endpoint& local) const {
  if (local.family != Family::kInfiniBand) return;
  for (const PortSpace space : {PortSpace::kInfiniBand, PortSpace::kTcp, PortSpace::kUdp}) {
    if ((space_ == space || space_ == PortSpace::kInfiniBand) &&
        (local.service_prefix == 0 || local.service_prefix == service_prefix_of(space)))
      return;
  }
  throw VerbError(EPROTONOSUPPORT, "the service id {:#x} is not in the identifier's port space",
                  service_id_of(local));
}

void Identifier::listen(Acceptor acceptor) {
  if (state_ == State::kIdle) bind({.family = Family::kIpv4});
  expect(State::kBound, "listen");
  manager_.check_port(*this, service_id_of(local_), false);
  shares_port_ = false;
  acceptor_ = std::move(acceptor);
  state_ = State::kListening;
  manager_.on_new_listener();
}

bool Identifier::listens_on(const Interface& interface) const {
  return is_listening() && (interface_ == nullptr || interface_ == &interface);
}

bool Identifier::wants(const Request& request) const {
  if (qp_type_ != request.qp_type && qp_type_ != ibv_qp_type{}) return false;
  if (!uses_ip()) return true;
  const auto header = parse_ip_header(request.terms.private_data);
  if (!header) return false;
  if (!local_.is_wildcard()) return header->destination.host == local_.host;
  return !keeps_to_family() || header->destination.family == local_.family;
}

void Identifier::take(Interface& interface, Request request) {
  if (!acceptor_.has_room()) return request.conversation->ignore();
  auto child = std::make_unique<Identifier>(manager_, space_, request.qp_type);
  auto& private_data = request.terms.private_data;
  child->local_ = local_;
  if (uses_ip()) {
    const IpHeader header = *parse_ip_header(private_data);
    child->local_.family = header.destination.family;
    child->local_.host = header.destination.host;
    child->peer_ = header.source;
    private_data.erase(private_data.begin(), private_data.begin() + kIpHeaderSize);
  } else {
    child->local_.host = interface.address_in(Family::kInfiniBand);
    child->local_.pkey = request.pkey;
    child->peer_ = {Family::kInfiniBand, request.path ? request.path->destination : Gid{}, 0, 0,
                    request.pkey};
  }
  child->attach(interface, request.pkey);
  child->has_route_ = request.path.has_value();
  if (request.path) child->path_ = *request.path;
  child->adopt(std::move(request.conversation));
  acceptor_.take(std::move(child), {.kind = EventKind::kConnectRequest, .terms = std::move(request.terms)});
}

void Identifier::connect(Terms terms) {
  expect(State::kRouteResolved, "connect");
  if (uses_ip()) {
    const auto header = ip_header(local_, peer_);
    terms.private_data.insert(terms.private_data.begin(), header.begin(), header.end());
  }
  if (qp_type_ == IBV_QPT_UD) {
    auto lookup = interface_->agent.start<ServiceLookup>();
    lookup->ask(path_, peer_mac_, service_id_of(peer_), terms.private_data);
    adopt(std::move(lookup));
  } else {
    auto made = interface_->agent.start<Connection>();
    made->connect(path_, peer_mac_, service_id_of(peer_), qp_type_, terms);
    adopt(std::move(made));
  }
}

// As in Linux, an answer that is refused rejects the connection, so there is no second try.
void Identifier::answer(const std::function<void()>& step) {
  try {
    step();
  } catch (const VerbError&) {
    if (conversation_ != nullptr && conversation_->can_reject()) reject(RejectReason::kConsumerDefined, {});
    throw;
  }
}

void Identifier::confirm() {
  if (qp_type_ == IBV_QPT_UD) return accept({});  // to Linux, it is an acceptance without terms
  answer([&] { connection().confirm(); });
}

void Identifier::accept(Terms terms) {
  if (!uses_ip() && terms.qkey != 0) qkey_ = terms.qkey;
  terms.qkey = qkey_;
  answer([&] { conversation().accept(terms); });
}

void Identifier::reject(RejectReason reason, Bytes private_data) {
  conversation().reject(reason, private_data);
}

void Identifier::notify_established() { connection().notify_established(); }

void Identifier::disconnect() {
  if (is_listening() && interface_ != nullptr) return;  // which Linux lets pass
  if (auto* made = dynamic_cast<Connection*>(&conversation())) made->disconnect();
}

QpAttributes Identifier::qp_attributes(ibv_qp_state state) const {
  if (interface_ == nullptr) throw VerbError(EINVAL, "the identifier is bound to no adapter");
  if ((conversation_ != nullptr || is_listening()) && qp_type_ != IBV_QPT_UD) {
    QpAttributes attributes = connection().qp_attributes(state);
    if (ack_timeout_) attributes.values.timeout = *ack_timeout_;
    return attributes;
  }
  const std::uint32_t access = qp_type_ == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;
  return {.values = {.qp_state = state,
                     .qkey = qkey_,
                     .pkey_index = pkey_index_of(interface_->port(), path_.pkey),
                     .port_num = 1},
          .mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | access};
}

std::uint64_t Identifier::service_id_of(const Endpoint& endpoint) const {
  return (endpoint.service_prefix != 0 ? endpoint.service_prefix : service_prefix_of(space_)) | endpoint.port;
}

void Identifier::expect(State state, const char* command) const {
  if (state_ != state) throw VerbError(EINVAL, "the identifier's state does not allow {}", command);
}

void Identifier::report(Event event) const {
  if (handler_) handler_(std::move(event));
}

void Identifier::attach(Interface& interface, std::uint16_t pkey) {
  interface_ = &interface;
  path_.source = interface.gid_of(local_.host);
  path_.pkey = pkey != 0 ? pkey : interface.port().settings().pkeys.front();
}

void Identifier::adopt(Held<Conversation> conversation) {
  state_ = State::kConnecting;
  conversation_ = std::move(conversation);
  conversation_->set_handler([this](Event event) { report(std::move(event)); });
}

Conversation& Identifier::conversation() const {
  if (conversation_ == nullptr) throw VerbError(EINVAL, "the identifier has neither made nor had a request");
  return *conversation_;
}

Connection& Identifier::connection() const {
  auto* found = dynamic_cast<Connection*>(&conversation());
  if (found == nullptr) throw VerbError(EINVAL, "a UD identifier has no connection");
  return *found;
}

}  // namespace cnuas::rdma::cm
