// A switch's Ethernet path: a learning bridge with 802.1Q VLANs.
#pragma once

#include <set>
#include <unordered_map>

#include "rdma/switch/back_pressure.h"
#include "rdma/switch/switch.h"
#include "rdma/wire/ethernet.h"

namespace cnuas::rdma {

inline constexpr std::uint16_t kHighestVlan = 4094;

// By default a port is a trunk: it takes every VLAN, and VLAN 1 goes untagged.
struct PortVlans {
  std::uint16_t untagged = 1;
  std::optional<std::set<std::uint16_t>> tagged;  // all of them, if absent

  bool includes(std::uint16_t vlan) const { return vlan == untagged || !tagged || tagged->contains(vlan); }
};

class EthernetBridge {
 public:
  EthernetBridge(Scheduler& scheduler, Switch& device);

  void receive(std::size_t port, Frame frame);

  const PortVlans& vlans(std::size_t port) const { return ports_[port].vlans; }
  void set_vlans(std::size_t port, PortVlans vlans);

  // A blocked port neither takes nor sends Ethernet.
  bool blocked(std::size_t port) const { return ports_[port].blocked; }
  void set_blocked(std::size_t port, bool blocked);

  struct Address {
    std::uint16_t vlan = 0;
    MacAddress mac;
    std::size_t port = 0;
    Duration age{};
  };
  // In order of VLAN and MAC address.
  std::vector<Address> addresses() const;
  void forget_addresses() { table_.clear(); }

 private:
  struct BridgePort {
    PortVlans vlans;
    bool blocked = false;
  };
  struct Entry {
    std::size_t port = 0;
    Instant last_seen;
  };

  bool has_expired(const Entry& entry) const;
  bool forwards(std::size_t port) const;
  void learn(std::uint64_t key, std::size_t port);
  void forget_port(std::size_t port);
  void flood(std::size_t from, const EthernetHeader& header, std::uint16_t vlan, const Frame& frame);
  void send(std::size_t from, std::size_t port, EthernetHeader header, std::uint16_t vlan, Frame&& frame);

  Scheduler& scheduler_;
  Switch& switch_;
  std::vector<BridgePort> ports_;
  // By VLAN and MAC address. Entries age when they are looked at, so an idle switch needs no timer.
  std::unordered_map<std::uint64_t, Entry> table_;
  Instant next_purge_ = kAtOnce;
  BackPressure back_pressure_;
  Subscription port_subscription_;
};

}  // namespace cnuas::rdma
