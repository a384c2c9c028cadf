// The connection manager's test bench.
#pragma once

#include <gtest/gtest.h>

#include <deque>

#include "rdma/cm/identifier.h"
#include "rdma/fabric/lossy_cable.h"

namespace cnuas::rdma::cm {

using namespace std::chrono_literals;

inline constexpr std::uint32_t kClientIp = 0xAC11'F22F;  // the two addresses in the hardware capture
inline constexpr std::uint32_t kServerIp = 0xAC11'F238;
inline constexpr std::uint16_t kPort = 12345;
inline constexpr Duration kAllRetries = 200s;

inline Endpoint at(std::uint32_t ipv4, std::uint16_t port = 0) {
  return {Family::kIpv4, Gid::from_ipv4(ipv4), port};
}

// An identifier, and all that it has been told.
struct User {
  explicit User(std::unique_ptr<Identifier> made) : id(std::move(made)) {
    id->set_handler([this](Event event) { events.push_back(std::move(event)); });
  }

  std::vector<EventKind> kinds() const {
    std::vector<EventKind> seen;
    for (const Event& event : events) seen.push_back(event.kind);
    return seen;
  }
  bool last_is(EventKind kind) const { return !events.empty() && events.back().kind == kind; }

  std::unique_ptr<Identifier> id;
  std::vector<Event> events;
};

struct Blade {
  Blade(Scheduler& scheduler, LinkLayer layer, std::uint32_t ipv4, const AddressBook& book)
      : nic(scheduler, {.link_layer = layer,
                        .mac = {{2, 0, 0, 0, 0, static_cast<std::uint8_t>(ipv4)}},
                        .ipv4 = ipv4,
                        .mtu = IBV_MTU_1024}),
        manager(scheduler, {&nic}, book) {}

  User& user(PortSpace space = PortSpace::kTcp) {
    const ibv_qp_type type = space == PortSpace::kUdp ? IBV_QPT_UD : IBV_QPT_RC;
    return users.emplace_back(std::make_unique<Identifier>(manager, space, type));
  }

  Nic nic;
  Manager manager;
  std::deque<User> users;
};

//   client ---- lossy cable ---- server
class TwoBlades {
 public:
  explicit TwoBlades(LinkLayer link_layer = LinkLayer::kEthernet, std::uint64_t seed = 1)
      : layer(link_layer),
        client(scheduler, layer, kClientIp, book()),
        server(scheduler, layer, kServerIp, book()),
        cable(scheduler, client.nic.port().cable(), server.nic.port().cable(), seed) {
    for (Blade* blade : {&client, &server}) {
      PortSettings settings = blade->nic.port().settings();
      settings.state = IBV_PORT_ACTIVE;
      if (layer == LinkLayer::kInfiniBand)
        settings.lid = Lid{blade == &client ? std::uint16_t{1} : std::uint16_t{2}};
      blade->nic.port().configure(settings);
      taps_.push_back(blade->nic.port().cable().taps().add([this](Direction direction, Bytes frame) {
        const auto message = message_in(frame, layer);
        if (message && direction == Direction::kSent) sent.push_back(*message);
      }));
    }
  }

  static std::optional<Message> message_in(Bytes frame, LinkLayer layer) {
    Packet packet;
    if (parse(frame, layer, packet) != ParseResult::kOk || packet.bth.destination_qp != 1)
      return std::nullopt;
    Message::Datagram datagram{};
    std::copy(packet.payload.begin(), packet.payload.end(), datagram.begin());
    return Message(datagram);
  }

  User& listen(const Endpoint& local = at(0, kPort), PortSpace space = PortSpace::kTcp) {
    User& listener = server.user(space);
    listener.id->bind(local);
    listener.id->listen({[this] { return has_room; },
                         [this](std::unique_ptr<Identifier> child, Event event) {
                           requests.emplace_back(std::move(child)).events.push_back(std::move(event));
                         }});
    return listener;
  }

  // There is no subnet manager here, so on InfiniBand the path is given.
  User& routed(const Endpoint& peer = at(kServerIp, kPort), PortSpace space = PortSpace::kTcp) {
    User& caller = client.user(space);
    caller.id->resolve_address({}, peer, 60s);
    EXPECT_TRUE(until([&] { return caller.last_is(EventKind::kAddressResolved); }));
    if (layer == LinkLayer::kEthernet) {
      caller.id->resolve_route(1s);
    } else {
      Path path = caller.id->path();
      path.source_lid = Lid{1};
      path.destination_lid = Lid{2};
      path.packet_lifetime = 18;
      caller.id->set_path(path);
    }
    EXPECT_TRUE(caller.last_is(EventKind::kRouteResolved));
    caller.events.clear();
    return caller;
  }

  User& calling() {
    User& caller = routed();
    caller.id->connect({.qp = ++last_qp_});
    settle();
    return caller;
  }

  std::pair<User&, User&> connected() {
    listen();
    User& caller = calling();
    requests.back().id->accept({.qp = ++last_qp_});
    settle();
    caller.id->confirm();
    settle();
    caller.events.clear();
    requests.back().events.clear();
    sent.clear();
    return {caller, requests.back()};
  }

  void drop(MessageType type, int times = 1) {
    cable.drop_if([this, type, times](Bytes frame) mutable {
      const auto message = message_in(frame, layer);
      return message && message->type() == type && times-- > 0;
    });
  }

  void inject(const Message& message) {
    const Route route = client.nic.port().route_to(address_of(client.nic.port(), routed().id->path()),
                                                   server.nic.config().mac);
    client.nic.port().send_management({.route = route, .mad = message.datagram()});
    settle();
  }

  std::vector<MessageType> dialogue() const {
    std::vector<MessageType> types;
    for (const Message& message : sent) types.push_back(message.type());
    return types;
  }

  void settle() { scheduler.run_for(1ms); }
  bool until(const std::function<bool()>& done) { return scheduler.run_until(done, kAllRetries); }

  Scheduler scheduler;
  LinkLayer layer;
  Blade client;
  Blade server;
  LossyCable cable;
  std::vector<Message> sent;
  std::deque<User> requests;
  bool has_room = true;

 private:
  AddressBook book() {
    return [this](std::uint32_t ipv4) -> std::optional<Gid> {
      if (layer == LinkLayer::kEthernet || (ipv4 != kClientIp && ipv4 != kServerIp)) return std::nullopt;
      return (ipv4 == kClientIp ? client : server).nic.port().gids()[0];
    };
  }

  std::vector<Subscription> taps_;
  std::uint32_t last_qp_ = 100;
};

}  // namespace cnuas::rdma::cm
