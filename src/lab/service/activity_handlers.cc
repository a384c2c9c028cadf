#include "lab/control/activity_operations.h"
#include "lab/service/handler.h"
#include "lab/service/readings.h"

namespace cnuas::lab {
namespace {

Sliced<ProcessList> list_processes(Request& request) {
  ProcessList result;
  for (const Blade& blade : request.lab.blades()) {
    for (const int pid : processes_on(blade)) result.processes.push_back({blade.name(), pid});
    co_await request.pause();
  }
  const Leftovers leftovers = request.lab.leftovers();
  co_await request.leave_data_thread();
  for (BladeProcess& process : result.processes) process.name = name_of_process(process.pid);
  result.left_over = leftovers.still_running();
  co_return result;
}

struct TrafficReading {
  rdma::LinkState link;
  std::uint64_t rx_bytes, tx_bytes, drops;
};

Sliced<TrafficTotals> list_traffic(Request& request) {
  const LabPlan& plan = request.lab.plan();
  TrafficTotals result{
      std::chrono::duration<double>(request.lab.loop().scheduler().now().time_since_epoch()).count()};
  std::vector<std::vector<TrafficReading>> switches;
  for (const rdma::Switch& device : request.lab.fabric().switches()) {
    std::vector<TrafficReading>& ports = switches.emplace_back();
    ports.reserve(device.port_count());
    for (std::size_t port = 0; port < device.port_count(); ++port) {
      const rdma::SwitchCounters& counters = device.counters(port);
      ports.push_back({rdma::link_state_of(device.port(port)), counters[rdma::SwitchCounter::kRxBytes],
                       counters[rdma::SwitchCounter::kTxBytes], counters.drops()});
    }
    co_await request.pause();
  }
  co_await request.leave_data_thread();
  for (std::size_t device = 0; device < switches.size(); ++device) {
    for (std::size_t port = 0; port < switches[device].size(); ++port) {
      const TrafficReading& read = switches[device][port];
      result.ports.push_back(
          {plan.switches[device].name, port, read.link, read.rx_bytes, read.tx_bytes, read.drops});
    }
  }
  co_return result;
}

template <typename Counter>
CounterValues values_of(const Counters<Counter>& counters) {
  return {counters.values().begin(), counters.values().end()};
}

Sliced<Samples> take_samples(Request& request) {
  Lab& lab = request.lab;
  Samples result;
  for (std::size_t index = 0; index < lab.fabric().switches().size(); ++index) {
    if (!lab.plan().placement.is_here(index)) continue;
    const rdma::Switch& device = lab.fabric().switches()[index];
    result.switches.push_back({device.name()});
    for (std::size_t port = 0; port < device.port_count(); ++port) {
      result.switches.back().ports.push_back(values_of(device.counters(port)));
      co_await request.pause();
    }
  }
  result.adapters.reserve(lab.fabric().adapters().size());
  for (const Blade& blade : lab.blades()) {
    if (!lab.plan().placement.is_here(blade.plan())) continue;
    for (std::size_t index = 0; index < blade.adapters().size(); ++index) {
      const rdma::Nic& nic = *blade.adapters()[index];
      result.adapters.push_back(
          {blade.name(), name_of_adapter(index), values_of(nic.port().counters()), resources_of(nic)});
      co_await request.pause();
    }
  }
  co_return result;
}

}  // namespace

void add_activity_handlers(Handlers& all) {
  all.add("ps", list_processes);
  all.add("traffic", list_traffic);
  all.add("samples", take_samples);
}

}  // namespace cnuas::lab
