// From a peer's address to its GID, from that to a path, and from a group's address to its path.
#include <algorithm>
#include <cstring>

#include "rdma/cm/identifier.h"

namespace cnuas::rdma::cm {
namespace {

// What Linux assumes for RoCE, where there is no administrator to ask.
constexpr std::uint8_t kRocePacketLifetime = 18;
constexpr std::uint8_t kRoceHopLimit = 64;

// A timeout of zero still leaves time for one answer.
constexpr Duration kShortestTimeout = std::chrono::milliseconds(10);

// ENOTSUPP, which is the kernel's own, but reaches programs.
constexpr int kLinuxNotSupported = 524;

// RFC 4391's mapping. The UDP port space has a signature of its own, to keep clear of IPoIB's groups.
Gid infiniband_group_of(const Endpoint& group, PortSpace space, std::uint16_t pkey) {
  if (group.is_wildcard()) return {};  // the administrator picks a name
  const auto head = load_big_endian<std::uint32_t>(group.host.bytes.data());
  const bool named_by_administrator = (head & 0xFFF0'FFFF) == 0xFF10'A01B;
  if (group.family == Family::kInfiniBand || named_by_administrator) return group.host;
  Gid gid = group.host.is_ipv4() ? Gid::from_parts(0, group.host.ipv4() & 0x0FFF'FFFF) : group.host;
  store_big_endian<2>(&gid.bytes[0], 0xFF12);
  gid.bytes[2] = group.host.is_ipv4() ? 0x40 : 0x60;
  gid.bytes[3] = space == PortSpace::kUdp ? 0x01 : 0x1B;
  store_big_endian<2>(&gid.bytes[4], pkey | 0x8000);
  return gid;
}

Path path_to_group(const NicPort& port, const subnet::MemberRecord& record) {
  return {.source = port.gids().front(),
          .destination = record.group,
          .source_lid = port.settings().lid,
          .destination_lid = record.lid,
          .flow_label = record.flow_label(),
          .hop_limit = record.hop_limit,
          .traffic_class = record.traffic_class,
          .service_level = record.service_level(),
          .rate = record.rate.value()};
}

Event joined(const NicPort& port, const Path& path, std::uint32_t qkey) {
  return {.kind = EventKind::kMulticastJoin,
          .terms = {.qp = kMulticastQp, .qkey = qkey},
          .address = address_of(port, path)};
}

}  // namespace

void Identifier::resolve_address(const Endpoint& local, const Endpoint& peer, Duration timeout) {
  if (state_ == State::kIdle) {
    bind(local.family != Family::kNone
             ? local
             : Endpoint{.family = peer.family, .pkey = peer.pkey, .scope = peer.scope});
  }
  expect(State::kBound, "resolve_addr");
  if (peer.family != local_.family) throw VerbError(EINVAL, "the two addresses are of different families");
  peer_ = peer;
  if (peer.is_wildcard() || peer.is_loopback()) {
    peer_.host = (interface_ != nullptr ? *interface_ : manager_.first_interface()).address_in(peer.family);
  }
  Interface& interface = interface_ != nullptr ? *interface_ : manager_.interface_towards(peer_);
  if (!can_use(interface)) {
    interface.nic.record(
        {.cause = Cause::kBadArgument,
         .what = "rdma_cm could not resolve an address: RDMA_PS_IPOIB needs an InfiniBand adapter"});
    return report({.kind = EventKind::kAddressError, .status = -EINVAL});
  }
  state_ = State::kResolvingAddress;
  resolving_deadline_.arm_after(std::max(timeout, kShortestTimeout));
  look_for_peer(interface);
}

// A peer that is not there says nothing, so the only failure is the deadline.
void Identifier::look_for_peer(Interface& interface) {
  if (interface.is_infiniband()) {
    const auto gid = peer_.host.is_multicast() ? infiniband_group_of(peer_, space_, kDefaultPKey)
                                               : manager_.infiniband_gid_of(peer_);
    if (gid) finish_resolving(interface, *gid);
  } else if (const auto mac = interface.port().neighbours().known(peer_.host)) {
    peer_mac_ = *mac;
    finish_resolving(interface, peer_.host);
  } else {
    query_ = interface.port().neighbours().resolve(
        peer_.host, [this, &interface](Neighbours::Answer) { look_for_peer(interface); });
  }
}

void Identifier::finish_resolving(Interface& interface, const Gid& peer_gid) {
  resolving_deadline_.cancel();
  if (local_.is_wildcard())
    local_.host = interface.address_in(peer_.host.is_ipv4() ? Family::kIpv4 : Family::kIpv6);
  attach(interface, local_.pkey);
  path_.destination = peer_gid;
  state_ = State::kAddressResolved;
  report({.kind = EventKind::kAddressResolved});
}

void Identifier::give_up_resolving() {
  query_.reset();
  state_ = State::kBound;
  Interface& asked = interface_ != nullptr ? *interface_ : manager_.first_interface();
  asked.nic.record({.cause = Cause::kNoAnswer,
                    .what = fmt::format("rdma_cm found no adapter with the address {}", peer_.host.text()),
                    .sought = peer_.host});
  report({.kind = EventKind::kAddressError, .status = -ETIMEDOUT});
}

void Identifier::resolve_route(Duration timeout) {
  if (timeout == Duration::zero()) throw VerbError(EINVAL, "resolve_route needs a timeout above zero");
  expect(State::kAddressResolved, "resolve_route");
  if (!interface_->is_infiniband()) return finish_routing(roce_path_to(path_.destination));
  query_ = interface_->administrator.find_path(
      path_.destination, service_id_of(peer_), timeout, [this](int error, const subnet::PathRecord& record) {
        if (error == 0) return finish_routing(path_of(record));
        state_ = State::kAddressResolved;
        interface_->nic.record(
            {.cause = Cause::kNoAnswer,
             .what = fmt::format("rdma_cm got no path to {} ({}); can both ends reach a subnet manager?",
                                 path_.destination.text(), std::strerror(error)),
             .sought = path_.destination});
        report({.kind = EventKind::kRouteError, .status = -error});
      });
  state_ = State::kResolvingRoute;
}

void Identifier::set_path(const Path& path) {
  expect(State::kAddressResolved, "RDMA_OPTION_IB_PATH");
  finish_routing(path);
}

Path Identifier::roce_path_to(const Gid& destination) const {
  // The flow label picks the UDP source port, and so spreads connections over a fabric's equal paths.
  RandomStream hash(std::uint64_t{local_.port} << 16 | peer_.port);
  return {.source = path_.source,
          .destination = destination,
          .flow_label = static_cast<std::uint32_t>(hash.below(1 << 20)),
          .hop_limit = kRoceHopLimit,
          .traffic_class = traffic_class_,
          .mtu = static_cast<std::uint8_t>(interface_->port().settings().active_mtu),
          .packet_lifetime =
              ack_timeout_ > 0 ? static_cast<std::uint8_t>(*ack_timeout_ - 1) : kRocePacketLifetime};
}

void Identifier::finish_routing(const Path& path) {
  path_ = path;
  has_route_ = true;
  state_ = State::kRouteResolved;
  report({.kind = EventKind::kRouteResolved});
}

Subscription Identifier::join(const Endpoint& group, bool send_only, EventHandler handler) {
  if (state_ != State::kBound) expect(State::kAddressResolved, "join_multicast");
  if (interface_ == nullptr || qp_type_ != IBV_QPT_UD) {
    throw VerbError(EINVAL, "only a UD identifier that is bound to an adapter can join a group");
  }
  const NicPort& port = interface_->port();
  if (!interface_->is_infiniband()) {
    if (!group.host.is_multicast()) throw VerbError(EINVAL, "{} is no multicast address", group.host.text());
    if (group.family != Family::kIpv4)
      throw VerbError(kLinuxNotSupported, {Cause::kUnsupported, "on RoCEv2, Linux joins only IPv4 groups"});
    // Switches flood multicast, so there is nobody to tell.
    handler(joined(port, roce_path_to(group.host), qkey_));
    return nullptr;
  }
  using subnet::MemberRecord;
  return interface_->administrator.join(
      infiniband_group_of(group, space_, path_.pkey), qkey_,
      send_only ? MemberRecord::kSendOnlyFullMember : MemberRecord::kFullMember,
      [&port, tell = std::move(handler)](int error, const MemberRecord& record) {
        tell(error == 0 ? joined(port, path_to_group(port, record), record.qkey)
                        : Event{.kind = EventKind::kMulticastError, .status = -error});
      });
}

}  // namespace cnuas::rdma::cm
