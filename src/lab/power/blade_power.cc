#include "lab/power/blade_power.h"

#include <cnuas_agent.h>

#include <algorithm>

#include "base/error.h"
#include "lab/control/log.h"
#include "lab/running/lab.h"
#include "os/process.h"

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

constexpr Duration kGrace = 5s;
constexpr Duration kHostModePost = 500ms;
constexpr Duration kRetry = 50ms;

double idle_watts(const Blade& blade) {
  return kIdleWatts + kIdleAcceleratorWatts * blade.plan->settings.accelerators.count;
}

// The arguments are fractions of their utmost.
double working_watts(const Blade& blade, double processors, double adapters, double accelerators) {
  return kBusyProcessorWatts * processors +
         kBusyAdapterWatts * adapters * static_cast<double>(blade.adapters.size()) +
         kBusyAcceleratorWatts * accelerators * blade.plan->settings.accelerators.count;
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

BladePower::BladePower(Lab& lab, Blade& blade, ProgramMeter& meter, double scale)
    : lab_(lab),
      scheduler_(lab.loop().scheduler()),
      blade_(blade),
      meter_(meter),
      scale_(scale),
      starting_(scheduler_, [this] { start_when_stopped(); }),
      shutting_down_(scheduler_, [this] { look_for_survivors(); }),
      measured_(scheduler_.now()) {}

double BladePower::peak_watts(const Blade& blade) {
  return idle_watts(blade) + working_watts(blade, 1, 1, 1);
}

bool BladePower::power_good() const {
  if (starting_.armed()) return true;
  if (!blade_.guest) return host_on_;
  return blade_.guest->state() == Guest::State::kBooting || blade_.guest->state() == Guest::State::kRunning;
}

bool BladePower::post_complete() const {
  if (blade_.guest) return blade_.guest->state() == Guest::State::kRunning;
  return host_on_ && scheduler_.now() >= post_ends_;
}

void BladePower::switch_on() {
  if (fed_ && !power_good()) start_when_stopped();
}

void BladePower::start_when_stopped() {
  const bool stopping =
      blade_.guest ? blade_.guest->state() == Guest::State::kStopping : kills_under_way_ > 0;
  if (stopping) return starting_.arm_after(kRetry);
  if (!blade_.guest) {
    host_on_ = true;
    post_ends_ = scheduler_.now() + kHostModePost;
    set_links(true);
    return log_line(fmt::format("blade {} is on", blade_.plan->name));
  }
  try {
    if (blade_.guest->machine().qemu.empty()) throw Failure("its first start must be by `cnuas blade start`");
    if (blade_.guest->state() == Guest::State::kStopped)
      blade_.guest->start(Machine(blade_.guest->machine()));
  } catch (const std::exception& error) {
    log_line(fmt::format("blade {} cannot be switched on: {}", blade_.plan->name, error.what()));
  }
}

void BladePower::switch_off() {
  on_when_fed_ = false;
  cut();
}

void BladePower::cut() {
  starting_.cancel();
  shutting_down_.cancel();
  grace_ends_ = kNever;
  farewell_ = os::Fd();
  processors_ = adapters_ = accelerators_ = 0;
  if (blade_.guest) return blade_.guest->stop();
  if (!std::exchange(host_on_, false)) return;
  set_links(false);
  end_programs();
  log_line(fmt::format("blade {} is off", blade_.plan->name));
}

// A program may start another while it is being killed, so this goes on until none is found.
void BladePower::end_programs() {
  ++kills_under_way_;
  meter_.signal(blade_.plan->name, SIGKILL, [this](bool found) {
    --kills_under_way_;
    if (found) end_programs();
  });
}

void BladePower::set_links(bool enabled) {
  for (rdma::Nic* nic : blade_.adapters) nic->port().cable().set_enabled(enabled);
}

void BladePower::reset() {
  if (!power_good()) return;
  cut();
  start_when_stopped();
}

void BladePower::shut_down() {
  if (!power_good() || grace_ends_ != kNever) return;
  if (blade_.guest) return post_complete() ? ask_guest_to_power_off() : cut();
  grace_ends_ = scheduler_.now() + kGrace;
  meter_.signal(blade_.plan->name, SIGTERM, [](bool) {});
  shutting_down_.arm_after(kRetry);
}

void BladePower::look_for_survivors() {
  meter_.signal(blade_.plan->name, 0, [this](bool found) {
    if (grace_ends_ == kNever) return;
    found&& scheduler_.now() < grace_ends_ ? shutting_down_.arm_after(4 * kRetry) : cut();
  });
}

// A guest has no init to hear its power button, so its agent runs what one would.
void BladePower::ask_guest_to_power_off() {
  using namespace std::string_view_literals;
  static constexpr std::string_view kStrings =
      "/\0/run/cnuas/busybox\0sh\0-c\0"
      "b=/run/cnuas/busybox; echo Powering off. >/dev/console; kill -TERM -1; $b sleep 1; $b sync; "
      "$b poweroff -f\0"sv;
  const struct {
    cnuas_agent_message message{.kind = CNUAS_AGENT_START, .length = sizeof start + kStrings.size()};
    cnuas_agent_start start{.words = 4};
  } head;
  try {
    farewell_ = os::connect_unix(blade_.guest->directory() / kAgentSocket, SOCK_STREAM);
    os::checked(send(farewell_.get(), &head, sizeof head, MSG_DONTWAIT), "reach its agent");
    os::checked(send(farewell_.get(), kStrings.data(), kStrings.size(), MSG_DONTWAIT), "reach its agent");
  } catch (const std::system_error& error) {
    log_line(fmt::format("blade {} cannot be shut down: {}", blade_.plan->name, error.what()));
  }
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
                blade_.plan->name, blade_.plan->rack);
}

void BladePower::require_power() const {
  require_feed();
  if (blade_.guest || host_on_) return;
  throw Failure("blade {0} is switched off; switch it on with `cnuas bmc power {0} on`", blade_.plan->name);
}

void BladePower::measure() {
  const Instant now = scheduler_.now();
  const double seconds = std::chrono::duration<double>(now - std::exchange(measured_, now)).count();
  if (seconds <= 0) return;
  const auto fraction = [](double part) { return std::clamp(part, 0.0, 1.0); };

  if (blade_.guest) {
    const double used = blade_.guest->pid() == 0 ? 0 : os::cpu_seconds_of(blade_.guest->pid());
    processors_ =
        fraction((used - std::exchange(guest_seconds_, used)) / seconds / blade_.plan->settings.guest.cpus);
  } else {
    processors_ = fraction(meter_.busy_cores(blade_.plan->name));
  }

  accelerators_ = load_on_accelerators(lab_.accelerators().board(*blade_.plan),
                                       blade_.plan->settings.accelerators.count, now);

  std::uint64_t bytes = 0;
  for (rdma::Nic* nic : blade_.adapters) {
    const rdma::NicCounters& counters = nic->port().counters();
    bytes += counters[rdma::NicCounter::kTxBytes] + counters[rdma::NicCounter::kRxBytes];
  }
  const double moved = static_cast<double>(bytes) - static_cast<double>(std::exchange(bytes_moved_, bytes));
  adapters_ =
      fraction(moved / seconds / kBusyAdapterBytesPerSecond / static_cast<double>(blade_.adapters.size()));
}

double BladePower::demand_watts() const {
  if (!power_good() && !on_when_fed_) return scale_ * kStandbyWatts;
  return scale_ * (idle_watts(blade_) +
                   (power_good() ? working_watts(blade_, processors_, adapters_, accelerators_) : 0));
}

}  // namespace cnuas::lab
