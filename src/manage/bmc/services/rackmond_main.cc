// cnuas-rackmond: the shelf's Modbus master. It sweeps the twelve modules and publishes them on D-Bus.
#include <fmt/core.h>
#include <unistd.h>

#include <deque>

#include "base/error.h"
#include "manage/bmc/dbus/sensor.h"
#include "manage/bmc/services/sweeper.h"
#include "os/program.h"

namespace cnuas::manage::bmc {
namespace {

using namespace std::chrono_literals;
using namespace dbus;
using shelf::kModules;

// However slow a sweep has become, no reading is shown for longer than this.
constexpr Duration kStaleAfter = 5s;

class ModuleOnBus {
 public:
  ModuleOnBus(Bus& bus, const shelf::Slot& slot, const std::string& chassis)
      : is_psu_(slot.role == shelf::Role::kPsu),
        item_(bus, chassis + "/" + slot.name, interfaces(slot, chassis)) {
    for (const shelf::Quantity& quantity : shelf::quantities(slot.role)) {
      sensors_.emplace_back(bus, fmt::format("{}_{}", slot.name, quantity.name), quantity.gauge, chassis,
                            item_.path());
    }
  }

  void show(const std::optional<shelf::Identity>& identity, const std::optional<shelf::Reading>& reading) {
    if (identity) {
      set_asset(item_,
                {.model = identity->model, .part_number = identity->part_number, .serial = identity->serial});
      item_.set(kVersion, "Version", identity->firmware);
    }
    for (std::size_t at = 0; at < sensors_.size(); ++at)
      sensors_[at].set(reading ? reading->values[at] : kNoValue);
    item_.set(kAvailability, "Available", reading.has_value());
    if (reading) item_.set(kItem, "Present", true);

    const shelf::Reading known = reading.value_or(shelf::Reading{});
    item_.set(kOperationalStatus, "Functional", known.alarms.empty());
    item_.set(kShelfModule, "Alarms", Strings(known.alarms.begin(), known.alarms.end()));
    item_.set(kShelfModule, "Activity", std::string(known.activity));
    if (is_psu_)
      item_.set(kPowerInputs, "Status", kPowerInputs + (known.has_input ? ".Status.Good" : ".Status.Fault"));
  }

 private:
  Interfaces interfaces(const shelf::Slot& slot, const std::string& chassis) const {
    Interfaces all = item_interfaces(is_psu_ ? kPowerSupplyItem : kBatteryItem, slot.name, {});
    all[kItem]["Present"] = false;
    all[kAvailability]["Available"] = false;
    all[kVersion] = {{"Version", std::string()}};
    all[kShelfModule] = {{"Alarms", Strings()}, {"Activity", std::string()}};
    if (is_psu_) {
      all[kPowerInputs] = {{"Status", kPowerInputs + ".Status.Good"}};
      all[kAssociationDefinitions] = {{"Associations", Associations{{"powering", "powered_by", chassis}}}};
    }
    return all;
  }

  bool is_psu_;
  Object item_;
  std::deque<Sensor> sensors_;
};

class Rackmon {
 public:
  Rackmon(os::EventLoop& loop, const std::string& device, const std::string& chassis)
      : scheduler_(loop.scheduler()),
        bus_(loop),
        expiry_(scheduler_, [this] { expire(); }),
        sweeper_(loop, device, [this](const Sweeper::Report& report) { take(report); }) {
    bus_.manage_objects_under(kInventoryRoot);
    bus_.manage_objects_under(kSensorsRoot);
    for (const shelf::Slot& slot : shelf::slots()) modules_.emplace_back(bus_, slot, chassis);
    for (const shelf::Quantity& quantity : shelf::shelf_quantities()) {
      totals_.emplace_back(bus_, fmt::format("shelf_{}", quantity.name), quantity.gauge, chassis);
    }
    expire();
  }

 private:
  void take(const Sweeper::Report& report) {
    readings_[report.module] = report.reading;
    read_at_[report.module] = scheduler_.now();
    modules_[report.module].show(report.identity, report.reading);
    // Halfway through a role, the totals would mix readings from before a change with those from after it.
    if ((report.module + 1) % shelf::kSlots == 0) show_totals();
    // The name comes last, so that whoever sees it finds readings.
    if (report.module + 1 == kModules && !std::exchange(named_, true)) bus_.own_name(kRackmonService);
  }

  void show_totals() {
    const std::vector<double> values = shelf::shelf_values(readings_);
    for (std::size_t at = 0; at < totals_.size(); ++at) totals_[at].set(values[at]);
  }

  void expire() {
    expiry_.arm_after(1s);
    for (std::size_t module = 0; module < kModules; ++module) {
      if (!readings_[module] || scheduler_.now() - read_at_[module] < kStaleAfter) continue;
      readings_[module].reset();
      modules_[module].show(std::nullopt, std::nullopt);
      show_totals();
    }
  }

  Scheduler& scheduler_;
  Bus bus_;
  std::deque<ModuleOnBus> modules_;
  std::deque<Sensor> totals_;
  shelf::Readings readings_;
  std::array<Instant, kModules> read_at_;
  bool named_ = false;
  Timer expiry_;
  Sweeper sweeper_;
};

}  // namespace
}  // namespace cnuas::manage::bmc

int main(int argc, char** argv) {
  using namespace cnuas;
  if (argc < 2 || argc > 3 || argv[1][0] == '-') {
    fmt::print(stderr, "usage: cnuas-rackmond SERIAL-DEVICE [D-BUS-PATH-OF-THE-CHASSIS]\n");
    return 2;
  }
  return os::run_main("cnuas-rackmond", [&] {
    os::EventLoop loop;
    const manage::bmc::Rackmon rackmon(loop, argv[1], argc > 2 ? argv[2] : manage::dbus::kChassisPath);
    loop.run();
    return 1;
  });
}
