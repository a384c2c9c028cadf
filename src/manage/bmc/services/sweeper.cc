#include "manage/bmc/services/sweeper.h"

#include <sys/eventfd.h>

#include <ctime>

namespace cnuas::manage::bmc {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr Duration kSweepPeriod = 2s;
// Both are longer than rackmon's, since the segment is shared and the modules are emulated.
constexpr Duration kPatience = 600ms;
constexpr Duration kProbePatience = 150ms;
constexpr Duration kSetClockEvery = 1h;
constexpr shelf::Block kProbe{8, 1};

}  // namespace

Sweeper::Sweeper(os::EventLoop& loop, const std::string& device, std::function<void(const Report&)> take)
    : master_(device),
      take_(std::move(take)),
      doorbell_(os::checked(eventfd(0, EFD_CLOEXEC), "make an eventfd")),
      watch_(loop, doorbell_.get(), EPOLLIN, [this](std::uint32_t) { hand_over(); }) {
  thread_ = std::jthread([this](const std::stop_token& stop) { sweep_for_ever(stop); });
}

void Sweeper::sweep_for_ever(const std::stop_token& stop) {
  for (bool first = true; !stop.stop_requested(); first = false) {
    const Instant began = Clock::now();
    for (std::size_t module = 0; module < shelf::kModules; ++module) {
      Report report = visit(module, first);
      const std::lock_guard lock(mutex_);
      reports_.push_back(std::move(report));
      eventfd_write(doorbell_.get(), 1);
    }
    std::this_thread::sleep_until(began + kSweepPeriod);
  }
}

Sweeper::Report Sweeper::visit(std::size_t module, bool first_sweep) {
  const shelf::Slot& slot = shelf::slots()[module];
  Known& known = known_[module];
  Report report{.module = module};
  const auto read = [&](shelf::Block block, Duration patience) {
    return master_.read(slot.address, block.first, block.count, patience);
  };
  if (!known.answering) {
    // An empty slot must not slow the sweep much, and yet a slow module must be found in the end.
    const Duration patience = ++known.misses % 8 == 2 ? kPatience : kProbePatience;
    if (!first_sweep && !read(kProbe, patience)) return report;
    const auto words = read(shelf::identity_block(slot.role), kPatience);
    if (!words) return report;
    report.identity = shelf::decode_identity(slot.role, *words);
    known = {};
  }

  auto words = read(shelf::reading_block(slot.role), kPatience);
  if (!words) words = read(shelf::reading_block(slot.role), kPatience);
  known.answering = words.has_value();
  if (!words) return report;
  report.reading = shelf::decode_reading(slot.role, *words);
  if (!first_sweep && Clock::now() >= known.clock_due) {
    set_clock(slot);
    known.clock_due = Clock::now() + kSetClockEvery;
  }
  return report;
}

void Sweeper::set_clock(const shelf::Slot& slot) {
  const auto now = static_cast<std::uint32_t>(std::time(nullptr));
  const modbus::Master::Words words{static_cast<std::uint16_t>(now >> 16), static_cast<std::uint16_t>(now)};
  const int clock = slot.role == shelf::Role::kPsu ? int{shelf::psu::kClock} : int{shelf::bbu::kClock};
  master_.write(slot.address, clock, words, kPatience);
}

void Sweeper::hand_over() {
  eventfd_t rings = 0;
  eventfd_read(doorbell_.get(), &rings);
  std::unique_lock lock(mutex_);
  const std::deque<Report> reports = std::exchange(reports_, {});
  lock.unlock();
  for (const Report& report : reports) take_(report);
}

}  // namespace cnuas::manage::bmc
