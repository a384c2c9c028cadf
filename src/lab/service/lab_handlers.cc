#include <unistd.h>

#include "lab/control/lab_operations.h"
#include "lab/power/management.h"
#include "lab/service/handler.h"
#include "lab/service/readings.h"

namespace cnuas::lab {
namespace {

// All the blades' state, in a few flat lists, so that reading it allocates next to nothing.
struct BladeReadings {
  void read(const Blade& blade, std::size_t number) {
    for (const rdma::Nic* nic : blade.adapters()) {
      ports.push_back(read_port(*nic));
      for (const rdma::Gid& gid : nic->port().gids()) gids.push_back(gid);
      gids_ends.push_back(gids.size());
    }
    if (std::vector<int> running = processes_on(blade); !running.empty())
      processes[number] = std::move(running);
  }

  std::vector<BladeStatus> describe(const LabPlan& plan) {
    std::vector<BladeStatus> blades;
    std::size_t adapter = 0;
    for (const BladePlan& planned : plan.blades) {
      BladeStatus blade{
          .name = planned.name, .rack = unless_empty(planned.rack), .processes = processes[blades.size()]};
      for (std::size_t index = 0; index < planned.adapters.size(); ++index, ++adapter) {
        const std::span own_gids(gids.data() + gids_ends[adapter], gids.data() + gids_ends[adapter + 1]);
        blade.adapters.push_back(describe_adapter(plan, planned, index, ports[adapter], own_gids));
      }
      blade.address = blade.adapters.front().address;
      if (plan.placement.is_split()) blade.host = plan.placement.host_of(planned);
      blades.push_back(std::move(blade));
    }
    return blades;
  }

  std::vector<PortReading> ports;
  std::vector<rdma::Gid> gids;
  std::vector<std::size_t> gids_ends{0};  // where each adapter's begin, and then where the last one's end
  std::map<std::size_t, std::vector<int>> processes;
};

Sliced<Status> status(Request& request) {
  Lab& lab = request.lab;
  const LabPlan& plan = lab.plan();
  Status result{.directory = lab.directory().path().native(),
                .pid = getpid(),
                .network = plan.network,
                .subnet = rdma::Gid::from_ipv4(lab.fabric().subnet()).text() + "/16"};
  BladeReadings readings;
  readings.ports.reserve(lab.fabric().adapters().size());
  readings.gids.reserve(2 * lab.fabric().adapters().size());
  readings.gids_ends.reserve(lab.fabric().adapters().size() + 1);
  for (std::size_t number = 0; number < lab.blades().size(); ++number) {
    readings.read(lab.blades()[number], number);
    co_await request.pause();
  }
  for (const rdma::Switch& device : lab.fabric().switches()) {
    result.switches.push_back(summarise_switch(device));
    co_await request.pause();
  }
  if (plan.placement.is_split()) {
    result.host = plan.placement.own_host;
    result.hosts = request.hosts.list();
  }
  co_await request.leave_data_thread();
  result.blades = readings.describe(plan);
  result.links = describe_links(plan);
  co_return result;
}

AdapterStatus address(Request& request) {
  const Blade& blade = request.blade();
  return describe_adapter(request.lab.plan(), blade, request.adapter_of(blade));
}

HostList list_hosts(Request& request) { return {request.hosts.list()}; }

Entrance enter(Request& request) {
  Blade& blade = request.blade();
  if (const auto host = request.hosts.other_host_of(blade.plan()))
    return {.agent = request.hosts.agent_for(blade.plan()).native(), .host = *host};
  if (request.lab.is_managed()) request.lab.management().power_of(blade).require_feed();
  const Blade::Entrance entrance = blade.enter();
  if (entrance.kind == Blade::Entrance::Kind::kAgent) return {.agent = entrance.path.native()};
  return {.root = entrance.path.native()};
}

CaptureSource locate_capture(Request& request) {
  const Blade& blade = request.blade();
  const auto host = request.hosts.other_host_of(blade.plan());
  const rdma::Nic* wanted = blade.adapters()[request.adapter_of(blade)];
  if (host) return {.host = *host};
  std::size_t index = 0;
  while (&request.lab.fabric().adapters()[index] != wanted) ++index;
  return {.socket = request.lab.directory().capture_socket().native(), .adapter = index};
}

Ending down(Request& request) {
  request.after_reply = [&hosts = request.hosts] { hosts.end_lab(); };
  return request.lab.plan().placement.is_split() ? Ending{request.hosts.list()} : Ending{};
}

}  // namespace

void add_lab_handlers(Handlers& all) {
  all.add("status", status);
  all.add("addr", address);
  all.add("hosts", list_hosts);
  all.add("enter", enter);
  all.add("capture", locate_capture);
  all.add("down", down);
}

}  // namespace cnuas::lab
