#include "gpu/link/management.h"

#include <chrono>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/spelling.h"
#include "base/text_table.h"
#include "gpu/link/switch.h"

namespace cnuas::gpu::link {
namespace {

using nlohmann::json;

struct Measure {
  std::string_view name, meaning;
};

// In the order of Counter, and then the fast path's.
constexpr std::array<Measure, kCounters + 2> kMeasures{{
    {"rx_frames", "frames received"},
    {"rx_bytes", "bytes received"},
    {"tx_frames", "frames sent"},
    {"tx_bytes", "bytes sent"},
    {"broadcasts", "broadcast frames received"},
    {"keepalives", "keep-alive probes received"},
    {"offloaded_bytes", "data that the switch reduced or gathered"},
    {"pauses", "times that a slow receiver held up a sender here"},
    {"link_downed", "times that the port was disabled"},
    {"drop_bad_length", "under 12 bytes, over 65,536, or not as long as the header says"},
    {"drop_bad_magic", "does not start with HL"},
    {"drop_bad_version", "not version 1"},
    {"drop_bad_type", "not one of the seven types"},
    {"drop_bad_source", "from a reserved id"},
    {"drop_no_route", "to an id that has not been learned"},
    {"drop_bad_collective", "malformed, at odds with the other members, or left by one that went away"},
    {"drop_link_down", "to or from a disabled port"},
    {"drop_lane_closed", "its receiver went away first"},
    {"fast_rx_bytes", "bytes that the accelerator sent through shared memory"},
    {"fast_tx_bytes", "bytes that it got through shared memory"},
}};

std::uint64_t measure(Switch& device, std::size_t port, std::size_t index) {
  if (index < kCounters) return device.ports()[port].counters[index];
  const FastPath::Traffic traffic = device.fast_path().traffic(port);
  return index == kCounters ? traffic.sent_bytes : traffic.received_bytes;
}

json port_status(Switch& device) {
  json ports = json::array();
  for (std::size_t number = 0; number < device.ports().size(); ++number) {
    const Switch::Port& port = device.ports()[number];
    const bool is_gpu = number < device.config().gpu_ports;
    json row;
    row["port"] = number;
    row["role"] = is_gpu ? "gpu" : number == device.console_port() ? "console" : "inter-switch";
    row["enabled"] = port.enabled;
    row["connected"] = port.lanes != 0;
    row["lanes"] = port.lanes;
    std::uint64_t drops = 0;
    for (std::size_t index = 0; index < kMeasures.size(); ++index) {
      const std::uint64_t value = measure(device, number, index);
      row[std::string(kMeasures[index].name)] = value;
      if (kMeasures[index].name.starts_with("drop_")) drops += value;
    }
    row["drops"] = drops;
    ports.push_back(std::move(row));
  }
  return {{"ports", std::move(ports)}};
}

json fdb(const Switch& device) {
  json entries = json::array();
  for (const auto& [id, lane] : device.fdb()) entries.push_back({{"gpu_id", id}, {"port", lane->port()}});
  return {{"fdb", std::move(entries)}};
}

json set_link_state(Switch& device, const json& request) {
  const auto port = request.find("port"), enabled = request.find("enabled");
  if (port == request.end() || !port->is_number_integer() ||
      port->get<std::uint64_t>() > device.console_port())
    throw InputError("'port' must be a whole number from 0 to {}", device.console_port());
  if (enabled == request.end() || !enabled->is_boolean()) throw InputError("'enabled' must be true or false");
  device.set_enabled(*port, *enabled);
  return {{"port", *port}, {"enabled", *enabled}};
}

// OTLP writes 64-bit integers as text.
json telemetry(Switch& device) {
  const auto attribute = [](const char* key, const char* kind, const std::string& value) {
    return json{{"key", key}, {"value", {{kind, value}}}};
  };
  const std::string now =
      std::to_string(std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count());
  constexpr int kCumulative = 2;
  json scope;
  scope["scope"]["name"] = "cnuaslink";
  for (std::size_t index = 0; index < kMeasures.size(); ++index) {
    json& metric = scope["metrics"][index];
    metric["name"] = fmt::format("cnuaslink.port.{}", kMeasures[index].name);
    metric["description"] = kMeasures[index].meaning;
    metric["unit"] = kMeasures[index].name.ends_with("_bytes") ? "By" : "1";
    metric["sum"] = {{"aggregationTemporality", kCumulative}, {"isMonotonic", true}};
    for (std::size_t port = 0; port < device.console_port(); ++port) {
      json& point = metric["sum"]["dataPoints"][port];
      point["attributes"][0] = attribute("port", "intValue", std::to_string(port));
      point["timeUnixNano"] = now;
      point["asInt"] = std::to_string(measure(device, port, index));
    }
  }
  json all;
  json& resource = all["resourceMetrics"][0];
  resource["resource"]["attributes"] = {
      attribute("service.name", "stringValue", "cnuasgpu-link-switchd"),
      attribute("service.instance.id", "stringValue", device.config().name)};
  resource["scopeMetrics"][0] = std::move(scope);
  return all;
}

std::string one_line(const json& value) { return value.dump(-1, ' ', false, json::error_handler_t::replace); }

}  // namespace

json run_request(Switch& device, const json& request) {
  const auto command = request.find("cmd");
  if (command == request.end() || !command->is_string())
    throw InputError(R"(a request is a JSON object on one line, such as {{"cmd":"port_status"}})");
  const auto& name = command->get_ref<const std::string&>();
  if (name == "port_status") return port_status(device);
  if (name == "fdb") return fdb(device);
  if (name == "set_link_state") return set_link_state(device, request);
  if (name == "telemetry") return telemetry(device);
  throw InputError("there is no command {}; {}", quote_word(name),
                   suggest_spelling(name, {"port_status", "fdb", "set_link_state", "telemetry"}));
}

std::string answer_line(Switch& device, std::string_view line) {
  try {
    json reply = run_request(device, json::parse(line));
    reply["status"] = "ok";
    return one_line(reply);
  } catch (const json::parse_error& error) {
    return refusal_line(
        fmt::format("the line is not JSON, from byte {}; send one object a line", error.byte));
  } catch (const std::exception& error) {
    return refusal_line(error.what());
  }
}

std::string refusal_line(std::string_view reason) {
  return one_line({{"status", "error"}, {"reason", reason}});
}

std::string telemetry_text(Switch& device) { return one_line(telemetry(device)); }

std::string render_ports(const json& reply) {
  std::vector<TableRow> rows{{"PORT", "CABLED TO", "LINK", "LANES", "RX BYTES", "TX BYTES", "FAST RX BYTES",
                              "FAST TX BYTES", "DROPS"}};
  for (const json& port : reply.at("ports")) {
    TableRow row{port.at("port").dump(), port.value("label", port.at("role").get<std::string>()),
                 port.at("enabled").get<bool>() ? "up" : "down"};
    for (const char* name : {"lanes", "rx_bytes", "tx_bytes", "fast_rx_bytes", "fast_tx_bytes", "drops"})
      row.push_back(port.at(name).dump());
    rows.push_back(std::move(row));
  }
  return format_table(rows);
}

std::string render_counters(const json& reply) {
  std::vector<TableRow> rows{{"PORT", "COUNTER", "VALUE", "MEANING"}};
  for (const json& port : reply.at("ports")) {
    for (const auto& [name, meaning] : kMeasures) {
      if (const json& value = port.at(std::string(name)); value != 0)
        rows.push_back({port.at("port").dump(), std::string(name), value.dump(), std::string(meaning)});
    }
  }
  return rows.size() > 1 ? format_table(rows) : "Every counter is zero.\n";
}

std::string render_fdb(const json& reply) {
  std::vector<TableRow> rows{{"GPU ID", "PORT"}};
  for (const json& entry : reply.at("fdb"))
    rows.push_back({entry.at("gpu_id").dump(), entry.at("port").dump()});
  return format_table(rows);
}

std::string render_link_state(const json& reply) {
  return fmt::format("Port {} is {}.\n", reply.at("port").dump(),
                     reply.at("enabled").get<bool>() ? "up" : "down");
}

}  // namespace cnuas::gpu::link
