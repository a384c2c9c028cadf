#include "manage/bmc/services/power_control.h"

namespace cnuas::manage::bmc {
namespace {

using namespace std::chrono_literals;
using namespace dbus;

// x86-power-control's defaults.
constexpr Duration kPowerPulse = 200ms;
constexpr Duration kResetPulse = 500ms;
constexpr Duration kLongestHold = 15s;
constexpr Duration kPowerGoodWithin = 8s;

constexpr Duration kShutDownWithin = 60s;
constexpr Duration kOffTime = 500ms;

const std::string kHostTransition = kHost.interface + ".Transition.";
const std::string kChassisTransition = kChassisState.interface + ".Transition.";
const std::string kSources = kBootSource.interface + ".Sources.";
const std::string kModes = kBootMode.interface + ".Modes.";
const std::string kTypes = kBootType.interface + ".Types.";
const Strings kHostTransitions{"On", "Off", "Reboot", "GracefulWarmReboot", "ForceWarmReboot"};

Interfaces host_interfaces() {
  Strings allowed;
  for (const std::string& transition : kHostTransitions) allowed.push_back(kHostTransition + transition);
  return {{kHost.interface,
           {{"CurrentHostState", std::string()},
            {"RequestedHostTransition", kHostTransition + "On"},
            {"AllowedHostTransitions", allowed}}},
          {kBootProgress.interface, {{"BootProgress", std::string()}}}};
}

}  // namespace

PowerControl::PowerControl(Scheduler& scheduler, Bus& bus, PinBank& pins, EventLog& log)
    : pins_(pins),
      log_(log),
      hold_(scheduler, [this] { release(); }),
      patience_(scheduler, [this] { give_up(); }),
      host_(bus, kHost.path, host_interfaces(),
            {writable_choice(kHost.interface, "RequestedHostTransition", kHostTransition, kHostTransitions,
                             [this](const std::string& transition) { request_host(transition); })}),
      chassis_(bus, kChassisState.path,
               {{kChassisState.interface,
                 {{"CurrentPowerState", std::string()},
                  {"RequestedPowerTransition", kChassisTransition + "On"},
                  {"LastStateChangeTime", milliseconds_since_1970()}}}},
               {writable_choice(kChassisState.interface, "RequestedPowerTransition", kChassisTransition,
                                {"On", "Off", "PowerCycle"},
                                [this](const std::string& transition) {
                                  if (transition == "Off") return request({Step::kForceOff});
                                  request_host(transition == "On" ? "On" : "Reboot");
                                })}),
      boot_(bus, kBootEnabled.path,
            {{kBootEnabled.interface, {{"Enabled", false}}},
             {kBootSource.interface, {{"BootSource", kSources + "Default"}}},
             {kBootMode.interface, {{"BootMode", kModes + "Regular"}}},
             {kBootType.interface, {{"BootType", kTypes + "EFI"}}}},
            {{kBootEnabled.interface, "Enabled"},
             writable_choice(kBootSource.interface, "BootSource", kSources,
                             {"Default", "Network", "Disk", "ExternalMedia", "RemovableMedia"}),
             writable_choice(kBootMode.interface, "BootMode", kModes, {"Regular", "Setup"}),
             writable_choice(kBootType.interface, "BootType", kTypes, {"EFI", "Legacy"})}),
      boot_once_(bus, kBootOnce.path, {{kBootOnce.interface, {{"Enabled", false}}}},
                 {{kBootOnce.interface, "Enabled"}}),
      edges_(pins.edges().add([this](Pin pin, bool asserted) { follow(pin, asserted); })) {
  publish();
  for (const Address& address : {kHost, kChassisState, kBootEnabled}) bus.own_name(address.service);
}

void PowerControl::request_host(const std::string& transition) {
  if (transition == "On") return request({Step::kOn});
  if (transition == "Off") return request({Step::kShutDown});
  if (transition == "Reboot") return request({Step::kForceOff, Step::kPause, Step::kOn});
  if (transition == "GracefulWarmReboot") return request({Step::kShutDown, Step::kPause, Step::kOn});
  request({Step::kReset, Step::kOn});
}

// The step under way is finished first, since letting go of a button early would mean something else. Only a
// forced change stops the wait for a shutdown.
void PowerControl::request(std::deque<Step> steps) {
  next_steps_ = std::move(steps);
  advance();
}

void PowerControl::advance() {
  const Step next = next_steps_.empty() ? Step::kNone : next_steps_.front();
  bool done = !hold_.armed();
  if (step_ == Step::kOn) done = done && powered();
  if (step_ == Step::kShutDown)
    done = done && (!powered() || next == Step::kForceOff || next == Step::kReset);
  if (step_ == Step::kForceOff) done = !powered();
  if (done) begin_next();
  publish();
}

void PowerControl::begin_next() {
  hold_.cancel();
  patience_.cancel();
  pins_.drive(kPowerOut, false);
  step_ = Step::kNone;
  while (step_ == Step::kNone && !next_steps_.empty()) {
    const Step step = next_steps_.front();
    next_steps_.pop_front();
    if (step == Step::kPause || (step == Step::kOn) != powered()) step_ = step;
  }
  switch (step_) {
    case Step::kOn: return press(kPowerOut, kPowerPulse, kPowerGoodWithin);
    case Step::kShutDown: return press(kPowerOut, kPowerPulse, kShutDownWithin);
    case Step::kForceOff: return press(kPowerOut, 2 * kLongestHold, kLongestHold);
    case Step::kReset: return press(kResetOut, kResetPulse, kLongestHold);
    case Step::kPause: return hold_.arm_after(kOffTime);
    case Step::kNone: return;
  }
}

void PowerControl::press(Pin button, Duration hold, Duration patience) {
  pins_.drive(button, true);
  hold_.arm_after(hold);
  patience_.arm_after(patience);
}

void PowerControl::release() {
  pins_.drive(kPowerOut, false);
  pins_.drive(kResetOut, false);
  advance();
}

void PowerControl::give_up() {
  log_.add(Severity::kCritical, step_ == Step::kOn
                                    ? "Power-good did not come after the power button was pressed"
                                    : "The host did not switch off");
  begin_next();
  publish();
}

void PowerControl::follow(Pin pin, bool asserted) {
  if (pin == kPowerButton && asserted) return request({powered() ? Step::kShutDown : Step::kOn});
  if (pin == kPowerGood) {
    chassis_.set(kChassisState.interface, "LastStateChangeTime", milliseconds_since_1970());
    const bool asked_for = asserted || step_ == Step::kShutDown || step_ == Step::kForceOff;
    log_.add(asked_for ? Severity::kInformational : Severity::kWarning,
             asserted    ? "The power is on"
             : asked_for ? "The power is off"
                         : "The power went off unexpectedly");
  }
  if (pin == kPostComplete && asserted && boot_once_.get<bool>(kBootOnce.interface, "Enabled")) {
    boot_once_.set(kBootOnce.interface, "Enabled", false);
    boot_.set(kBootEnabled.interface, "Enabled", false);
    boot_.set(kBootSource.interface, "BootSource", kSources + "Default");
    boot_.set(kBootMode.interface, "BootMode", kModes + "Regular");
  }
  advance();
}

void PowerControl::publish() {
  const bool leaving = powered() && (step_ == Step::kShutDown || step_ == Step::kForceOff);
  const bool coming = !powered() && step_ == Step::kOn;
  const auto state = [&](const std::string& on) {
    return leaving ? "TransitioningToOff" : coming ? "TransitioningTo" + on : powered() ? on : "Off";
  };
  host_.set(kHost.interface, "CurrentHostState", kHost.interface + ".HostState." + state("Running"));
  chassis_.set(kChassisState.interface, "CurrentPowerState",
               kChassisState.interface + ".PowerState." + state("On"));
  const char* stage = !powered()                      ? "Unspecified"
                      : pins_.asserted(kPostComplete) ? "OSRunning"
                                                      : "PrimaryProcInit";
  host_.set(kBootProgress.interface, "BootProgress", kBootProgress.interface + ".ProgressStages." + stage);
  pins_.drive(kPowerLed, powered());
}

}  // namespace cnuas::manage::bmc
