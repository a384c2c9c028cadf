// CnuasSwitch: one set of ports, with an Ethernet bridge and an InfiniBand relay behind them.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rdma/fabric/dcb.h"
#include "rdma/fabric/port.h"
#include "rdma/switch/counters.h"
#include "rdma/wire/address.h"

namespace cnuas::rdma {

// What a port carries. An automatic one classifies each frame, and so carries both at once.
enum class PortMode { kAuto, kEthernet, kInfiniBand };

inline const std::vector<std::string_view> kPortModeNames{"auto", "ethernet", "infiniband"};

// Ports count from 0. InfiniBand keeps 0 for the switch itself, so it calls our port N "N + 1".
inline constexpr std::size_t kMaxSwitchPorts = 254;

struct SwitchConfig {
  std::string name;
  std::uint64_t guid = 0;  // not zero, and unique in the lab, if InfiniBand is to work
  std::size_t port_count = 10;
  std::optional<std::size_t> console_port = 9;  // an ordinary port, except while it mirrors others
  PortMode mode = PortMode::kAuto;              // of every port, to begin with
  Duration ageing_time = std::chrono::seconds(300);
  std::size_t max_addresses = 32768;    // past this, new addresses are flooded to and not learnt
  Dcb dcb;                              // of every port, to begin with,
  std::map<std::size_t, Dcb> port_dcb;  // but for these
};

class EthernetBridge;
class InfiniBandRelay;
class PortQueues;

class Switch {
 public:
  // Throws InputError for a port count or console port that is out of range.
  Switch(Scheduler& scheduler, SwitchConfig config);
  ~Switch();

  const SwitchConfig& config() const { return config_; }
  const std::string& name() const { return config_.name; }
  std::size_t port_count() const { return ports_.size(); }

  // Plug cables in here. set_enabled() takes a link up and down.
  Port& port(std::size_t index) { return ports_[index].cable; }
  const Port& port(std::size_t index) const { return ports_[index].cable; }

  // Plugs in an adapter that speaks one link layer, as link training would find out. The port then offers it
  // nothing of the other: no floods for InfiniBand, and no link to a subnet manager for Ethernet.
  void attach_adapter(std::size_t index, Port& adapter, LinkLayer link_layer);

  // What is at the other end, for reports: "a0 rxe0" or "b port 8".
  const std::string& label(std::size_t index) const { return ports_[index].label; }
  void set_label(std::size_t index, std::string label) { ports_[index].label = std::move(label); }

  PortMode mode(std::size_t index) const { return ports_[index].mode; }
  void set_mode(std::size_t index, PortMode mode);
  // Whether the link is up, in a mode that allows this link layer, and not taken up by mirroring.
  bool carries(std::size_t index, LinkLayer link_layer) const {
    const Slot& slot = ports_[index];
    const bool peer_speaks_it = slot.cable.peer() != slot.adapter || slot.adapter_speaks == link_layer;
    const PortMode other = link_layer == LinkLayer::kEthernet ? PortMode::kInfiniBand : PortMode::kEthernet;
    return slot.cable.link_up() && peer_speaks_it && slot.mode != other && !is_mirror_target(index);
  }
  // Told the index of a port for which carries() may have changed.
  Observers<std::size_t>& port_observers() { return port_observers_; }

  SwitchCounters& counters(std::size_t index) { return ports_[index].counters; }
  const SwitchCounters& counters(std::size_t index) const { return ports_[index].counters; }

  // Copies what the port receives and sends to the console port, which meanwhile carries nothing else.
  // Throws InputError if there is no console port, or this is it.
  void set_mirrored(std::size_t index, bool mirrored);
  bool mirrored(std::size_t index) const { return ports_[index].mirrored; }

  EthernetBridge& ethernet() { return *ethernet_; }
  PortQueues& queues() { return *queues_; }
  InfiniBandRelay& infiniband() { return *infiniband_; }

 private:
  friend class EthernetBridge;
  friend class InfiniBandRelay;
  friend class PortQueues;

  struct Slot {
    Slot(Scheduler& scheduler, Port::Receiver receiver) : cable(scheduler, std::move(receiver)) {}
    Port cable;
    PortMode mode = PortMode::kAuto;
    bool mirrored = false;
    const Port* adapter = nullptr;
    LinkLayer adapter_speaks{};
    SwitchCounters counters;
    std::string label;
    Subscription link_subscription;
  };

  void receive(std::size_t index, std::vector<Frame>& frames);
  void follow_link(std::size_t index, bool up);
  void transmit(std::size_t index, Frame frame);
  void mirror(std::size_t index, const Frame& frame);
  bool is_mirror_target(std::size_t index) const {
    return mirrored_count_ > 0 && index == config_.console_port;
  }

  SwitchConfig config_;
  Observers<std::size_t> port_observers_;
  std::deque<Slot> ports_;
  std::size_t mirrored_count_ = 0;
  std::unique_ptr<PortQueues> queues_;
  std::unique_ptr<EthernetBridge> ethernet_;
  std::unique_ptr<InfiniBandRelay> infiniband_;
};

}  // namespace cnuas::rdma
