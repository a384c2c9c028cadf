// One blade's connection manager: its adapters, and which identifier has which port. Linux's is cma.c.
#pragma once

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "rdma/cm/agent.h"
#include "rdma/cm/endpoint.h"
#include "rdma/nic/nic.h"
#include "rdma/subnet/sa_client.h"

namespace cnuas::rdma::cm {

class Identifier;

// Gives the GID of the InfiniBand adapter that has an IPv4 address. On a real fabric IPoIB finds that.
using AddressBook = std::function<std::optional<Gid>(std::uint32_t ipv4)>;
// The adapters must outlive it.
AddressBook address_book_of(const std::deque<Nic>& adapters);

struct Interface {
  Interface(Scheduler& scheduler, Nic& adapter, std::function<void(Interface&, Request)> on_request);

  NicPort& port() const { return nic.port(); }
  bool is_infiniband() const { return port().link_layer() == LinkLayer::kInfiniBand; }
  // Its IPv4 address, or for the other families its link-local GID.
  Gid address_in(Family family) const;
  bool has_address(const Endpoint& endpoint) const;
  // The GID from which it sends when it uses one of its addresses.
  Gid gid_of(const Gid& address) const { return is_infiniband() ? port().gids()[0] : address; }

  Nic& nic;
  Agent agent;
  subnet::SaClient administrator;
};

struct ListenerReport {
  std::string_view port_space;
  std::string address;  // "*" for any
  std::uint16_t port = 0;
};

// It answers requests from the moment that it is made, if only to say that nobody listens. The adapters must
// outlive it, and it must outlive its identifiers.
class Manager {
 public:
  Manager(Scheduler& scheduler, const std::vector<Nic*>& adapters, AddressBook address_book);
  Manager(const Manager&) = delete;

  std::size_t conversation_count() const;
  std::vector<ListenerReport> listeners_on(const Nic& adapter) const;

  // The rest is for identifiers.
  Scheduler& scheduler() const { return scheduler_; }
  Interface& first_interface() const { return *interfaces_.front(); }
  Interface* owner_of(const Endpoint& endpoint) const;
  // For an identifier that is bound to no adapter. Throws VerbError if none could reach the peer.
  Interface& interface_towards(const Endpoint& peer) const;
  std::optional<Gid> infiniband_gid_of(const Endpoint& peer) const;

  // These throw VerbError if there is no such port, or another identifier has it.
  std::uint16_t find_free_port(std::uint64_t service_prefix);
  void check_port(const Identifier& claimant, std::uint64_t service_id, bool sharing) const;
  void hold_port(Identifier& holder, std::uint64_t service_id) { holders_.emplace(service_id, &holder); }
  void release_port(const Identifier& holder, std::uint64_t service_id);

  void on_new_listener() { recheck_.arm_at_once(); }

 private:
  // A request for a port that is likely to be listened on soon.
  struct EarlyRequest {
    Interface& interface;
    Request request;
    Instant deadline;
    bool withdrawn = false;
  };

  void receive(Interface& interface, Request request);
  // False if the request is early, and `may_wait`.
  bool offer(Interface& interface, Request& request, bool may_wait);
  void offer_early_requests();

  Scheduler& scheduler_;
  AddressBook address_book_;
  std::vector<std::unique_ptr<Interface>> interfaces_;
  std::multimap<std::uint64_t, Identifier*> holders_;
  std::map<std::uint64_t, Instant> listener_closed_;  // by service id
  std::uint16_t last_free_port_ = 0;
  std::list<EarlyRequest> early_;
  Timer recheck_;
};

}  // namespace cnuas::rdma::cm
