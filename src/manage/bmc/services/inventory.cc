#include "manage/bmc/services/inventory.h"

#include <fmt/core.h>

#include "manage/bmc/cmis.h"

namespace cnuas::manage::bmc {
namespace {

using namespace dbus;

struct Design {
  const char* model;
  const char* part_number;
  const char* chassis_type;
};

const std::map<std::string, Design> kDesigns{{"sled", {"Cnuas sled", "CN-SLED", "Blade"}},
                                             {"tor", {"Cnuas top-of-rack switch", "CN-TOR", "RackMount"}},
                                             {"rack", {"Cnuas ORv3 rack", "CN-RACK", "Rack"}}};

constexpr Gauge kLightGauge{Unit::kWatts, 0, 0.0051};

Interfaces port_interfaces(const std::string& name) {
  Interfaces all = item_interfaces(kPortItem, name, {.manufacturer = ""});
  all[kItem]["Present"] = false;
  all[kSwitchPort] = {{"Peer", std::string()}, {"Enabled", false}, {"LinkUp", false}};
  return all;
}

std::uint32_t count(const Settings& settings, const char* name) {
  return static_cast<std::uint32_t>(std::stoul(settings.at(name)));
}

}  // namespace

Inventory::Port::Port(Bus& bus, const std::string& name)
    : item(bus, kChassisPath + "/" + name, port_interfaces(name)),
      temperature(bus, name + "_temperature", {Unit::kCelsius, 0, 127, {.high = 70}, {.high = 75}},
                  kChassisPath, item.path()),
      supply(bus, name + "_supply", {Unit::kVolts, 0, 5.1, {}, {2.97, 3.63}}, kChassisPath, item.path()),
      transmit_power(bus, name + "_tx_power", kLightGauge, kChassisPath, item.path()),
      receive_power(bus, name + "_rx_power", kLightGauge, kChassisPath, item.path()) {}

Inventory::Inventory(Bus& bus, const Settings& settings) : bus_(bus) {
  bus.manage_objects_under(kInventoryRoot);
  bus.manage_objects_under(kSensorsRoot);
  const std::string& name = settings.at("name");
  const std::string& kind = settings.at("kind");
  const Design& design = kDesigns.at(kind);
  const Asset asset{.model = design.model, .part_number = design.part_number, .serial = name};

  items_.emplace_back(bus, kInventoryRoot + "/system", item_interfaces(kSystemItem, name, asset));
  Interfaces chassis = item_interfaces(kChassisItem, name, asset);
  chassis[kChassisItem]["Type"] = kChassisItem + ".ChassisType." + design.chassis_type;
  items_.emplace_back(bus, kChassisPath, std::move(chassis));
  if (kind == "sled") add_sled_parts(settings);
  if (kind != "rack") add_sensors(settings);
}

void Inventory::add_item(const std::string& name, Interfaces interfaces) {
  items_.emplace_back(bus_, kChassisPath + "/" + name, std::move(interfaces));
}

void Inventory::add_sled_parts(const Settings& settings) {
  Interfaces cpu = item_interfaces(kCpuItem, "cpu0", {.model = "x86-64"});
  cpu[kCpuItem]["CoreCount"] = count(settings, "cpus");
  add_item("cpu0", std::move(cpu));
  Interfaces memory = item_interfaces(kDimmItem, "dimm0", {});
  memory[kDimmItem]["MemorySizeInKB"] = std::uint64_t{count(settings, "memory_mib")} * 1024;
  add_item("dimm0", std::move(memory));
  for (std::uint32_t index = 0; index < count(settings, "accelerators"); ++index) {
    const std::string name = fmt::format("gpu{}", index);
    add_item(name, item_interfaces(kAcceleratorItem, name, {.model = "CnuasGPU"}));
  }
}

void Inventory::add_sensors(const Settings& settings) {
  Interfaces fan = item_interfaces(kFanItem, "fan0", {});
  fan[kAssociationDefinitions] = {{"Associations", Associations{{"cooling", "cooled_by", kChassisPath}}}};
  add_item("fan0", std::move(fan));

  const auto add = [&](const std::string& name, const Gauge& gauge, const std::string& part = "") {
    sensors_.try_emplace(name, bus_, name, gauge, kChassisPath, part);
  };
  add("total_power", {Unit::kWatts, 0, 1.1 * count(settings, "peak_watts")});
  add("inlet_temperature", {Unit::kCelsius, 0, 127, {.high = 40}, {.high = 50}});
  add("outlet_temperature", {Unit::kCelsius, 0, 127, {.high = 70}, {.high = 80}});
  add("fan0", {Unit::kRpm, 0, 25'500}, kChassisPath + "/fan0");
  if (settings.at("kind") == "sled")
    add("cpu0_utilization", {Unit::kPercent, 0, 100}, kChassisPath + "/cpu0");
}

void Inventory::take_reading(std::string_view words) {
  const auto [name, number] = split_word(words);
  if (const auto sensor = sensors_.find(name); sensor != sensors_.end()) {
    sensor->second.set(std::stod(std::string(number)));
  }
}

void Inventory::take_port(std::string_view words) {
  const auto [number, rest] = split_word(words);
  const auto [peer, digits] = split_word(rest);
  const std::string name = fmt::format("port{}", number);
  Port& port = ports_.try_emplace(name, bus_, name).first->second;

  const std::optional<CmisMemory> memory = from_hex(digits);
  const std::optional<Optics> optics = memory ? read_module(*memory) : std::nullopt;
  const Optics known = optics.value_or(Optics{});
  set_asset(port.item, {known.vendor, known.part_number, known.part_number, known.serial});
  port.item.set(kItem, "Present", !digits.empty());
  port.item.set(kOperationalStatus, "Functional", digits.empty() || optics.has_value());
  port.item.set(kSwitchPort, "Peer", std::string(peer == "-" ? "" : peer));
  port.item.set(kSwitchPort, "Enabled", known.transmitting);
  port.item.set(kSwitchPort, "LinkUp", known.transmitting && !known.loss_of_signal);
  port.temperature.set(optics ? known.celsius : kNoValue);
  port.supply.set(optics ? known.volts : kNoValue);
  port.transmit_power.set(optics ? known.transmit_watts : kNoValue);
  port.receive_power.set(optics ? known.receive_watts : kNoValue);
}

}  // namespace cnuas::manage::bmc
