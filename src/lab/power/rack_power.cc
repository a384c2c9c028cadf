#include "lab/power/rack_power.h"

#include <fmt/core.h>

#include <cmath>

#include "lab/control/log.h"

namespace cnuas::lab {
namespace {

constexpr double kSwitchStandbyWatts = 10;
constexpr double kSwitchWatts = 150;
constexpr double kWattsPerLink = 5;
constexpr double kMostForBlades = 13'500;  // five PSUs, less the largest switch
// Each change of load wakes all twelve modules.
constexpr double kLoadStepWatts = 10;

}  // namespace

void SwitchPower::switch_on() {
  if (!ports_to_restore_) return;
  for (const std::size_t port : *ports_to_restore_) device_.port(port).set_enabled(true);
  ports_to_restore_.reset();
}

void SwitchPower::switch_off() {
  if (ports_to_restore_) return;
  ports_to_restore_.emplace();
  for (std::size_t port = 0; port < device_.port_count(); ++port) {
    if (device_.port(port).enabled()) ports_to_restore_->push_back(port);
    device_.port(port).set_enabled(false);
  }
}

double SwitchPower::watts() const {
  if (!power_good()) return kSwitchStandbyWatts;
  double watts = kSwitchWatts;
  for (std::size_t port = 0; port < device_.port_count(); ++port) {
    if (device_.port(port).link_up()) watts += kWattsPerLink;
  }
  return watts;
}

double SwitchPower::peak_watts() const {
  return kSwitchWatts + kWattsPerLink * static_cast<double>(device_.port_count());
}

RackPower::RackPower(os::EventLoop& loop, rdma::Switch& top, std::vector<BladePower*> blades,
                     const manage::shelf::ShelfSpec& spec)
    : top_(top), blades_(std::move(blades)), shelf_(loop, spec) {
  bus_changes_ = shelf_.bus_observers().add([this] {
    log_line(fmt::format("rack {}'s bus bar is {}", name(), shelf_.live() ? "live" : "dead"));
    feed_blades();
  });
  update_load();
}

double RackPower::scale_for(double peak_watts) { return std::min(1.0, kMostForBlades / peak_watts); }

void RackPower::switch_on() {
  enabled_ = true;
  feed_blades();
}

void RackPower::switch_off() {
  enabled_ = false;
  feed_blades();
}

void RackPower::feed_blades() {
  for (BladePower* blade : blades_) blade->set_feed(power_good());
}

void RackPower::set_fixed_load(std::optional<std::uint32_t> watts) {
  fixed_load_ = watts;
  update_load();
}

void RackPower::update_load() {
  double watts = top_.watts();
  for (const BladePower* blade : blades_) watts += enabled_ ? blade->demand_watts() : 0;
  // While the bus is dead the blades' links are down, and they will be up again once it is live.
  if (enabled_ && !shelf_.live()) watts += kWattsPerLink * static_cast<double>(blades_.size());
  shelf_.set_demand(
      fixed_load_.value_or(static_cast<std::uint32_t>(std::round(watts / kLoadStepWatts) * kLoadStepWatts)));
}

}  // namespace cnuas::lab
