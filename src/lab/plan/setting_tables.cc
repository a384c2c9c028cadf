#include "lab/plan/setting_tables.h"

#include <limits>
#include <map>

#include "base/dimension.h"

namespace cnuas::lab {
namespace {

using Kind = TomlValue::Kind;

// Gives the line to what `read` finds wrong.
template <typename Read>
auto blaming(const TomlValue& value, Read read) {
  try {
    return read();
  } catch (const InputError& error) {
    value.refuse(error.what());
  }
}

std::string whole_number_text(const TomlValue& value) {
  return std::to_string(value.integer(INT64_MIN, INT64_MAX));
}

// As on a command line: [3, 4] is "3,4", and {3 = 70, 4 = 30} is "3:70,4:30".
std::string text_of(const TomlValue& value, Parameter::Kind wanted) {
  constexpr double kAny = std::numeric_limits<double>::max();
  if (wanted == Parameter::Kind::kFlag || value.kind() == Kind::kBoolean)
    return value.boolean() ? "true" : "false";
  if (wanted == Parameter::Kind::kValue) return quantity_text(value);
  if (wanted == Parameter::Kind::kNumber) return fmt::format("{}", value.number(-kAny, kAny));
  if (wanted == Parameter::Kind::kInteger || value.kind() == Kind::kInteger) return whole_number_text(value);
  if (value.kind() != Kind::kList && value.kind() != Kind::kTable) return value.text();
  std::string text;
  for (const TomlValue& item : value.kind() == Kind::kList ? value.list() : value.members())
    text += fmt::format(",{}{}{}", item.key(), item.key().empty() ? "" : ":", whole_number_text(item));
  return text.empty() ? "none" : text.substr(1);
}

// Refuses keys other than the settings and `own_keys`.
template <typename Target, typename Apply>
void read_settings(const TomlValue& table, const std::vector<rdma::Setting<Target>>& settings,
                   std::vector<std::string_view> own_keys, Apply apply) {
  std::vector<std::string> keys(settings.size());
  std::ranges::transform(settings, keys.begin(), &Parameter::key);
  own_keys.insert(own_keys.end(), keys.begin(), keys.end());
  table.allow_keys(own_keys);
  for (const rdma::Setting<Target>& setting : settings) {
    const TomlValue* value = table.find(setting.key());
    if (value == nullptr) continue;
    const std::string text = text_of(*value, setting.kind);
    blaming(*value, [&] { apply(setting, text); });
  }
}

void change_dcb(const TomlValue& table, std::string_view own_key, rdma::Dcb& dcb) {
  read_settings(
      table, rdma::dcb_settings(), {own_key},
      [&](const rdma::Setting<rdma::Dcb>& setting, const std::string& text) { setting.apply(dcb, text); });
  blaming(table, [&] { rdma::check_dcb(dcb); });
}

void read_port_dcb(const TomlValue& table, LabPlan& plan) {
  const TomlValue& at = table.at("at");
  const std::string_view place = at.text();
  const std::size_t colon = place.find(':');
  rdma::SwitchConfig& device =
      plan.switches[blaming(at, [&] { return index_of_switch(plan, place.substr(0, colon)); })];
  if (colon == std::string_view::npos) {
    change_dcb(table, "at", device.dcb);
    for (auto& [port, dcb] : device.port_dcb) change_dcb(table, "at", dcb);
    return;
  }
  std::size_t port = 0;
  try {
    port = rdma::parse_integer(place.substr(colon + 1), 0, static_cast<std::uint32_t>(device.port_count - 1));
  } catch (const InputError& advice) {
    at.refuse(fmt::format("{} names no port of switch {}; after the colon, {}", quote_word(place),
                          device.name, advice.what()));
  }
  change_dcb(table, "at", device.port_dcb.try_emplace(port, device.dcb).first->second);
}

}  // namespace

void read_dcb(const TomlValue& table, LabPlan& plan) {
  rdma::Dcb everywhere;
  change_dcb(table, "port", everywhere);
  for (rdma::SwitchConfig& device : plan.switches) device.dcb = everywhere;
  for (const TomlValue& port : table.list_or_empty("port")) read_port_dcb(port, plan);
}

void read_faults(const std::vector<TomlValue>& tables, LabPlan& plan) {
  std::map<std::pair<std::string, std::size_t>, std::size_t> per_adapter;
  for (const TomlValue& table : tables) {
    FaultPlan fault;
    read_settings(table, rdma::fault_settings(), {"blade", "device"},
                  [&](const rdma::Setting<rdma::FaultSpec>& setting, const std::string& text) {
                    fault.spec.set(setting, text);
                  });
    fault.blade = table.at("blade").text();
    const BladePlan& blade =
        plan.blades[blaming(table.at("blade"), [&] { return index_of_blade(plan, fault.blade); })];
    if (const TomlValue* device = table.find("device")) {
      const std::string& name = device->text();
      fault.adapter = blaming(*device, [&] { return index_of_adapter(blade, name); });
    }
    blaming(table, [&] { fault.spec.check(); });
    if (plan.faults.size() == kMaxFaults ||
        ++per_adapter[{fault.blade, fault.adapter}] > kMaxFaultsPerAdapter)
      table.refuse(fmt::format("an adapter takes {} faults and a lab {}; use fewer", kMaxFaultsPerAdapter,
                               kMaxFaults));
    plan.faults.push_back(std::move(fault));
  }
}

}  // namespace cnuas::lab
