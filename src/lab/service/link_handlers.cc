#include "gpu/link/management.h"
#include "lab/control/link_operations.h"
#include "lab/service/handler.h"

namespace cnuas::lab {
namespace {

namespace link = gpu::link;

std::size_t chosen_peer_switch(Request& request) {
  return request.lab.peer_fabric().index_of(request.text("rack"));
}

link::Switch& peer_switch_of(Request& request) {
  return request.lab.peer_fabric().switches()[chosen_peer_switch(request)];
}

Sliced<CabledPorts> describe_cabled_ports(Request& request) {
  const LabPlan& plan = request.lab.plan();
  const std::size_t index = chosen_peer_switch(request);
  const link::LinkPorts reported = link::port_status(request.lab.peer_fabric().switches()[index]);
  co_await request.leave_data_thread();

  CabledPorts result{plan.peer_switches[index].rack};
  for (const link::LinkPort& port : reported.ports)
    result.ports.push_back(
        {.reported = {port}, .label = port.role == "gpu" ? "-" : std::string(port.role.word())});
  for (const BladePlan& blade : plan.blades) {
    for (std::size_t gpu = 0; gpu < blade.peer_ports.size(); ++gpu) {
      if (blade.peer_ports[gpu].device != index) continue;
      CabledPort& port = result.ports[blade.peer_ports[gpu].port];
      port.blade = blade.name;
      port.gpu = gpu;
      port.path = blade.settings.accelerators.path;
      port.label = fmt::format("{} gpu{}", blade.name, gpu);
    }
  }
  co_return result;
}

Sliced<PeerSwitchList> list_peer_switches(Request& request) {
  const LabPlan& plan = request.lab.plan();
  std::vector<link::LinkPorts> reported;
  for (link::Switch& device : request.lab.peer_fabric().switches()) {
    reported.push_back(link::port_status(device));
    co_await request.pause();
  }
  co_await request.leave_data_thread();

  PeerSwitchList result;
  for (std::size_t index = 0; index < reported.size(); ++index) {
    PeerSwitchSummary summary{plan.peer_switches[index].rack, reported[index].ports.size()};
    for (const link::LinkPort& port : reported[index].ports) {
      summary.switched_bytes += port.counters[link::Counter::kRxBytes];
      summary.offloaded_bytes += port.counters[link::Counter::kOffloadedBytes];
      summary.fast_bytes += port.counters[link::Counter::kFastRxBytes];
      summary.drops += port.drops;
    }
    result.switches.push_back(std::move(summary));
  }
  for (const BladePlan& blade : plan.blades) {
    for (std::size_t gpu = 0; gpu < blade.peer_ports.size(); ++gpu) {
      const SwitchPort& end = blade.peer_ports[gpu];
      const bool enabled = reported[end.device].ports[end.port].enabled;
      result.switches[end.device].links_up += enabled ? 1 : 0;
      result.cables.push_back(
          {blade.rack, end.port, blade.name, gpu, blade.settings.accelerators.path, enabled});
    }
  }
  co_return result;
}

link::LinkFdb show_learnt_gpus(Request& request) { return link::learnt_gpus(peer_switch_of(request)); }
link::LinkTelemetry show_telemetry(Request& request) { return link::telemetry(peer_switch_of(request)); }

template <bool kEnabled>
link::LinkPortState set_peer_link(Request& request) {
  return link::set_link_state(peer_switch_of(request),
                              {{"port", request.arguments.at("port")}, {"enabled", kEnabled}});
}

SocketDirectory open_peer_sockets(Request& request) {
  return {request.lab.peer_fabric().open_sockets(chosen_peer_switch(request)).native()};
}

}  // namespace

void add_link_handlers(Handlers& all) {
  all.add("link", list_peer_switches);
  all.add("link ports", describe_cabled_ports);
  all.add("link counters", describe_cabled_ports);
  all.add("link fdb", show_learnt_gpus);
  all.add("link down", set_peer_link<false>);
  all.add("link up", set_peer_link<true>);
  all.add("link telemetry", show_telemetry);
  all.add("link sockets", open_peer_sockets);
}

}  // namespace cnuas::lab
