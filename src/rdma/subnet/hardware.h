// What the management agents need of the device that they sit on: an adapter or a switch.
#pragma once

#include <memory>

#include "rdma/subnet/mad_port.h"
#include "rdma/subnet/smp.h"
#include "rdma/switch/infiniband_relay.h"

namespace cnuas::rdma {
class Nic;
}

namespace cnuas::rdma::subnet {

inline constexpr std::size_t kPKeysPerPort = 32;

// Since the device was made. Bytes include the VCRC.
struct PortTotals {
  std::uint64_t sent_bytes = 0, sent_packets = 0, received_bytes = 0, received_packets = 0;
  std::uint64_t link_downed = 0, receive_errors = 0, relay_errors = 0, send_discards = 0;
  std::uint64_t send_pkey_errors = 0, receive_pkey_errors = 0, qkey_errors = 0;
  std::uint64_t management_dropped = 0, send_waits = 0;
};

// An adapter has port 1. A switch has port 0, which holds its LID, and then its real ones.
class Hardware {
 public:
  virtual ~Hardware() = default;

  virtual NodeInfo node_info() const = 0;
  virtual const std::string& description() const = 0;
  // Null for a switch's port 0.
  virtual Port* cable(PortNumber port) = 0;
  virtual PortTotals totals(PortNumber port) const = 0;

  // These two are for the fields on which the device acts or which it changes itself; the agent keeps the
  // rest.
  virtual void load(PortNumber port, PortInfo& info) const = 0;
  virtual void store(PortNumber port, const PortInfo& info) = 0;

  virtual std::vector<std::uint16_t> pkeys(PortNumber port) const = 0;
  virtual void set_pkeys(PortNumber port, std::vector<std::uint16_t> pkeys) = 0;
  virtual LaneMap lanes(PortNumber entry, PortNumber exit) const = 0;
  virtual void set_lanes(PortNumber entry, PortNumber exit, const LaneMap& lanes) = 0;
  // Null for an adapter.
  virtual ForwardingTables* tables() = 0;

  // From the QP that the MAD's class belongs to. Neither delivers anything from inside the call.
  virtual void send_by_lid(const MadAddress& to, const Mad& mad) = 0;
  virtual void send_by_port(PortNumber exit, const Mad& mad) = 0;
  virtual void count_dropped_mad(PortNumber entry) = 0;

  // Only MADs that came to the right QP for their class, with the right keys.
  std::function<void(PortNumber entry, const MadAddress& from, const Mad& mad)> on_mad;
  // A switch's port has gone to Down, or from there to Init.
  std::function<void()> on_link_change;
};

std::unique_ptr<Hardware> hardware_of(Nic& adapter);
std::unique_ptr<Hardware> hardware_of(Scheduler& scheduler, Switch& device);

}  // namespace cnuas::rdma::subnet
