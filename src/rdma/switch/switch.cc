#include "rdma/switch/switch.h"

#include "base/error.h"
#include "rdma/switch/ethernet_bridge.h"
#include "rdma/switch/infiniband_relay.h"
#include "rdma/switch/port_queues.h"
#include "rdma/wire/ethernet.h"
#include "rdma/wire/infiniband_link.h"

namespace cnuas::rdma {
namespace {

// A MAC address can look like an LRH by chance, but not have the right VCRC as well. A frame that has only
// the LRH is damaged InfiniBand, unless its EtherType is one that we know.
bool is_infiniband(Bytes frame) {
  if (check_lrh(frame) != ParseResult::kOk) return false;
  const auto type = load_big_endian<EtherType>(&frame[12]);
  const bool known = type == EtherType::kIpv4 || type == EtherType::kIpv6 || type == EtherType::kArp ||
                     type == EtherType::kVlan;
  return !known || vcrc_matches(frame);
}

}  // namespace

Switch::Switch(Scheduler& scheduler, SwitchConfig config) : config_(std::move(config)) {
  if (config_.port_count < 1 || config_.port_count > kMaxSwitchPorts) {
    throw InputError("switch {} cannot have {} ports; give it from 1 to {}", name(), config_.port_count,
                     kMaxSwitchPorts);
  }
  if (config_.console_port && *config_.console_port >= config_.port_count) {
    throw InputError("switch {} has ports 0 to {}, so its console cannot be port {}", name(),
                     config_.port_count - 1, *config_.console_port);
  }
  for (std::size_t index = 0; index < config_.port_count; ++index) {
    Slot& slot =
        ports_.emplace_back(scheduler, [this, index](std::vector<Frame>& frames) { receive(index, frames); });
    slot.mode = config_.mode;
    slot.link_subscription =
        slot.cable.link_observers().add([this, index](bool up) { follow_link(index, up); });
  }
  queues_ = std::make_unique<PortQueues>(scheduler, *this);
  for (std::size_t index = 0; index < config_.port_count; ++index) {
    const auto own = config_.port_dcb.find(index);
    queues_->configure(index, own != config_.port_dcb.end() ? own->second : config_.dcb);
  }
  ethernet_ = std::make_unique<EthernetBridge>(scheduler, *this);
  infiniband_ = std::make_unique<InfiniBandRelay>(scheduler, *this);
}

Switch::~Switch() {
  // A cable between two of our own ports would otherwise report to us while we are taken apart.
  for (Slot& slot : ports_) slot.link_subscription.reset();
}

void Switch::attach_adapter(std::size_t index, Port& adapter, LinkLayer link_layer) {
  ports_[index].adapter = &adapter;
  ports_[index].adapter_speaks = link_layer;
  ports_[index].cable.plug_into(adapter);
}

void Switch::set_mode(std::size_t index, PortMode mode) {
  if (std::exchange(ports_[index].mode, mode) != mode) port_observers_.notify(index);
}

void Switch::set_mirrored(std::size_t index, bool mirrored) {
  if (ports_[index].mirrored == mirrored) return;
  if (!config_.console_port) throw InputError("switch {} has no console port to mirror to", name());
  if (index == *config_.console_port) {
    throw InputError("port {} is the console of switch {}, where the copies go; mirror another", index,
                     name());
  }
  ports_[index].mirrored = mirrored;
  mirrored_count_ += mirrored ? 1 : -1;
  port_observers_.notify(*config_.console_port);
}

void Switch::follow_link(std::size_t index, bool up) {
  if (!up) ports_[index].counters.add(SwitchCounter::kLinkDowned);
  port_observers_.notify(index);
}

void Switch::receive(std::size_t index, std::vector<Frame>& frames) {
  Slot& slot = ports_[index];
  slot.counters.add(SwitchCounter::kRxFrames, frames.size());
  infiniband_->start_batch();
  for (Frame& frame : frames) {
    slot.counters.add(SwitchCounter::kRxBytes, frame.size());
    if (slot.mirrored) mirror(index, frame);
    if (is_mirror_target(index)) {
      slot.counters.add(SwitchCounter::kDropBlocked);
    } else if (slot.mode == PortMode::kInfiniBand ||
               (slot.mode == PortMode::kAuto && is_infiniband(frame.bytes()))) {
      infiniband_->receive(index, std::move(frame));
    } else if (is_infiniband(frame.bytes()) && vcrc_matches(frame.bytes())) {
      slot.counters.add(SwitchCounter::kDropWrongLinkLayer);
    } else {
      ethernet_->receive(index, std::move(frame));
    }
  }
}

void Switch::transmit(std::size_t index, Frame frame) {
  Slot& slot = ports_[index];
  if (!slot.cable.link_up()) return slot.counters.add(SwitchCounter::kDropLinkDown);
  slot.counters.add(SwitchCounter::kTxFrames);
  slot.counters.add(SwitchCounter::kTxBytes, frame.size());
  if (slot.mirrored) mirror(index, frame);
  slot.cable.send(std::move(frame));
}

void Switch::mirror(std::size_t index, const Frame& frame) {
  if (!port(*config_.console_port).link_up()) return;
  ports_[index].counters.add(SwitchCounter::kMirroredFrames);
  transmit(*config_.console_port, frame.clone());
}

}  // namespace cnuas::rdma
