// The two-tier fabrics of SimAI's generator: leaves (ASW) under spines (PSW), and an NVSwitch per server.
#pragma once

#include "predict/network/topology.h"

namespace cnuas::predict {

struct FabricDesign {
  enum class Family { kSpectrumX, kAlibabaHpn, kDcnPlus };

  Family family = Family::kSpectrumX;
  bool dual_tor = false;    // each GPU has a link to each of two sets of leaves
  bool dual_plane = false;  // each set of leaves has half of the spines to itself
  std::uint32_t gpus = 4096;
  std::uint32_t gpus_per_server = 8;
  std::uint32_t nics_per_asw = 64;
  std::uint32_t psws = 64;
  std::string gpu_type = "H100";
  BitRate nic_rate = 400 * kGbps;
  BitRate uplink_rate = 400 * kGbps;
  BitRate nvlink_rate = 2880 * kGbps;
  Duration link_delay = 500ns;
  Duration nvlink_delay = 25ns;

  static FabricDesign defaults(Family family, bool dual_tor);
};

// Throws InputError, starting with `place`, for a design that is inconsistent or past the limits.
Topology build_topology(const FabricDesign& design, std::string_view place);

}  // namespace cnuas::predict
