#include "predict/facility/telemetry.h"

#include <fmt/core.h>

#include <type_traits>

#include "predict/facility/models.h"

namespace cnuas::predict::facility {
namespace {

// Adds one moment's values to the tracks of a module. If it did not answer they are unknown, never stale.
struct Recorder {
  std::map<std::string_view, Track>& tracks;
  double seconds;
  bool known = true;

  template <typename Value>
  void operator()(std::string_view name, Value value) const {
    Track& track = tracks[name];
    track.type = name == "visibility"          ? Track::Type::kVisibility
                 : std::is_same_v<Value, bool> ? Track::Type::kFlag
                                               : Track::Type::kNumber;
    track.add(seconds, known ? std::optional<double>(value) : std::nullopt);
  }
};

Node tracked(std::string name, const std::map<std::string_view, Track>& tracks) {
  Node node{std::move(name)};
  for (const auto& [attribute, track] : tracks) node.attributes.push_back({attribute, &track});
  return node;
}

}  // namespace

void ShelfHistory::add(double seconds, const ShelfReading& reading) {
  last_second_ = seconds;
  bool any_psu = false, any_bbu = false, on_mains = false, on_battery = false;
  double input_watts = 0, output_watts = 0;
  for (std::size_t slot = 0; slot < kShelfSlots; ++slot) {
    const PsuReading psu = reading.psus[slot].value_or(PsuReading{});
    const Recorder for_psu{psus_[slot], seconds, reading.psus[slot].has_value()};
    Recorder{psus_[slot], seconds}("cnuas:present", for_psu.known);
    for_psu("cnuas:mainsOk", psu.mains_ok);
    for_psu("cnuas:alarm", psu.alarm);
    for_psu("cnuas:inputVoltageV", psu.input_volts);
    for_psu("cnuas:inputPowerW", psu.input_watts);
    for_psu("cnuas:outputVoltageV", psu.output_volts);
    for_psu("cnuas:outputCurrentA", psu.output_amps);
    for_psu("cnuas:outputPowerW", psu.output_watts);
    for_psu("cnuas:inletTemperatureC", psu.inlet_celsius);
    for_psu("cnuas:fanRpm", psu.fan_rpm);

    const BbuReading bbu = reading.bbus[slot].value_or(BbuReading{});
    const Recorder for_bbu{bbus_[slot], seconds, reading.bbus[slot].has_value()};
    Recorder{bbus_[slot], seconds}("cnuas:present", for_bbu.known);
    for_bbu("cnuas:charging", bbu.charging);
    for_bbu("cnuas:discharging", bbu.discharging);
    for_bbu("cnuas:chargePercent", bbu.charge_percent);
    for_bbu("cnuas:voltageV", bbu.volts);
    for_bbu("cnuas:currentA", bbu.amps);
    for_bbu("cnuas:temperatureC", bbu.celsius);

    any_psu |= for_psu.known;
    any_bbu |= for_bbu.known;
    on_mains |= psu.mains_ok;
    on_battery |= bbu.discharging;
    input_watts += psu.input_watts;
    output_watts += psu.output_watts;
  }
  const Recorder for_psus{shelf_, seconds, any_psu};
  for_psus("cnuas:mainsOk", on_mains);
  for_psus("cnuas:inputPowerW", input_watts);
  for_psus("cnuas:outputPowerW", output_watts);
  Recorder{shelf_, seconds, any_bbu}("cnuas:onBattery", on_battery);
  const std::size_t lit = on_battery ? 1 : on_mains ? 0 : 2;
  for (std::size_t lamp = 0; lamp < lamps_.size(); ++lamp)
    Recorder{lamps_[lamp], seconds}("visibility", lamp == lit);
}

std::size_t ShelfHistory::samples() const {
  std::size_t count = 0;
  for (const Node& module : node({}).children) {
    for (const Attribute& attribute : module.attributes)
      count += std::get<const Track*>(attribute.value)->samples.size();
  }
  return count;
}

Node ShelfHistory::node(Vector lamp) const {
  Node shelf = tracked("Shelf", shelf_);
  for (std::size_t slot = 0; slot < kShelfSlots; ++slot)
    shelf.children.push_back(tracked(fmt::format("PSU{}", slot), psus_[slot]));
  for (std::size_t slot = 0; slot < kShelfSlots; ++slot)
    shelf.children.push_back(tracked(fmt::format("BBU{}", slot), bbus_[slot]));
  for (std::size_t index = 0; index < lamps_.size(); ++index) {
    const Finish* finish = std::array{&kGreen, &kAmber, &kRed}[index];
    shelf.children.push_back(tracked(fmt::format("{}Lamp", finish->name), lamps_[index]));
    shelf.children.back().solids = {{finish, lamp, {1, 1, 1}, Solid::Form::kBall}};
  }
  return shelf;
}

}  // namespace cnuas::predict::facility
