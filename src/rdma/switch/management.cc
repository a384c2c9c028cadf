#include "rdma/switch/management.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/number_text.h"
#include "base/spelling.h"
#include "base/text_table.h"
#include "rdma/switch/ethernet_bridge.h"
#include "rdma/switch/port_queues.h"

namespace cnuas::rdma {
namespace {

using nlohmann::json;

const json* find(const json& arguments, const char* name) {
  const auto found = arguments.find(name);
  return found == arguments.end() || found->is_null() ? nullptr : &*found;
}

const json& need(const json& arguments, const char* name) {
  const json* value = find(arguments, name);
  if (value == nullptr) throw InputError("'{}' is missing", name);
  return *value;
}

std::string text_of(const json& arguments, const char* name) {
  const json& value = need(arguments, name);
  if (!value.is_string()) throw InputError("'{}' must be a string", name);
  return value;
}

std::size_t integer_of(const json& arguments, const char* name, std::int64_t min, std::int64_t max) {
  const json& value = need(arguments, name);
  if (!value.is_number_integer() || value.get<std::int64_t>() < min || value.get<std::int64_t>() > max) {
    throw InputError("'{}' must be a whole number from {} to {}", name, min, max);
  }
  return value;
}

std::size_t choice_of(const json& arguments, const char* name, const std::vector<std::string_view>& words) {
  const std::string word = text_of(arguments, name);
  const auto found = std::ranges::find(words, word);
  if (found == words.end()) {
    throw InputError("'{}' cannot be {}; {}", name, quote_word(word), suggest_spelling(word, words));
  }
  return found - words.begin();
}

std::size_t port_of(const Switch& device, const json& arguments) {
  return integer_of(arguments, "port", 0, static_cast<std::int64_t>(device.port_count()) - 1);
}

// "all", "none", or numbers with commas between.
std::optional<std::set<std::uint16_t>> parse_vlan_list(std::string_view text) {
  if (text == "all") return {};
  std::set<std::uint16_t> vlans;
  if (text == "none") return vlans;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    start = std::min(text.find_first_not_of(' ', start), end);
    const auto vlan = number_within<std::uint16_t>(text.substr(start, end - start), 1, kHighestVlan);
    if (!vlan) {
      throw InputError("'tagged' cannot be {}; give all, none, or VLANs from 1 to {}, as in 10,20",
                       quote_word(text), kHighestVlan);
    }
    vlans.insert(*vlan);
    start = end + 1;
  }
  return vlans;
}

std::string text_of(const std::optional<std::set<std::uint16_t>>& vlans) {
  if (!vlans) return "all";
  std::string text;
  for (const std::uint16_t vlan : *vlans) text += fmt::format("{}{}", text.empty() ? "" : ",", vlan);
  return text.empty() ? "none" : text;
}

json describe_port(Switch& device, std::size_t index) {
  const Port& port = device.port(index);
  const SwitchCounters& counters = device.counters(index);
  return {{"port", index},
          {"label", device.label(index)},
          {"link", port.link_up()   ? "up"
                   : port.enabled() ? "down"
                                    : "disabled"},
          {"mode", kPortModeNames[static_cast<std::size_t>(device.mode(index))]},
          {"console", index == device.config().console_port},
          {"mirrored", device.mirrored(index)},
          {"blocked", device.ethernet().blocked(index)},
          {"untagged", device.ethernet().vlans(index).untagged},
          {"tagged", text_of(device.ethernet().vlans(index).tagged)},
          {"rx_frames", counters[SwitchCounter::kRxFrames]},
          {"tx_frames", counters[SwitchCounter::kTxFrames]},
          {"drops", counters.drops()}};
}

json describe_counters(Switch& device, std::size_t index) {
  json port{{"port", index}, {"label", device.label(index)}};
  for (std::size_t i = 0; i < kSwitchCounterCount; ++i) {
    const auto counter = static_cast<SwitchCounter>(i);
    port[std::string(name_of(counter))] = device.counters(index)[counter];
  }
  return port;
}

json describe_port_dcb(Switch& device, std::size_t index) {
  json port = describe_dcb(device.queues().settings(index));
  port.update({{"port", index}, {"label", device.label(index)}});
  return port;
}

// Only the priorities that have had traffic.
json describe_queues(Switch& device, std::size_t index) {
  json port = describe_port_dcb(device, index);
  port["queues"] = json::array();
  for (unsigned priority = 0; priority < kPriorities; ++priority) {
    const QueueReport queue = device.queues().report(index, priority);
    if (queue.sent_bytes + queue.queued_bytes == 0 && !queue.paused && !queue.pausing) continue;
    port["queues"].push_back({{"priority", priority},
                              {"queued_bytes", queue.queued_bytes},
                              {"peak_bytes", queue.peak_bytes},
                              {"sent_bytes", queue.sent_bytes},
                              {"marked_frames", queue.marked_frames},
                              {"dropped_frames", queue.dropped_frames},
                              {"paused", queue.paused},
                              {"pausing", queue.pausing}});
  }
  return port;
}

// The port that the arguments name, or else all.
json list_ports(Switch& device, const json& arguments, json (*describe)(Switch&, std::size_t)) {
  json ports = json::array();
  if (find(arguments, "port") != nullptr) {
    ports.push_back(describe(device, port_of(device, arguments)));
  } else {
    for (std::size_t index = 0; index < device.port_count(); ++index)
      ports.push_back(describe(device, index));
  }
  return {{"switch", device.name()}, {"ports", std::move(ports)}};
}

json show_ports(Switch& device, const json& arguments) {
  return list_ports(device, arguments, describe_port);
}

json show_counters(Switch& device, const json& arguments) {
  return list_ports(device, arguments, describe_counters);
}

json show_addresses(Switch& device, const json&) {
  json addresses = json::array();
  for (const EthernetBridge::Address& address : device.ethernet().addresses()) {
    addresses.push_back({{"vlan", address.vlan},
                         {"mac", address.mac.text()},
                         {"port", address.port},
                         {"age_seconds", address.age / std::chrono::seconds(1)}});
  }
  return {{"switch", device.name()}, {"addresses", std::move(addresses)}};
}

json flush_addresses(Switch& device, const json& arguments) {
  device.ethernet().forget_addresses();
  return show_addresses(device, arguments);
}

json set_link(Switch& device, const json& arguments) {
  device.port(port_of(device, arguments)).set_enabled(choice_of(arguments, "state", {"up", "down"}) == 0);
  return show_ports(device, arguments);
}

json set_mode(Switch& device, const json& arguments) {
  device.set_mode(port_of(device, arguments),
                  static_cast<PortMode>(choice_of(arguments, "mode", kPortModeNames)));
  return show_ports(device, arguments);
}

json set_mirror(Switch& device, const json& arguments) {
  device.set_mirrored(port_of(device, arguments), choice_of(arguments, "state", {"on", "off"}) == 0);
  return show_ports(device, arguments);
}

json set_vlans(Switch& device, const json& arguments) {
  const std::size_t port = port_of(device, arguments);
  PortVlans vlans = device.ethernet().vlans(port);
  if (find(arguments, "untagged") != nullptr) {
    vlans.untagged = static_cast<std::uint16_t>(integer_of(arguments, "untagged", 1, kHighestVlan));
  }
  if (find(arguments, "tagged") != nullptr) vlans.tagged = parse_vlan_list(text_of(arguments, "tagged"));
  device.ethernet().set_vlans(port, std::move(vlans));
  return show_ports(device, arguments);
}

json show_queues(Switch& device, const json& arguments) {
  return list_ports(device, arguments, describe_queues);
}

std::string cell(const json& value) { return value.is_string() ? value.get<std::string>() : value.dump(); }

// Every port's new settings are checked before any is changed.
json set_dcb(Switch& device, const json& arguments) {
  std::map<std::size_t, Dcb> changed;
  for (std::size_t index = 0; index < device.port_count(); ++index) {
    if (find(arguments, "port") != nullptr && index != port_of(device, arguments)) continue;
    Dcb dcb = device.queues().settings(index);
    for (const Setting<Dcb>& setting : dcb_settings()) {
      const json* value = find(arguments, std::string(setting.name).c_str());
      if (value == nullptr) continue;
      if (value->is_structured()) throw InputError("'{}' must be a string or a number", setting.name);
      setting.apply(dcb, cell(*value));
    }
    check_dcb(dcb);
    if (dcb != device.queues().settings(index)) changed[index] = dcb;
  }
  for (const auto& [index, dcb] : changed) device.queues().configure(index, dcb);
  return list_ports(device, arguments, describe_port_dcb);
}

std::vector<SwitchParameter> dcb_parameters(const SwitchParameter& port) {
  std::vector<SwitchParameter> parameters{port};
  for (const Setting<Dcb>& setting : dcb_settings())
    parameters.push_back({setting.name, setting.help, setting.kind, false});
  return parameters;
}

TableRow cells(const json& object, std::initializer_list<const char*> names) {
  TableRow row;
  for (const char* name : names) row.push_back(cell(object.at(name)));
  return row;
}

std::string render_ports(const json& result) {
  std::vector<TableRow> rows{{"PORT", "TO", "LINK", "MODE", "VLAN", "TAGGED", "RX", "TX", "DROPS", "NOTES"}};
  for (const json& port : result.at("ports")) {
    rows.push_back(cells(
        port, {"port", "label", "link", "mode", "untagged", "tagged", "rx_frames", "tx_frames", "drops"}));
    std::string notes;
    for (const char* flag : {"console", "mirrored", "blocked"}) {
      if (port.at(flag).get<bool>()) notes += fmt::format("{}{}", notes.empty() ? "" : ", ", flag);
    }
    rows.back().push_back(notes);
  }
  return format_table(rows);
}

std::string render_counters(const json& result) {
  std::vector<TableRow> rows{{"PORT", "COUNTER", "VALUE", "MEANING"}};
  for (const json& port : result.at("ports")) {
    for (std::size_t i = 0; i < kSwitchCounterCount; ++i) {
      const auto counter = static_cast<SwitchCounter>(i);
      const std::string name(name_of(counter));
      if (port.at(name).get<std::uint64_t>() == 0) continue;
      rows.push_back({cell(port.at("port")), name, cell(port.at(name)), std::string(meaning_of(counter))});
    }
  }
  return rows.size() == 1 ? "Every counter is zero.\n" : format_table(rows);
}

std::string render_dcb(const json& result) {
  std::vector<TableRow> rows{{"PORT", "TO", "RATE", "QUEUE KiB", "PFC", "PAUSE KiB", "ETS", "ECN", "MIN KiB",
                              "MAX KiB", "CHANCE", "DCQCN"}};
  for (const json& port : result.at("ports")) {
    rows.push_back(cells(port, {"port", "label", "rate", "queue_kib", "pfc", "pause_kib", "ets", "ecn",
                                "ecn_min_kib", "ecn_max_kib", "ecn_probability", "dcqcn"}));
  }
  return format_table(rows);
}

std::string render_queues(const json& result) {
  std::vector<TableRow> rows{
      {"PORT", "PRIORITY", "QUEUED", "PEAK", "SENT", "MARKED", "DROPPED", "PAUSED", "PAUSING"}};
  for (const json& port : result.at("ports")) {
    for (json queue : port.at("queues")) {
      queue["port"] = port.at("port");
      rows.push_back(cells(queue, {"port", "priority", "queued_bytes", "peak_bytes", "sent_bytes",
                                   "marked_frames", "dropped_frames", "paused", "pausing"}));
    }
  }
  return rows.size() == 1 ? "No queue has been used; only a port with a rate or PFC has them.\n"
                          : format_table(rows);
}

std::string render_addresses(const json& result) {
  std::vector<TableRow> rows{{"VLAN", "MAC", "PORT", "AGE (s)"}};
  for (const json& address : result.at("addresses")) {
    rows.push_back(cells(address, {"vlan", "mac", "port", "age_seconds"}));
  }
  return rows.size() == 1 ? "No addresses have been learnt.\n" : format_table(rows);
}

}  // namespace

json describe_dcb(const Dcb& dcb) {
  return {{"rate", rate_text(dcb.rate)},         {"bits_per_second", dcb.rate.bits_per_second()},
          {"queue_kib", dcb.queue.in_kib()},     {"pfc", priorities_text(dcb.pfc)},
          {"pause_kib", dcb.pause.in_kib()},     {"ets", shares_text(dcb.ets)},
          {"ecn", priorities_text(dcb.ecn)},     {"ecn_min_kib", dcb.ecn_min.in_kib()},
          {"ecn_max_kib", dcb.ecn_max.in_kib()}, {"ecn_probability", dcb.ecn_probability},
          {"dcqcn", dcb.dcqcn ? "on" : "off"}};
}

const std::vector<SwitchCommand>& switch_commands() {
  using Kind = SwitchParameter::Kind;
  constexpr SwitchParameter kPort{"port", "the port, counting from 0", Kind::kInteger};
  constexpr SwitchParameter kOnePort{"port", "only this port", Kind::kInteger, false};
  static const std::vector<SwitchCommand> commands{
      {"ports", "Show each port's link, settings and traffic.", {kOnePort}, false, show_ports, render_ports},
      {"counters",
       "Show the counters, with the reason for every drop.",
       {kOnePort},
       false,
       show_counters,
       render_counters},
      {"fdb", "Show the MAC addresses that have been learnt.", {}, false, show_addresses, render_addresses},
      {"flush",
       "Forget the MAC addresses that have been learnt.",
       {},
       true,
       flush_addresses,
       render_addresses},
      {"link",
       "Take a port's link up or down.",
       {kPort, {"state", "up or down"}},
       true,
       set_link,
       render_ports},
      {"mode",
       "Choose what a port carries.",
       {kPort, {"mode", "auto, ethernet or infiniband"}},
       true,
       set_mode,
       render_ports},
      {"mirror",
       "Copy a port's traffic to the console port.",
       {kPort, {"state", "on or off"}},
       true,
       set_mirror,
       render_ports},
      {"vlan",
       "Set a port's VLANs.",
       {kPort,
        {"untagged", "the VLAN of frames without a tag", Kind::kInteger, false},
        {"tagged", "the others that it carries: all, none, or a list such as 10,20", Kind::kText, false}},
       true,
       set_vlans,
       render_ports},
      {"dcb", "Show or set ports' rates, PFC, ETS, ECN and DCQCN.", dcb_parameters(kOnePort), true, set_dcb,
       render_dcb},
      {"queues",
       "Show the bytes in each port's queues, by priority.",
       {kOnePort},
       false,
       show_queues,
       render_queues}};
  return commands;
}

json run_switch_request(Switch& device, const json& request) {
  if (!request.is_object()) throw InputError(R"(a request is a JSON object, such as {{"command": "ports"}})");
  std::vector<std::string_view> names;
  for (const SwitchCommand& command : switch_commands()) names.push_back(command.name);
  const SwitchCommand& command = switch_commands()[choice_of(request, "command", names)];

  names.assign({"command"});
  for (const SwitchParameter& parameter : command.parameters) names.push_back(parameter.name);
  for (const auto& member : request.items()) {
    if (std::ranges::find(names, member.key()) != names.end()) continue;
    throw InputError("'{}' takes no {}; {}", command.name, quote_word(member.key()),
                     suggest_spelling(member.key(), names));
  }
  return command.run(device, request);
}

std::string answer_switch_line(Switch& device, std::string_view line) {
  json reply;
  try {
    reply = {{"ok", true}, {"result", run_switch_request(device, json::parse(line))}};
  } catch (const std::exception& error) {
    reply = {{"ok", false}, {"error", error.what()}};
  }
  return reply.dump(-1, ' ', false, json::error_handler_t::replace);
}

}  // namespace cnuas::rdma
