#include "rdma/switch/management.h"

#include <algorithm>

#include "base/error.h"
#include "base/number_text.h"
#include "base/spelling.h"
#include "rdma/fabric/setting.h"
#include "rdma/switch/commands.h"
#include "rdma/switch/ethernet_bridge.h"
#include "rdma/switch/port_queues.h"

namespace cnuas::rdma {
namespace {

const Scalar& need(const NamedValues& arguments, const char* name) {
  const Scalar* value = arguments.given(name);
  if (value == nullptr) throw InputError("'{}' is missing", name);
  return *value;
}

std::string text_of(const NamedValues& arguments, const char* name) {
  const Scalar& value = need(arguments, name);
  if (value.type != Scalar::Type::kText) throw InputError("'{}' must be a string", name);
  return value.text;
}

std::size_t integer_of(const NamedValues& arguments, const char* name, std::int64_t min, std::int64_t max) {
  const Scalar& value = need(arguments, name);
  if (value.type != Scalar::Type::kInteger || value.integer < min || value.integer > max)
    throw InputError("'{}' must be a whole number from {} to {}", name, min, max);
  return value.integer;
}

std::size_t choice_of(const NamedValues& arguments, const char* name,
                      const std::vector<std::string_view>& words) {
  const std::string word = text_of(arguments, name);
  const auto found = std::ranges::find(words, word);
  if (found == words.end()) {
    throw InputError("'{}' cannot be {}; {}", name, quote_word(word), suggest_spelling(word, words));
  }
  return found - words.begin();
}

std::size_t port_of(const Switch& device, const NamedValues& arguments) {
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

PortOverview describe_port(Switch& device, std::size_t index) {
  const SwitchCounters& counters = device.counters(index);
  return {.port = index,
          .label = device.label(index),
          .link = link_state_of(device.port(index)),
          .mode = device.mode(index),
          .console = index == device.config().console_port,
          .mirrored = device.mirrored(index),
          .blocked = device.ethernet().blocked(index),
          .untagged = device.ethernet().vlans(index).untagged,
          .tagged = text_of(device.ethernet().vlans(index).tagged),
          .rx_frames = counters[SwitchCounter::kRxFrames],
          .tx_frames = counters[SwitchCounter::kTxFrames],
          .drops = counters.drops()};
}

PortCounters describe_counters(Switch& device, std::size_t index) {
  return {index, device.label(index), {device.counters(index)}};
}

PortDcb describe_port_dcb(Switch& device, std::size_t index) {
  return {index, device.label(index), {describe_dcb(device.queues().settings(index))}};
}

QueuedPort describe_queues(Switch& device, std::size_t index) {
  QueuedPort port{{describe_port_dcb(device, index)}};
  for (unsigned priority = 0; priority < kPriorities; ++priority) {
    const QueueReport queue = device.queues().report(index, priority);
    if (queue.sent_bytes + queue.queued_bytes != 0 || queue.paused || queue.pausing)
      port.queues.push_back({priority, {queue}});
  }
  return port;
}

// The port that the arguments name, or else all.
template <typename Result, auto kDescribe>
AnyValue list_ports(Switch& device, const NamedValues& arguments) {
  const bool only_one = arguments.given("port") != nullptr;
  const std::size_t first = only_one ? port_of(device, arguments) : 0;
  Result result{device.name()};
  for (std::size_t index = first; index < (only_one ? first + 1 : device.port_count()); ++index)
    result.ports.push_back(kDescribe(device, index));
  return AnyValue::of(std::move(result));
}

constexpr auto show_ports = list_ports<SwitchPorts, describe_port>;

AnyValue show_addresses(Switch& device, const NamedValues&) {
  SwitchAddresses result{device.name()};
  for (const EthernetBridge::Address& address : device.ethernet().addresses()) {
    result.addresses.push_back(
        {address.vlan, address.mac.text(), address.port, address.age / std::chrono::seconds(1)});
  }
  return AnyValue::of(std::move(result));
}

AnyValue flush_addresses(Switch& device, const NamedValues& arguments) {
  device.ethernet().forget_addresses();
  return show_addresses(device, arguments);
}

AnyValue set_link(Switch& device, const NamedValues& arguments) {
  device.port(port_of(device, arguments)).set_enabled(choice_of(arguments, "state", {"up", "down"}) == 0);
  return show_ports(device, arguments);
}

AnyValue set_mode(Switch& device, const NamedValues& arguments) {
  device.set_mode(port_of(device, arguments),
                  static_cast<PortMode>(choice_of(arguments, "mode", kPortModeNames)));
  return show_ports(device, arguments);
}

AnyValue set_mirror(Switch& device, const NamedValues& arguments) {
  device.set_mirrored(port_of(device, arguments), choice_of(arguments, "state", {"on", "off"}) == 0);
  return show_ports(device, arguments);
}

AnyValue set_vlans(Switch& device, const NamedValues& arguments) {
  const std::size_t port = port_of(device, arguments);
  PortVlans vlans = device.ethernet().vlans(port);
  if (arguments.given("untagged") != nullptr) {
    vlans.untagged = static_cast<std::uint16_t>(integer_of(arguments, "untagged", 1, kHighestVlan));
  }
  if (arguments.given("tagged") != nullptr) vlans.tagged = parse_vlan_list(text_of(arguments, "tagged"));
  device.ethernet().set_vlans(port, std::move(vlans));
  return show_ports(device, arguments);
}

// Every port's new settings are checked before any is changed.
AnyValue set_dcb(Switch& device, const NamedValues& arguments) {
  std::map<std::size_t, Dcb> changed;
  for (std::size_t index = 0; index < device.port_count(); ++index) {
    if (arguments.given("port") != nullptr && index != port_of(device, arguments)) continue;
    Dcb dcb = device.queues().settings(index);
    for (const Setting<Dcb>& setting : dcb_settings()) {
      const Scalar* value = arguments.given(setting.key());
      if (value == nullptr) continue;
      if (value->is_structured()) throw InputError("'{}' must be a string or a number", setting.key());
      setting.apply(dcb, value->as_typed());
    }
    check_dcb(dcb);
    if (dcb != device.queues().settings(index)) changed[index] = dcb;
  }
  for (const auto& [index, dcb] : changed) device.queues().configure(index, dcb);
  return list_ports<SwitchDcb, describe_port_dcb>(device, arguments);
}

const SwitchCommand& command_in(const NamedValues& request) {
  std::vector<std::string_view> names;
  for (const SwitchCommand& command : switch_commands()) names.push_back(command.name);
  const SwitchCommand& command = switch_commands()[choice_of(request, "command", names)];

  std::vector<std::string> keys{"command"};
  for (const Parameter& parameter : command.parameters) keys.push_back(parameter.key());
  for (const auto& [key, value] : request) {
    if (std::ranges::find(keys, key) != keys.end()) continue;
    throw InputError("'{}' takes no {}; {}", command.name, quote_word(key),
                     suggest_spelling(key, {keys.begin(), keys.end()}));
  }
  return command;
}

}  // namespace

AnyValue run_switch_command(Switch& device, std::string_view name, const NamedValues& arguments) {
  static const std::map<std::string_view, AnyValue (*)(Switch&, const NamedValues&)> kHandlers{
      {"ports", show_ports},   {"counters", list_ports<SwitchPortCounters, describe_counters>},
      {"fdb", show_addresses}, {"flush", flush_addresses},
      {"link", set_link},      {"mode", set_mode},
      {"mirror", set_mirror},  {"vlan", set_vlans},
      {"dcb", set_dcb},        {"queues", list_ports<SwitchQueues, describe_queues>}};
  return kHandlers.at(name)(device, arguments);
}

std::string answer_switch_line(Switch& device, std::string_view line) {
  try {
    const std::optional<NamedValues> request = read_named_values(line);
    if (!request) throw InputError(R"(a request is a JSON object, such as {{"command": "ports"}})");
    const SwitchCommand& command = command_in(*request);
    std::string reply = R"({"ok":true,"result":)";
    command.result.append_json(reply, run_switch_command(device, command.name, *request));
    return reply + '}';
  } catch (const std::exception& error) {
    return to_json(NamedValues{{"ok", false}, {"error", error.what()}});
  }
}

}  // namespace cnuas::rdma
