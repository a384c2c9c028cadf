// What is going on in the whole lab. The web UI asks twice a second, so these stay small.
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"
#include "lab/running/lab.h"
#include "lab/service/service.h"

namespace cnuas::lab {
namespace {

using nlohmann::json;
using rdma::SwitchCounter;

json list_traffic(Lab& lab, const json&) {
  json ports = json::array();
  for (const rdma::Switch& device : lab.fabric().switches()) {
    for (std::size_t index = 0; index < device.port_count(); ++index) {
      const rdma::Port& port = device.port(index);
      const rdma::SwitchCounters& counters = device.counters(index);
      // Member by member, which is twice as fast as a list in braces.
      json& row = ports.emplace_back();
      row["switch"] = device.name();
      row["port"] = index;
      row["link"] = port.link_up() ? "up" : port.enabled() ? "down" : "disabled";
      row["rx_bytes"] = counters[SwitchCounter::kRxBytes];
      row["tx_bytes"] = counters[SwitchCounter::kTxBytes];
      row["drops"] = counters.drops();
    }
  }
  // With the clock, two results give exact rates.
  json result{
      {"seconds", std::chrono::duration<double>(lab.loop().scheduler().now().time_since_epoch()).count()}};
  result["ports"] = std::move(ports);
  return result;
}

json list_processes(Lab& lab, const json&) {
  json processes = json::array();
  for (const Blade& blade : lab.blades()) {
    for (const pid_t pid : blade.processes())
      processes.push_back({{"blade", blade.name()}, {"pid", pid}, {"name", name_of_process(pid)}});
  }
  return lab.leftovers().added_to({{"processes", std::move(processes)}});
}

std::string render_processes(const json& result) {
  json rows = result["processes"];
  for (json& row : rows) row["name"] = printable_name(row["name"]);
  return render_rows(rows, {"blade", "pid", "name"}) + render_leftovers(result);
}

}  // namespace

void add_activity_operations(std::vector<Operation>& all) {
  all.push_back(
      {"ps", "List the processes that have an adapter open", {}, false, list_processes, render_processes});
  all.push_back(
      {"traffic",
       "Show every switch port's link, bytes and drops",
       {},
       false,
       list_traffic,
       [](const json& result) {
         return render_rows(result["ports"], {"switch", "port", "link", "rx_bytes", "tx_bytes", "drops"});
       }});
}

}  // namespace cnuas::lab
