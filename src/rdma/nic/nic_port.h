// The adapter's one port: its addresses and state, and all traffic that belongs to no user's queue pair.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <vector>

#include "base/observers.h"
#include "rdma/fabric/port.h"
#include "rdma/fabric/shaping.h"
#include "rdma/nic/config.h"
#include "rdma/nic/counters.h"
#include "rdma/nic/neighbours.h"
#include "rdma/wire/packet.h"

namespace cnuas::rdma {

// A management datagram on QP0 or QP1.
struct ManagementPacket {
  Route route;                 // as it arrived; to send, from route_to() or route_back()
  std::uint32_t local_qp = 1;  // 0 or 1
  std::uint32_t remote_qp = 1;
  std::uint32_t qkey = kGeneralServicesQKey;
  std::uint16_t pkey_index = 0;
  std::array<std::uint8_t, 256> mad{};
};

// "127.42.0.1" or "LID 3", and for a datagram its queue pair too.
std::string sender_of(const Packet& packet);

class NicPort {
 public:
  // Where packets for users' queue pairs go. The frames outlive end_of_batch().
  class Demultiplexer {
   public:
    virtual void receive(const Packet& packet, const Frame& frame) = 0;
    virtual void end_of_batch() = 0;
    virtual bool has_qp(std::uint32_t number) const = 0;
    virtual bool has_joined(const Gid& group) const = 0;

   protected:
    ~Demultiplexer() = default;
  };

  NicPort(Scheduler& scheduler, const NicConfig& config, Demultiplexer& transport);

  Port& cable() { return cable_; }
  const Port& cable() const { return cable_; }
  LinkLayer link_layer() const { return config_.link_layer; }
  std::uint64_t guid() const { return eui64_of(config_.mac); }
  // On Ethernet: link-local, then IPv4. On InfiniBand: the subnet prefix and the GUID.
  const std::vector<Gid>& gids() const { return gids_; }
  NicCounters& counters() { return counters_; }
  const NicCounters& counters() const { return counters_; }

  // The state follows the cable: Down, or else Active on Ethernet and Init on InfiniBand.
  const PortSettings& settings() const { return settings_; }
  // Raises the events that the difference calls for: port active or error, and LID, GID, P_Key or SM change.
  void configure(PortSettings settings);
  void raise(ibv_event_type event) { event_observers_.notify(event); }
  Observers<ibv_event_type>& event_observers() { return event_observers_; }
  // Told of every change of settings, whether or not it raises an event.
  Observers<>& settings_observers() { return settings_observers_; }

  std::optional<std::uint16_t> index_of_pkey(std::uint16_t arrived) const;

  // Ethernet only, for a guest, whose own IP stack owns the addresses. From the first call on these are the
  // GIDs (all zeros where a place is empty), the port answers no ARP, and RoCE for any other address is
  // plain Ethernet. With no places at all, the port does not even look at what it passes on.
  void set_gids(std::vector<Gid> gids);

  // Ethernet only.
  Neighbours& neighbours() { return neighbours_; }

  // Throws VerbError if the address makes no sense on this port. `peer_mac` matters on Ethernet only.
  Route route_to(const ibv_ah_attr& address, const MacAddress& peer_mac) const;
  // The way back to the sender of a packet that arrived by `arrival`.
  Route route_back(const Route& arrival) const;

  // QP0 works from Init on, and always uses VL 15; a permissive source LID in the route is kept. QP1 needs
  // an active port. A packet addressed to this port's own LID or GID comes straight back to it.
  void send_management(const ManagementPacket& packet);
  // Every observer sees every packet, already checked for P_Key and Q_Key, and picks its own classes.
  Observers<const ManagementPacket&>& management_observers() { return management_observers_; }

  // Ethernet that is not RoCEv2, for a network interface. Observers see ARP and neighbour discovery too.
  void send_ethernet(Frame frame);
  Observers<Bytes>& ethernet_observers() { return ethernet_observers_; }

  // The priorities that the switch has paused. Frames of theirs that are sent all the same wait in the port.
  PrioritySet paused() const { return pauses_.paused(); }
  bool is_paused(unsigned priority) const { return (paused() & only(priority)) != 0; }
  Observers<>& resume_observers() { return resume_observers_; }

  // Sends a sealed frame that was built for `route`: onto the cable, back to ourselves, or for multicast
  // both.
  void send(Frame frame, const Route& route);

 private:
  void receive(std::vector<Frame>& frames);
  void receive_one(const Frame& frame);
  void receive_ethernet(Bytes frame);
  void receive_management(const Packet& packet, const Frame& frame);
  bool is_for_us(const Route& route) const;
  bool owns(Lid lid) const;
  void put_on_cable(Frame frame);
  bool hold_if_paused(Frame& frame);
  void resume();
  void follow_link(bool up);
  void derive_gids();

  const NicConfig& config_;
  Demultiplexer& transport_;
  NicCounters counters_;
  PortSettings settings_;
  std::vector<Gid> gids_;
  bool guest_owns_addresses_ = false;
  Port cable_;
  Pauses pauses_;
  std::vector<Frame> held_;
  Neighbours neighbours_;
  Packet arrived_;
  Psn management_psn_;
  Observers<ibv_event_type> event_observers_;
  Observers<> settings_observers_;
  Observers<> resume_observers_;
  Observers<const ManagementPacket&> management_observers_;
  Observers<Bytes> ethernet_observers_;
  Subscription link_subscription_;
};

}  // namespace cnuas::rdma
