#include "lab/power/blade_power.h"

#include <algorithm>

#include "base/error.h"
#include "lab/control/log.h"

namespace cnuas::lab {
namespace {

using namespace std::chrono_literals;

// Assumptions about a plausible sled; docs/shelf.md lists them.
constexpr double kStandbyWatts = 10;
constexpr double kIdleWatts = 200;
constexpr double kBusyProcessorWatts = 350;
constexpr double kBusyAdapterWatts = 25;
constexpr double kBusyAdapterBytesPerSecond = 1e9;
constexpr double kIdleAcceleratorWatts = 70;
constexpr double kBusyAcceleratorWatts = 630;

constexpr Duration kRetry = 50ms;

double idle_watts(const Blade& blade) {
  return kIdleWatts + kIdleAcceleratorWatts * blade.plan().settings.accelerators.count;
}

// The arguments are fractions of their utmost.
double working_watts(const Blade& blade, double processors, double adapters, double accelerators) {
  return kBusyProcessorWatts * processors +
         kBusyAdapterWatts * adapters * static_cast<double>(blade.adapters().size()) +
         kBusyAcceleratorWatts * accelerators * blade.plan().settings.accelerators.count;
}

double load_on_accelerators(const gpu::rack::Board* board, std::uint32_t count, Instant now) {
  double mean = 0;
  for (std::uint32_t index = 0; board != nullptr && index < count; ++index) {
    double load = 0;
    for (const gpu::rack::User& user : (*board)[index]) load += user.pid != 0 ? user.load_at(now) : 0;
    // Programs write the board, so it may hold anything.
    mean += (load > 0 ? std::min(load, 1.0) : 0) / count;
  }
  return mean;
}

}  // namespace

BladePower::BladePower(Scheduler& scheduler, Blade& blade, const Accelerators& accelerators, double scale)
    : scheduler_(scheduler),
      blade_(blade),
      boards_(accelerators),
      scale_(scale),
      starting_(scheduler, [this] { start_when_stopped(); }),
      measured_(scheduler.now()) {}

double BladePower::peak_watts(const Blade& blade) {
  return idle_watts(blade) + working_watts(blade, 1, 1, 1);
}

bool BladePower::power_good() const {
  return starting_.armed() || blade_.state() == Blade::State::kBooting || post_complete();
}

bool BladePower::post_complete() const { return blade_.state() == Blade::State::kRunning; }

void BladePower::switch_on() {
  if (fed_ && !power_good()) start_when_stopped();
}

void BladePower::start_when_stopped() {
  processors_ = adapters_ = accelerators_ = 0;
  if (blade_.state() == Blade::State::kStopping) return starting_.arm_after(kRetry);
  try {
    if (blade_.state() == Blade::State::kStopped) blade_.switch_on();
  } catch (const std::exception& error) {
    log_line(fmt::format("blade {} cannot be switched on: {}", blade_.name(), error.what()));
  }
}

void BladePower::switch_off() {
  on_when_fed_ = false;
  cut();
}

void BladePower::cut() {
  starting_.cancel();
  processors_ = adapters_ = accelerators_ = 0;
  blade_.switch_off();
}

void BladePower::reset() {
  if (!power_good()) return;
  cut();
  start_when_stopped();
}

void BladePower::shut_down() {
  if (starting_.armed()) return cut();
  if (power_good()) blade_.shut_down();
}

void BladePower::set_feed(bool fed) {
  if (std::exchange(fed_, fed) == fed) return;
  if (!fed) {
    on_when_fed_ = power_good();
    cut();
  } else if (std::exchange(on_when_fed_, false)) {
    switch_on();
  }
}

void BladePower::require_feed() const {
  if (fed_) return;
  throw Failure("blade {0} gets no power from its rack; see `cnuas shelf status {1}` and `cnuas bmc list`",
                blade_.name(), blade_.plan().rack);
}

void BladePower::measure() {
  const Instant now = scheduler_.now();
  const double seconds = std::chrono::duration<double>(now - std::exchange(measured_, now)).count();
  if (seconds <= 0) return;
  const auto fraction = [](double part) { return std::clamp(part, 0.0, 1.0); };

  processors_ = fraction(blade_.measure_processor_load(seconds));
  accelerators_ =
      load_on_accelerators(boards_.board(blade_.plan()), blade_.plan().settings.accelerators.count, now);

  std::uint64_t bytes = 0;
  for (rdma::Nic* nic : blade_.adapters()) {
    const rdma::NicCounters& counters = nic->port().counters();
    bytes += counters[rdma::NicCounter::kTxBytes] + counters[rdma::NicCounter::kRxBytes];
  }
  const double moved = static_cast<double>(bytes) - static_cast<double>(std::exchange(bytes_moved_, bytes));
  adapters_ =
      fraction(moved / seconds / kBusyAdapterBytesPerSecond / static_cast<double>(blade_.adapters().size()));
}

double BladePower::demand_watts() const {
  if (!power_good() && !on_when_fed_) return scale_ * kStandbyWatts;
  return scale_ * (idle_watts(blade_) +
                   (power_good() ? working_watts(blade_, processors_, adapters_, accelerators_) : 0));
}

}  // namespace cnuas::lab
