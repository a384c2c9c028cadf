// Other simulators' topologies.
#pragma once

#include "predict/network/topology.h"
#include "predict/training/trace.h"

namespace cnuas::predict {

// HPCC's, which ASTRA-sim's ns-3 back end reads too. Each host becomes a server of one GPU.
Topology parse_hpcc_topology(std::string_view text, const std::string& file, Notes& notes);
// The YAML of ASTRA-sim's analytical back end: dimensions that are each a ring, a switch or fully connected.
Topology parse_astra_topology(std::string text, const std::string& file);

}  // namespace cnuas::predict
