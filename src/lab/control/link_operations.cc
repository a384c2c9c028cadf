#include "lab/control/link_operations.h"

#include "base/record_table.h"
#include "lab/control/merge.h"
#include "lab/control/operation.h"
#include "lab/control/switch_operations.h"

namespace cnuas::lab {
namespace {

namespace link = gpu::link;

std::string render_peer_switches(const PeerSwitchList& result) {
  Table table{"RACK", "PORTS", "LINKS UP", "SWITCHED BYTES", "OFFLOADED BYTES", "FAST BYTES", "DROPS"};
  for (const PeerSwitchSummary& each : result.switches) {
    table.add({each.rack, each.ports, each.links_up, each.switched_bytes, each.offloaded_bytes,
               each.fast_bytes, each.drops});
  }
  return table.text();
}

void merge_peer_switches(Merge<PeerSwitchList> merge) {
  merge.by_switch(&PeerSwitchList::switches, &PeerSwitchSummary::rack);
  merge.by_blade(&PeerSwitchList::cables, &PeerCable::blade);
}

link::LinkPorts as_reported(const CabledPorts& result) {
  link::LinkPorts reported;
  for (const CabledPort& port : result.ports) reported.ports.push_back(port.reported);
  return reported;
}

std::string render_cabled_ports(const CabledPorts& result) {
  std::vector<std::string> labels;
  labels.reserve(result.ports.size());
  for (const CabledPort& port : result.ports) labels.push_back(port.label);
  return link::render_labelled_ports(as_reported(result), labels);
}

std::string render_link_counters(const CabledPorts& result) {
  return link::render_counters(as_reported(result));
}

Operation on_peer_switch(const char* name, const char* summary, ResultType result,
                         bool changes_state = false) {
  return {.name = name,
          .summary = summary,
          .parameters = {rack_parameter()},
          .changes_state = changes_state,
          .result = std::move(result),
          .scope = Scope::kRack};
}

Operation on_peer_port(const char* name, const char* summary) {
  Operation operation = on_peer_switch(name, summary, rendered_by(link::render_link_state), true);
  operation.parameters.push_back({"PORT", "The port's number", Parameter::Kind::kInteger, true});
  return operation;
}

}  // namespace

void add_link_operations(std::vector<Operation>& all) {
  all.push_back({.name = "link",
                 .summary = "List the CnuasLink switches, or inspect or change one",
                 .result = rendered_by(render_peer_switches),
                 .scope = Scope::kEveryHost,
                 .merge = merged_by(merge_peer_switches)});
  all.push_back(on_peer_switch("link ports", "Show each port's cable, state and traffic",
                               rendered_by(render_cabled_ports)));
  all.push_back(on_peer_switch("link counters", "Show each counter that is not zero",
                               rendered_by(render_link_counters)));
  all.push_back(
      on_peer_switch("link fdb", "Show the GPU ids that have been learned", rendered_by(link::render_fdb)));
  all.push_back(on_peer_port("link down", "Disable a port"));
  all.push_back(on_peer_port("link up", "Enable a port"));
  all.push_back(on_peer_switch("link telemetry", "Print the counters as OpenTelemetry JSON",
                               rendered_by(link::render_telemetry)));
  all.push_back(on_peer_switch("link sockets",
                               "Open the switch's sockets for outside clients, and print their directory",
                               rendered_by(render_directory), true));
}

}  // namespace cnuas::lab
