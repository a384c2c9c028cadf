// The operations on CnuasLink, the accelerators' own fabric.
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "gpu/link/management.h"
#include "lab/running/lab.h"
#include "lab/service/service.h"

namespace cnuas::lab {
namespace {

namespace link = gpu::link;
using nlohmann::json;

std::size_t chosen_switch(Lab& lab, const json& arguments) {
  return lab.peer_fabric().index_of(arguments["rack"].get<std::string>());
}

json ask(Lab& lab, std::size_t index, const json& request) {
  return link::run_request(lab.peer_fabric().switches()[index], request);
}

// The switch's own report, with what each port is cabled to.
json describe_ports(Lab& lab, std::size_t index) {
  json result = ask(lab, index, {{"cmd", "port_status"}});
  result["rack"] = lab.plan().peer_switches[index].rack;
  for (json& port : result["ports"]) {
    port["blade"] = port["gpu"] = port["path"] = nullptr;
    port["label"] = port["role"] == "gpu" ? json("-") : port["role"];
  }
  for (const BladePlan& blade : lab.plan().blades) {
    for (std::size_t gpu = 0; gpu < blade.peer_ports.size(); ++gpu) {
      if (blade.peer_ports[gpu].device != index) continue;
      json& port = result["ports"][blade.peer_ports[gpu].port];
      port["blade"] = blade.name;
      port["gpu"] = gpu;
      port["path"] = kPeerPathNames[static_cast<std::size_t>(blade.settings.accelerators.path)];
      port["label"] = fmt::format("{} gpu{}", blade.name, gpu);
    }
  }
  return result;
}

json list_switches(Lab& lab, const json&) {
  json switches = json::array(), cables = json::array();
  for (std::size_t index = 0; index < lab.plan().peer_switches.size(); ++index) {
    const json status = describe_ports(lab, index);
    const auto total = [&](const char* counter) {
      std::uint64_t sum = 0;
      for (const json& port : status["ports"]) sum += port[counter].get<std::uint64_t>();
      return sum;
    };
    std::size_t links_up = 0;
    for (const json& port : status["ports"]) {
      if (port["blade"].is_null()) continue;
      links_up += port["enabled"].get<bool>() ? 1 : 0;
      json cable{{"rack", status["rack"]}};
      for (const char* member : {"port", "blade", "gpu", "path", "enabled"}) cable[member] = port[member];
      cables.push_back(std::move(cable));
    }
    switches.push_back({{"rack", status["rack"]},
                        {"ports", status["ports"].size()},
                        {"links_up", links_up},
                        {"switched_bytes", total("rx_bytes")},
                        {"offloaded_bytes", total("offloaded_bytes")},
                        {"fast_bytes", total("fast_rx_bytes")},
                        {"drops", total("drops")}});
  }
  return {{"switches", std::move(switches)}, {"cables", std::move(cables)}};
}

std::string render_link_switches(const json& result) {
  return render_rows(result["switches"], {"rack", "ports", "links_up", "switched_bytes", "offloaded_bytes",
                                          "fast_bytes", "drops"});
}

json ports(Lab& lab, const json& arguments) { return describe_ports(lab, chosen_switch(lab, arguments)); }

json sockets(Lab& lab, const json& arguments) {
  return {{"directory", lab.peer_fabric().open_sockets(chosen_switch(lab, arguments)).native()}};
}

// Passes the request on, with the port if the operation has one.
auto passing_on(const json& request) {
  return [request](Lab& lab, const json& arguments) {
    json whole = request;
    whole["port"] = arguments.value("port", json());
    return ask(lab, chosen_switch(lab, arguments), whole);
  };
}

}  // namespace

void add_link_operations(std::vector<Operation>& all) {
  const Parameter rack{"rack", "A rack's name, such as a"};
  const Parameter port{"port", "The port's number", Parameter::Kind::kInteger};
  const auto link_state = [](bool enabled) {
    return passing_on({{"cmd", "set_link_state"}, {"enabled", enabled}});
  };
  all.insert(
      all.end(),
      {{"link",
        "List the CnuasLink switches, or look into or change one",
        {},
        false,
        list_switches,
        render_link_switches},
       {"link ports", "Show each port's cable, state and traffic", {rack}, false, ports, link::render_ports},
       {"link counters", "Show each counter that is not zero", {rack}, false, ports, link::render_counters},
       {"link fdb",
        "Show the GPU ids that have been learned",
        {rack},
        false,
        passing_on({{"cmd", "fdb"}}),
        link::render_fdb},
       {"link down", "Disable a port", {rack, port}, true, link_state(false), link::render_link_state},
       {"link up", "Enable a port", {rack, port}, true, link_state(true), link::render_link_state},
       {"link telemetry",
        "Print the counters as OpenTelemetry JSON",
        {rack},
        false,
        passing_on({{"cmd", "telemetry"}}),
        [](const json& result) { return json_text(result) + "\n"; }},
       {"link sockets",
        "Open the switch's sockets for outside clients, and print their directory",
        {rack},
        true,
        sockets,
        [](const json& result) { return cell_text(result["directory"]) + "\n"; }}});
}

}  // namespace cnuas::lab
