// The performance management agent (PMA): the counters that perfquery reads and clears.
#pragma once

#include "rdma/subnet/hardware.h"

namespace cnuas::rdma::subnet {

class PerformanceAgent {
 public:
  explicit PerformanceAgent(Hardware& hardware) : hardware_(hardware) {}

  // Turns a request into its response.
  void answer(Mad& mad);

 private:
  MadStatus serve(const MadHeader& header, MutableBytes data);

  Hardware& hardware_;
  // What each counter stood at when it was last cleared, by attribute, port and the counter's offset. The
  // device's own totals never go back.
  std::map<std::tuple<std::uint16_t, PortNumber, std::size_t>, std::uint64_t> cleared_at_;
};

}  // namespace cnuas::rdma::subnet
