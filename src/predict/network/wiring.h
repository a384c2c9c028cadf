// What each GPU is wired to, summed up as NCCL sees it.
#pragma once

#include <map>

#include "predict/network/topology.h"

namespace cnuas::predict {

class Wiring {
 public:
  struct Gpu {
    NodeId domain = 0;               // the first of the GPUs that NVLink joins it to
    std::uint32_t place = 0;         // among those, which is its rail
    std::vector<NodeId> nvswitches;  // ascending
    std::map<NodeId, BitRate> mesh;  // the GPUs that it is linked to directly
    std::vector<NodeId> leaves;      // one for each port of its adapter
    BitRate switched_rate;           // over all its NVSwitches, because NVLink stripes
    BitRate nvlink_rate;             // and over its mesh too
    BitRate adapter_rate;
    Duration nvlink_delay{};
  };

  explicit Wiring(const Topology& topology);

  const Gpu& operator[](NodeId gpu) const { return gpus_[gpu]; }
  // Whether NVLink carries what one sends to the other. Either may be an NVSwitch.
  bool on_nvlink(NodeId one, NodeId other) const;
  bool in_mesh(NodeId one, NodeId other) const {
    return one < gpus_.size() && gpus_[one].mesh.contains(other);
  }

 private:
  std::vector<Gpu> gpus_;
};

}  // namespace cnuas::predict
