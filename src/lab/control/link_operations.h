// The operations on CnuasLink, the accelerators' own fabric.
#pragma once

#include "gpu/link/reports.h"
#include "lab/plan/plan.h"

namespace cnuas::lab {

// The switch's own report on a port, and what the port is cabled to.
struct CabledPort {
  Inline<gpu::link::LinkPort> reported;
  std::optional<std::string> blade;
  std::optional<std::size_t> gpu;
  std::optional<OneOf<kPeerPathNames>> path;
  std::string label;
};

struct CabledPorts {
  std::string rack;
  std::vector<CabledPort> ports;
};

struct PeerSwitchSummary {
  std::string rack;
  std::size_t ports = 0;
  std::size_t links_up = 0;
  std::uint64_t switched_bytes = 0;
  std::uint64_t offloaded_bytes = 0;
  std::uint64_t fast_bytes = 0;
  std::uint64_t drops = 0;
};

struct PeerCable {
  std::string rack;
  std::size_t port = 0;
  std::string blade;
  std::size_t gpu = 0;
  OneOf<kPeerPathNames> path;
  bool enabled = false;
};

struct PeerSwitchList {
  std::vector<PeerSwitchSummary> switches;
  std::vector<PeerCable> cables;
};

}  // namespace cnuas::lab
