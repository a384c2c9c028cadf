#include "manage/bmc/services/panel.h"

namespace cnuas::manage::bmc {
namespace {

using namespace dbus;

const std::string kButtons = CNUAS_OPENBMC "Chassis.Buttons";
const std::string kButtonsPath = CNUAS_OPENBMC_PATH "chassis/buttons/";
const std::string& kLed = dbus::kIdentifyLed.interface;

}  // namespace

Panel::Panel(Scheduler& scheduler, Bus& bus, Mirror& mirror, PinBank& pins)
    : mirror_(mirror),
      pins_(pins),
      identify_led_(bus, dbus::kIdentifyLed.path, {{kLed, {{"Asserted", false}}}},
                    {{kLed, "Asserted", [this](const Value& lit) { identify(std::get<bool>(lit)); }}},
                    {{"cnuas.Identify", "LightFor", std::function([this](std::uint32_t seconds) {
                        identify(seconds > 0);
                        identify_ends_.arm_after(std::chrono::seconds(seconds));
                      })}}),
      fault_led_(bus, kLedGroups + "enclosure_fault", {{kLed, {{"Asserted", false}}}}),
      power_button_(bus, kButtonsPath + "power", {{kButtons, {{"ButtonPressed", false}}}}),
      identify_button_(bus, kButtonsPath + "id", {{kButtons, {{"ButtonPressed", false}}}}),
      identify_ends_(scheduler, [this] { identify(false); }),
      looking_(scheduler, [this] { look_for_faults(); }),
      edges_(pins.edges().add([this](Pin pin, bool asserted) { follow(pin, asserted); })),
      changes_(
          mirror.value_observers().add([this](const std::string&, const std::string& name, const Value&) {
            if (name == "Functional" || name == "Available" || name == "Present") looking_.arm_at_once();
          })) {
  bus.own_name(dbus::kIdentifyLed.service);
}

void Panel::identify(bool lit) {
  identify_ends_.cancel();
  identify_led_.set(kLed, "Asserted", lit);
  pins_.drive(kIdentifyLed, lit);
}

void Panel::follow(Pin pin, bool asserted) {
  if (pin == kPowerButton) power_button_.set(kButtons, "ButtonPressed", asserted);
  if (pin != kIdentifyButton) return;
  identify_button_.set(kButtons, "ButtonPressed", asserted);
  if (asserted) identify(!pins_.asserted(kIdentifyLed));
}

void Panel::look_for_faults() {
  bool faulty = false;
  for (const auto& [path, publishers] : mirror_.objects()) {
    if (!path.starts_with(kInventoryRoot)) continue;
    const Properties item = mirror_.properties(path);
    faulty |= value_or(item, "Present", false) &&
              !(value_or(item, "Functional", true) && value_or(item, "Available", true));
  }
  fault_led_.set(kLed, "Asserted", faulty);
  pins_.drive(kFaultLed, faulty);
}

}  // namespace cnuas::manage::bmc
