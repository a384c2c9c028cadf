#include "manage/bmc/services/sweeper.h"

#include <modbus/modbus.h>
#include <sys/eventfd.h>

#include <cerrno>
#include <ctime>

#include "base/error.h"
#include "manage/modbus/rtu.h"
#include "os/serial_line.h"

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
    : master_(modbus_new_rtu(device.c_str(), modbus::kBaudRate, 'E', 8, 1), modbus_free),
      take_(std::move(take)),
      doorbell_(os::checked(eventfd(0, EFD_CLOEXEC), "make an eventfd")),
      watch_(loop, doorbell_.get(), EPOLLIN, [this](std::uint32_t) { hand_over(); }) {
  // Undoes what a killed master left. On a pty, libmodbus fails if parity is all that it has to change.
  os::open_terminal(device);
  if (!master_ || modbus_connect(master_.get()) != 0) {
    throw Failure("cannot open {}: {}", device, modbus_strerror(errno));
  }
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
  modbus_set_slave(master_.get(), slot.address);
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
    set_clock(slot.role);
    known.clock_due = Clock::now() + kSetClockEvery;
  }
  return report;
}

std::optional<std::vector<std::uint16_t>> Sweeper::read(shelf::Block block, Duration patience) {
  modbus_flush(master_.get());  // a late answer to something else
  modbus_set_response_timeout(master_.get(), 0, static_cast<std::uint32_t>(patience / 1us));
  std::vector<std::uint16_t> words(block.count);
  if (modbus_read_registers(master_.get(), block.first, block.count, words.data()) != block.count) return {};
  return words;
}

void Sweeper::set_clock(shelf::Role role) {
  const auto now = static_cast<std::uint32_t>(std::time(nullptr));
  const std::array words{static_cast<std::uint16_t>(now >> 16), static_cast<std::uint16_t>(now)};
  const int clock = role == shelf::Role::kPsu ? int{shelf::psu::kClock} : int{shelf::bbu::kClock};
  modbus_write_registers(master_.get(), clock, words.size(), words.data());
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
