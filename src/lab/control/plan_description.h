// A lab's plan as `cnuas lab check` shows it, and the parts of that which reports on a running lab share.
#pragma once

#include "lab/plan/plan.h"
#include "rdma/switch/commands.h"

namespace cnuas::lab {

struct PlannedAdapter {
  std::string device;
  OneOf<kLinkLayerNames> link_layer;
  int mtu = 0;
  std::string mac;
  std::string guid;
  std::string switch_;
  std::size_t port = 0;
};

struct PlannedBlade {
  std::string name;
  std::optional<std::string> rack;
  std::map<std::string, std::uint32_t> limits;
  std::vector<PlannedAdapter> adapters;
  Omittable<std::size_t> host;  // in a split lab
};

struct PlannedSwitch {
  std::string switch_;
  std::size_t ports = 0;
  std::optional<std::size_t> console_port;
  OneOf<rdma::kPortModeNames> port_mode;
};

// A cable between two switches, whose ends are written as "a:8".
struct PlannedLink {
  std::string from, to;
};

struct PlannedDcb {
  std::string at;  // a switch, or one of its ports
  Inline<rdma::DcbSettings> settings;
};

struct PlannedFault {
  std::string blade;
  std::string device;
  std::string options;  // as on the command line
  NamedValues settings;
};

struct PlannedHost {
  std::size_t host = 0;
  std::vector<std::string> switches;
};

struct PlanDescription {
  OneOf<kNetworkNames> network;
  std::vector<PlannedBlade> blades;
  std::vector<PlannedSwitch> switches;
  std::vector<PlannedLink> links;
  std::vector<PlannedDcb> dcb;
  std::vector<PlannedFault> faults;
  Omittable<std::vector<PlannedHost>> hosts;  // of a split lab
};

PlanDescription describe_plan(const LabPlan& plan);
std::string render_plan(const PlanDescription& plan);

PlannedAdapter describe_planned_adapter(const LabPlan& plan, const BladePlan& blade, std::size_t index);
std::vector<PlannedLink> describe_links(const LabPlan& plan);
std::vector<PlannedHost> describe_hosts(const LabPlan& plan);
PlannedFault describe_fault(const std::string& blade, std::size_t adapter, const rdma::FaultSpec& spec);

std::string summarise(std::size_t blades, std::size_t adapters, std::size_t switches);
// "16 blades on 2 switches", from a status or from the description of a plan.
template <typename Description>
std::string summarise(const Description& lab) {
  std::size_t adapters = 0;
  for (const auto& blade : lab.blades) adapters += blade.adapters.size();
  return summarise(lab.blades.size(), adapters, lab.switches.size());
}

}  // namespace cnuas::lab
