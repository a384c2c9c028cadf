#include "gpu/link/management.h"

#include <chrono>

#include "base/error.h"
#include "base/json.h"
#include "base/spelling.h"
#include "gpu/link/switch.h"

namespace cnuas::gpu::link {
namespace {

Counters<Counter> counters_of(Switch& device, std::size_t port) {
  Counters<Counter> counters = device.ports()[port].counters;
  const FastPath::Traffic traffic = device.fast_path().traffic(port);
  counters.add(Counter::kFastRxBytes, traffic.sent_bytes);
  counters.add(Counter::kFastTxBytes, traffic.received_bytes);
  return counters;
}

std::string run_request(Switch& device, const NamedValues& request) {
  const Scalar* command = request.given("cmd");
  if (command == nullptr || command->type != Scalar::Type::kText)
    throw InputError(R"(a request is a JSON object on one line, such as {{"cmd":"port_status"}})");
  const std::string& name = command->text;
  if (name == "port_status") return grant_line(port_status(device));
  if (name == "fdb") return grant_line(learnt_gpus(device));
  if (name == "set_link_state") return grant_line(set_link_state(device, request));
  if (name == "telemetry") return grant_line(telemetry(device));
  throw InputError("there is no command {}; {}", quote_word(name),
                   suggest_spelling(name, {"port_status", "fdb", "set_link_state", "telemetry"}));
}

}  // namespace

LinkPorts port_status(Switch& device) {
  LinkPorts result;
  for (std::size_t number = 0; number < device.ports().size(); ++number) {
    const Switch::Port& port = device.ports()[number];
    const bool is_gpu = number < device.config().gpu_ports;
    const char* other_role = number == device.console_port() ? "console" : "inter-switch";
    result.ports.push_back({.port = number,
                            .role = is_gpu ? "gpu" : other_role,
                            .enabled = port.enabled,
                            .connected = port.lanes != 0,
                            .lanes = port.lanes,
                            .counters = {counters_of(device, number)},
                            .drops = port.counters.drops()});
  }
  return result;
}

LinkFdb learnt_gpus(const Switch& device) {
  LinkFdb result;
  for (const auto& [id, lane] : device.fdb()) result.fdb.push_back({id, lane->port()});
  return result;
}

LinkPortState set_link_state(Switch& device, const NamedValues& request) {
  const Scalar* port = request.given("port");
  const Scalar* enabled = request.given("enabled");
  if (port == nullptr || port->type != Scalar::Type::kInteger ||
      static_cast<std::uint64_t>(port->integer) > device.console_port())
    throw InputError("'port' must be a whole number from 0 to {}", device.console_port());
  if (enabled == nullptr || enabled->type != Scalar::Type::kBoolean)
    throw InputError("'enabled' must be true or false");
  const LinkPortState state{static_cast<std::size_t>(port->integer), enabled->integer != 0};
  device.set_enabled(state.port, state.enabled);
  return state;
}

LinkTelemetry telemetry(Switch& device) {
  const std::string now =
      std::to_string(std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count());
  LinkTelemetry result;
  OtlpResourceMetrics& all = result.resourceMetrics.emplace_back();
  all.resource.attributes.push_back({"service.name", {.stringValue = "cnuasgpu-link-switchd"}});
  all.resource.attributes.push_back({"service.instance.id", {.stringValue = device.config().name}});
  OtlpScopeMetrics& scope = all.scopeMetrics.emplace_back();
  scope.scope.name = "cnuaslink";
  for (const auto& [counter, name, meaning] : kCounterTable<Counter>) {
    OtlpMetric& metric = scope.metrics.emplace_back();
    metric.name = fmt::format("cnuaslink.port.{}", name);
    metric.description = meaning;
    metric.unit = name.ends_with("_bytes") ? "By" : "1";
    for (std::size_t port = 0; port < device.console_port(); ++port) {
      OtlpDataPoint& point = metric.sum.dataPoints.emplace_back();
      point.attributes.push_back({"port", {.intValue = std::to_string(port)}});
      point.timeUnixNano = now;
      point.asInt = std::to_string(counters_of(device, port)[counter]);
    }
  }
  return result;
}

std::string answer_line(Switch& device, std::string_view line) {
  try {
    return run_request(device, read_named_values(line).value_or(NamedValues()));
  } catch (const JsonSyntaxError& error) {
    return refusal_line(
        fmt::format("the line is not JSON, from byte {}; send one object a line", error.byte));
  } catch (const std::exception& error) {
    return refusal_line(error.what());
  }
}

}  // namespace cnuas::gpu::link
