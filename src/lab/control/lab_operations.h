// The operations on the lab as a whole.
#pragma once

#include "lab/control/plan_description.h"
#include "lab/control/switch_operations.h"

namespace cnuas::lab {

// In the order of ibv_port_state.
inline constexpr std::array<std::string_view, 6> kPortStateNames{"unknown", "down",   "init",
                                                                 "armed",   "active", "active_defer"};
inline constexpr std::array<std::string_view, 2> kHostStateNames{"up", "lost"};

// What an adapter is, where it is cabled, and the state of its port.
struct AdapterStatus {
  Inline<PlannedAdapter> planned;
  std::string address;
  OneOf<kPortStateNames> state;
  std::uint16_t lid = 0;
  std::vector<std::string> gids;
};

struct BladeStatus {
  std::string name;
  std::optional<std::string> rack;
  std::string address;
  std::vector<AdapterStatus> adapters;
  std::vector<int> processes;
  Omittable<std::size_t> host;  // in a split lab
};

struct HostStatus {
  Inline<PlannedHost> planned;
  std::optional<std::string> name;
  OneOf<kHostStateNames> state;
};

struct Status {
  std::string directory;
  int pid = 0;
  OneOf<kNetworkNames> network;
  std::string subnet;
  std::vector<BladeStatus> blades;
  std::vector<SwitchSummary> switches;
  std::vector<PlannedLink> links;
  // In a split lab: the host that was asked, and all of them.
  Omittable<std::size_t> host;
  Omittable<std::vector<HostStatus>> hosts;
};

struct HostList {
  std::vector<HostStatus> hosts;  // empty unless the lab is split
};

// Paths mean nothing on another host, so for a blade there this has only the host and an agent here.
struct Entrance {
  Omittable<std::string> root;   // of a host-mode blade
  Omittable<std::string> agent;  // the socket of what starts programs on any other
  Omittable<std::size_t> host;
};

// Either the first two, or the other host that has the blade.
struct CaptureSource {
  Omittable<std::string> socket;
  Omittable<std::size_t> adapter;
  Omittable<std::size_t> host;
};

struct Ending {
  Omittable<std::vector<HostStatus>> hosts;  // of a split lab
};

}  // namespace cnuas::lab
