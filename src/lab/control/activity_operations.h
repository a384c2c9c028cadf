// What is going on in the whole lab. The web UI and Prometheus ask often, so these stay small.
#pragma once

#include "lab/control/leftovers.h"
#include "lab/control/nic_operations.h"
#include "rdma/switch/commands.h"

namespace cnuas::lab {

struct BladeProcess {
  std::string blade;
  int pid = 0;
  std::string name;
};

struct ProcessList {
  std::vector<BladeProcess> processes;
  LeftOverList left_over;
};

struct PortTotals {
  std::string switch_;
  std::size_t port = 0;
  OneOf<rdma::kLinkStateNames> link;
  std::uint64_t rx_bytes = 0;
  std::uint64_t tx_bytes = 0;
  std::uint64_t drops = 0;
};

struct TrafficTotals {
  double seconds = 0;  // by the daemon's clock, so that two results give rates
  std::vector<PortTotals> ports;
};

// Every counter of a lab, for /metrics. Values go in the order of their counter table, since with their names
// they would take ten times the room.
using CounterValues = std::vector<std::uint64_t>;

struct SwitchSample {
  std::string switch_;
  std::vector<CounterValues> ports;
};

struct AdapterSample {
  std::string blade;
  std::string device;
  CounterValues counters;
  Resources resources;
};

// The devices of a lost host are left out.
struct Samples {
  std::vector<SwitchSample> switches;
  std::vector<AdapterSample> adapters;
};

}  // namespace cnuas::lab
