// The operations on the lab as a whole, and on its switches.
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"
#include "lab/control/log.h"
#include "lab/power/management.h"
#include "lab/running/lab.h"
#include "lab/service/descriptions.h"
#include "lab/service/service.h"
#include "rdma/switch/management.h"

namespace cnuas::lab {
namespace {

using nlohmann::json;
using Kind = Parameter::Kind;
using Use = Parameter::Use;

json describe_switches(Lab& lab) {
  json all = json::array();
  for (const rdma::Switch& device : lab.fabric().switches()) {
    std::uint64_t links_up = 0;
    std::uint64_t frames = 0;
    std::uint64_t drops = 0;
    for (std::size_t port = 0; port < device.port_count(); ++port) {
      links_up += device.port(port).link_up() ? 1 : 0;
      frames += device.counters(port)[rdma::SwitchCounter::kRxFrames];
      drops += device.counters(port).drops();
    }
    all.push_back({{"switch", device.name()},
                   {"ports", device.port_count()},
                   {"links_up", links_up},
                   {"rx_frames", frames},
                   {"drops", drops}});
  }
  return all;
}

std::string render_switches(const json& result) {
  return render_rows(result["switches"], {"switch", "ports", "links_up", "rx_frames", "drops"});
}

json status(Lab& lab, const json&) {
  json blades = json::array();
  for (const Blade& blade : lab.blades()) {
    json adapters = json::array();
    for (std::size_t index = 0; index < blade.adapters().size(); ++index) {
      adapters.push_back(describe_adapter(lab, blade, index));
    }
    const json address = adapters[0]["address"];
    blades.push_back({{"name", blade.name()},
                      {"rack", blade.plan().rack.empty() ? json() : json(blade.plan().rack)},
                      {"address", address},
                      {"adapters", std::move(adapters)},
                      {"processes", blade.processes()}});
  }
  return {{"directory", lab.directory().path().native()},
          {"pid", getpid()},
          {"network", name_of(lab.plan().network)},
          {"subnet", rdma::Gid::from_ipv4(lab.fabric().subnet()).text() + "/16"},
          {"blades", std::move(blades)},
          {"switches", describe_switches(lab)},
          {"links", describe_links(lab.plan())}};
}

std::string render_hosts(const json& result) {
  return result["hosts"].empty() ? "The lab is on this host alone.\n"
                                 : render_rows(result["hosts"], {"host", "name", "state", "switches"});
}

std::string render_status(const json& result) {
  json rows = json::array();
  for (const json& blade : result["blades"]) {
    for (json row : blade["adapters"]) {
      row.update({{"blade", blade["name"]}, {"processes", blade["processes"]}});
      rows.push_back(std::move(row));
    }
  }
  return fmt::format(
      "Lab in {} (daemon {}), {} network {}\n\n{}\n{}{}", cell_text(result["directory"]),
      cell_text(result["pid"]), cell_text(result["network"]), cell_text(result["subnet"]),
      render_rows(rows, {"blade", "device", "address", "link_layer", "state", "switch", "port", "processes"}),
      render_switches(result), result.contains("hosts") ? "\n" + render_hosts(result) : "");
}

std::size_t chosen_adapter(const Blade& blade, const json& arguments) {
  return index_of_adapter(blade.plan(), arguments.value("device", name_of_adapter(0)));
}

json address(Lab& lab, const json& arguments) {
  const Blade& blade = lab.blades().named(arguments["blade"].get<std::string>());
  return describe_adapter(lab, blade, chosen_adapter(blade, arguments));
}

json enter(Lab& lab, const json& arguments) {
  Blade& blade = lab.blades().named(arguments["blade"].get<std::string>());
  if (lab.is_managed()) lab.management().power_of(blade).require_feed();
  const Blade::Entrance entrance = blade.enter();
  return {{entrance.kind == Blade::Entrance::Kind::kAgent ? "agent" : "root", entrance.path.native()}};
}

json locate_capture(Lab& lab, const json& arguments) {
  const Blade& blade = lab.blades().named(arguments["blade"].get<std::string>());
  const rdma::Nic* wanted = blade.adapters()[chosen_adapter(blade, arguments)];
  std::size_t index = 0;
  while (&lab.fabric().adapters()[index] != wanted) ++index;
  return {{"socket", lab.directory().capture_socket().native()}, {"adapter", index}};
}

json down(Lab& lab, const json&) {
  log_line("asked to stop");
  lab.loop().stop();
  return json::object();
}

const Parameter kSwitch{"switch", "A switch's name; a rack's switch has the rack's"};

Operation from_switch_command(const rdma::SwitchCommand& command) {
  Operation operation{.name = fmt::format("switch {}", command.name),
                      .summary = std::string(command.summary),
                      .parameters = {kSwitch},
                      .changes_state = command.changes_state,
                      .run =
                          [run = command.run](Lab& lab, const json& arguments) {
                            return run(lab.fabric().switch_named(arguments["switch"].get<std::string>()),
                                       arguments);
                          },
                      .render = command.render};
  for (const rdma::SwitchParameter& parameter : command.parameters) {
    operation.parameters.push_back({std::string(parameter.name), std::string(parameter.help),
                                    parameter_kind_of(parameter.kind),
                                    parameter.required ? Use::kRequired : Use::kNamed});
  }
  return operation;
}

}  // namespace

void add_lab_operations(std::vector<Operation>& all) {
  const Parameter blade{"blade", "A blade's name, such as a0"};
  const Parameter device{"device", "One of its adapters, if not rxe0", Kind::kText, Use::kNamed};
  all.push_back({"status", "Show the lab's blades and switches", {}, false, status, render_status});
  all.push_back(
      {"addr", "Print a blade's IP address", {blade, device}, false, address, [](const json& result) {
         return cell_text(result["address"]) + "\n";
       }});
  // A split lab's keeper fills the list in.
  all.push_back({"hosts",
                 "List the hosts of a split lab, and which are lost",
                 {},
                 false,
                 [](Lab&, const json&) {
                   return json{{"hosts", json::array()}};
                 },
                 render_hosts});
  all.push_back({"enter", "Make a blade ready for programs", {blade}, true, enter});
  all.push_back(
      {"capture", "Say where an adapter's frames can be had", {blade, device}, false, locate_capture});
  all.push_back({"down", "End the lab", {}, true, down});
}

void add_switch_operations(std::vector<Operation>& all) {
  all.push_back({"switch",
                 "List the switches, or look into or change one",
                 {},
                 false,
                 [](Lab& lab, const json&) {
                   return json{{"switches", describe_switches(lab)}};
                 },
                 render_switches});
  for (const rdma::SwitchCommand& command : rdma::switch_commands())
    all.push_back(from_switch_command(command));
  all.push_back({"switch sockets",
                 "Open the switch's sockets for outside clients, and print their directory",
                 {kSwitch},
                 true,
                 [](Lab& lab, const json& arguments) {
                   return json{{"directory",
                                lab.switch_access().open(arguments["switch"].get<std::string>()).native()}};
                 },
                 [](const json& result) { return cell_text(result["directory"]) + "\n"; }});
}

}  // namespace cnuas::lab
