#include "gpu/link/reports.h"

#include <fmt/core.h>

#include "base/json.h"
#include "base/record_table.h"

namespace cnuas::gpu::link {

std::string render_labelled_ports(const LinkPorts& result, const std::vector<std::string>& labels) {
  using enum Counter;
  Table table{"PORT",     "CABLED TO",     "LINK",          "LANES", "RX BYTES",
              "TX BYTES", "FAST RX BYTES", "FAST TX BYTES", "DROPS"};
  for (const LinkPort& port : result.ports) {
    table.add({port.port, labels.at(port.port), port.enabled ? "up" : "down", port.lanes,
               port.counters[kRxBytes], port.counters[kTxBytes], port.counters[kFastRxBytes],
               port.counters[kFastTxBytes], port.drops});
  }
  return table.text();
}

std::string render_ports(const LinkPorts& result) {
  std::vector<std::string> roles;
  roles.reserve(result.ports.size());
  for (const LinkPort& port : result.ports) roles.emplace_back(port.role.word());
  return render_labelled_ports(result, roles);
}

std::string render_counters(const LinkPorts& result) {
  Table table{"PORT", "COUNTER", "VALUE", "MEANING"};
  for (const LinkPort& port : result.ports) {
    for (const auto& [counter, name, meaning] : kCounterTable<Counter>) {
      if (port.counters[counter] != 0) table.add({port.port, name, port.counters[counter], meaning});
    }
  }
  return table.empty() ? "Every counter is zero.\n" : table.text();
}

std::string render_fdb(const LinkFdb& result) {
  Table table{"GPU ID", "PORT"};
  for (const LearntGpu& entry : result.fdb) table.add({entry.gpu_id, entry.port});
  return table.text();
}

std::string render_link_state(const LinkPortState& result) {
  return fmt::format("Port {} is {}.\n", result.port, result.enabled ? "up" : "down");
}

std::string render_telemetry(const LinkTelemetry& result) { return to_json(result) + "\n"; }

std::string grant_line(LinkPorts result) { return to_json(Granted<LinkPorts>{{std::move(result)}}); }
std::string grant_line(LinkFdb result) { return to_json(Granted<LinkFdb>{{std::move(result)}}); }
std::string grant_line(LinkPortState result) { return to_json(Granted<LinkPortState>{{result}}); }
std::string grant_line(LinkTelemetry result) { return to_json(Granted<LinkTelemetry>{{std::move(result)}}); }

std::string refusal_line(std::string_view reason) {
  return to_json(NamedValues{{"status", "error"}, {"reason", std::string(reason)}});
}

}  // namespace cnuas::gpu::link
