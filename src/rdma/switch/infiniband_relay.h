// A switch's InfiniBand path. It forwards by the tables that a subnet manager writes through the switch's
// agent, and numbers ports as InfiniBand does: 0 is the switch itself, and N is Switch::port(N - 1).
#pragma once

#include <bitset>
#include <map>

#include "rdma/switch/switch.h"
#include "rdma/wire/packet.h"

namespace cnuas::rdma {

using PortNumber = std::uint8_t;
using PortSet = std::bitset<256>;
using LaneMap = std::array<std::uint8_t, 16>;  // the virtual lane of each service level

inline constexpr PortNumber kNoRoute = 0xFF;

// As in PortInfo.
enum class PortState : std::uint8_t { kDown = 1, kInit = 2, kArmed = 3, kActive = 4 };

struct RelayPort {
  PortState state = PortState::kDown;  // follows the link between Down and Init; the rest is the manager's
  std::vector<std::uint16_t> pkeys{kDefaultPKey};
  bool enforce_pkeys_inbound = false;
  bool enforce_pkeys_outbound = false;
  std::map<PortNumber, LaneMap> lanes_from;  // by the port of entry; all is VL 0 where there is none
};

struct ForwardingTables {
  std::vector<PortNumber> linear;  // by LID; entries above `linear_top` do not count
  std::uint16_t linear_top = 0;
  std::map<Lid, PortSet> multicast;

  PortNumber route(Lid lid) const {
    return raw(lid) <= linear_top && raw(lid) < linear.size() ? linear[raw(lid)] : kNoRoute;
  }
};

class InfiniBandRelay {
 public:
  // A frame that cannot leave for this long is dropped, with all behind it, so that one dead receiver
  // cannot hold up a fabric for ever.
  static constexpr Duration kHeadOfQueueLifetime = std::chrono::milliseconds(500);

  InfiniBandRelay(Scheduler& scheduler, Switch& device);
  ~InfiniBandRelay();

  void start_batch() { multicast_in_batch_ = 0; }
  void receive(std::size_t index, Frame frame);

  ForwardingTables& tables() { return tables_; }
  RelayPort& port(PortNumber number) { return ports_[number]; }
  // Told of a port that has gone to Down or from there to Init.
  Observers<PortNumber>& link_observers() { return link_observers_; }

  // Get the frames for port 0, with the port of entry: those routed there, and directed ones.
  Observers<PortNumber, Bytes>& agent_observers() { return agent_observers_; }
  // These send from port 0: by the forwarding table, or directed through a port that exists.
  void send_routed(Frame frame) { forward(0, std::move(frame)); }
  void send_directed(PortNumber exit, Frame frame) { leave(0, exit, std::move(frame)); }

 private:
  struct Queue;

  void follow_port(std::size_t index);
  void count(PortNumber port, SwitchCounter counter);
  void forward(PortNumber entry, Frame frame);
  void replicate(PortNumber entry, Lid group, const Frame& frame);
  void leave(PortNumber entry, PortNumber exit, Frame frame);
  void enqueue(PortNumber entry, PortNumber exit, Frame frame);
  void drain(PortNumber exit);
  void discard(PortNumber exit, SwitchCounter reason);
  void release_senders(Queue& queue);

  Scheduler& scheduler_;
  Switch& switch_;
  ForwardingTables tables_;
  std::vector<RelayPort> ports_;
  std::vector<std::unique_ptr<Queue>> queues_;  // made when a port first lacks credits
  std::vector<unsigned> holds_;                 // how many queues are withholding each port's credits
  std::size_t multicast_in_batch_ = 0;
  Observers<PortNumber> link_observers_;
  Observers<PortNumber, Bytes> agent_observers_;
  Subscription port_subscription_;
};

}  // namespace cnuas::rdma
