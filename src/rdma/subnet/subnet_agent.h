// The subnet management agent (SMA): it shows a node to the subnet manager, and obeys it.
#pragma once

#include "rdma/subnet/hardware.h"

namespace cnuas::rdma::subnet {

class SubnetAgent {
 public:
  static constexpr std::size_t kUnicastLids = raw(Lid::kFirstMulticast);
  static constexpr std::size_t kMulticastLids = 4096;

  SubnetAgent(Scheduler& scheduler, Hardware& hardware);

  // Turns a Get or Set into its response. False if its M_Key is wrong, and then there is none.
  bool answer(Smp& smp, PortNumber entry);
  // False if it answers no trap of ours.
  bool repress(const MadHeader& header);

  // Tells everybody that a subnet manager runs on this port, or no longer does.
  void set_manager_present(bool present);
  // Of the port that has the LID.
  PortInfo own_port_info() const { return read_port(own_number()); }
  bool manager_present() const { return (own_port().capabilities & capability::kIsManager) != 0; }

 private:
  struct Request {
    bool set = false;
    std::uint32_t modifier = 0;
    PortNumber entry = 0;
    SmpData& data;
  };

  bool is_switch() const { return node_.type == NodeType::kSwitch; }
  PortNumber own_number() const { return is_switch() ? 0 : 1; }
  const PortInfo& own_port() const { return ports_[own_number()]; }
  // An adapter's port may be called 0.
  std::optional<PortNumber> port_named(std::uint32_t number) const;
  bool admits(const Smp& smp);

  MadStatus serve(std::uint16_t attribute, const Request& request);
  MadStatus serve_switch_info(const Request& request);
  MadStatus serve_port_info(const Request& request);
  MadStatus serve_pkeys(const Request& request);
  MadStatus serve_lanes(const Request& request);
  MadStatus serve_arbitration(const Request& request);
  MadStatus serve_linear(const Request& request);
  MadStatus serve_multicast(const Request& request);

  PortInfo read_port(PortNumber port) const;
  bool write_port(PortNumber port, const PortInfo& wanted);
  void change_links();

  void raise_trap(std::uint16_t number);
  void send_trap();

  Scheduler& scheduler_;
  Hardware& hardware_;
  const NodeInfo node_;
  std::vector<PortInfo> ports_;
  SwitchInfo switch_info_;
  // Nothing is paced, so these are only kept to be read back.
  std::map<std::uint32_t, ArbitrationBlock> arbitration_;
  Instant lease_end_ = kNever;

  // Links change after the response has left, since it may have to cross them.
  std::map<PortNumber, PhysicalState> link_changes_;
  Timer link_timer_;

  std::uint16_t trap_number_ = 0;
  std::uint32_t trap_transaction_ = 0;
  int trap_attempts_ = 0;
  Timer trap_timer_;
};

}  // namespace cnuas::rdma::subnet
