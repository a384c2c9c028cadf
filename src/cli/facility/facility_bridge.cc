// Joins two wings: it is a Modbus master on each shelf's segment, and feeds what it reads to the scene.
#include "cli/facility/facility_bridge.h"

#include <netinet/in.h>
#include <poll.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <future>

#include "base/error.h"
#include "base/output_file.h"
#include "base/spelling.h"
#include "lab/control/client.h"
#include "lab/control/shelf_operations.h"
#include "manage/modbus/master.h"
#include "manage/shelf/readings.h"
#include "os/process.h"
#include "predict/facility/telemetry.h"

namespace cnuas::cli {
namespace {

using namespace predict::facility;
using namespace std::chrono_literals;
namespace modbus = manage::modbus;
namespace shelf = manage::shelf;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

static_assert(kShelfSlots == shelf::kSlots);

// The segment gives a module a second, and another master may have the turn before ours.
constexpr auto kReplyTimeout = 2500ms;
// About 100 MB of text.
constexpr std::size_t kMaxSamples = 5'000'000;
// The whole file is written each time, so as it grows it is saved less often: for a tenth of the time at
// most.
constexpr int kRestPerSave = 9;

// How soon a sweep notices a signal.
constexpr auto kLookForSignalEvery = 50ms;

bool is_stopped_by(Clock::time_point deadline, const os::Fd& stop) {
  pollfd signals{stop.get(), POLLIN};
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  return os::checked(poll(&signals, 1, static_cast<int>(std::max(left, 0ms).count())), "wait") != 0;
}

os::Fd join_segment(std::uint16_t port) {
  os::Fd segment(os::checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  os::checked(connect(segment.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
              "join the shelf's segment");
  return segment;
}

double value_of(shelf::Role role, const shelf::Reading& reading, std::string_view name) {
  const auto quantities = shelf::quantities(role);
  return reading.values.at(std::ranges::find(quantities, name, &shelf::Quantity::name) - quantities.begin());
}

class ShelfMaster {
 public:
  ShelfMaster(std::string rack, std::uint16_t port) : rack_(std::move(rack)), master_(join_segment(port)) {}

  const std::string& rack() const { return rack_; }

  void cut_sweep_short() { master_.hang_up(); }

  ShelfReading sweep() {
    ShelfReading all;
    for (const shelf::Slot& slot : shelf::slots()) {
      const std::optional<shelf::Reading> reading = read(slot);
      if (!reading) continue;
      const auto value = [&](std::string_view name) { return value_of(slot.role, *reading, name); };
      if (slot.role == shelf::Role::kPsu) {
        all.psus[slot.number] = {.mains_ok = reading->has_input,
                                 .alarm = !reading->alarms.empty(),
                                 .input_volts = value("input_voltage"),
                                 .input_watts = value("input_power"),
                                 .output_volts = value("output_voltage"),
                                 .output_amps = value("output_current"),
                                 .output_watts = value("output_power"),
                                 .inlet_celsius = value("inlet_temperature"),
                                 .fan_rpm = value("fan")};
      } else {
        all.bbus[slot.number] = {.charging = reading->activity == "charging",
                                 .discharging = reading->activity == "discharging",
                                 .charge_percent = value("charge"),
                                 .volts = value("voltage"),
                                 .amps = value("current"),
                                 .celsius = value("temperature")};
      }
    }
    return all;
  }

 private:
  std::optional<shelf::Reading> read(const shelf::Slot& slot) {
    const shelf::Block block = shelf::reading_block(slot.role);
    const auto words = master_.read(slot.address, block.first, block.count, kReplyTimeout);
    if (master_.has_lost_socket())
      throw Failure("the shelf of rack {} has gone; the scene has what was read until now",
                    quote_word(rack_));
    return words ? std::optional(shelf::decode_reading(slot.role, *words)) : std::nullopt;
  }

  std::string rack_;
  modbus::Master master_;
};

std::vector<ShelfMaster> join_shelves(const Campus& campus) {
  const auto shelves =
      lab::call<lab::ShelfList>(lab::LabDirectory::from_environment(), "shelf status").shelves;
  if (shelves.empty()) throw Failure("the lab has no power shelves; start it with `cnuas up --manage`");
  std::map<std::string, std::uint16_t> ports;
  for (const lab::ShelfStatus& each : shelves) ports[each.rack] = each.modbus.port;
  std::vector<ShelfMaster> masters;
  for (const Building& building : campus.buildings) {
    for (const Hall& hall : building.halls) {
      for (const auto& [place, rack] : hall.emulated) {
        if (ports.contains(rack)) {
          masters.emplace_back(rack, ports[rack]);
        } else {
          fmt::print(stderr, "note: the lab has no shelf for the campus's rack {}\n", quote_word(rack));
        }
      }
    }
  }
  if (masters.empty()) {
    throw InputError(
        R"(the campus has none of the lab's racks; give a hall emulated = [{{ rack = "{}", row = 1, )"
        "position = 1 }}]",
        ports.begin()->first);
  }
  return masters;
}

class Bridge {
 public:
  Bridge(const Campus& campus, const BridgeSettings& settings) : campus_(campus), settings_(settings) {}

  void record() {
    const Clock::time_point start = Clock::now();
    for (Clock::time_point began = start;; began = Clock::now()) {
      const double seconds = Seconds(began - start).count();
      if (!sweep(seconds) || seconds >= settings_.duration_seconds.value_or(HUGE_VAL)) return;
      if (Clock::now() >= next_save_) save();
      const double next =
          std::min(seconds + settings_.interval_seconds, settings_.duration_seconds.value_or(HUGE_VAL));
      if (is_stopped_by(start + std::chrono::ceil<Clock::duration>(Seconds(next)), stop_)) return;
    }
  }

  void save() {
    if (!std::exchange(unsaved_, false)) return;
    const Clock::time_point began = Clock::now();
    write_file(settings_.scene, usd_text(build_scene(campus_, histories_)));
    next_save_ = Clock::now() + kRestPerSave * (Clock::now() - began);
  }

  std::size_t sweeps() const { return sweeps_; }

 private:
  bool is_stopped() const { return is_stopped_by(Clock::now(), stop_); }

  // Each rack has a segment of its own, so they are read side by side. False if a signal cut it short.
  bool sweep(double seconds) {
    std::vector<std::future<ShelfReading>> pending;
    pending.reserve(masters_.size());
    for (ShelfMaster& master : masters_)
      pending.push_back(std::async(std::launch::async, &ShelfMaster::sweep, &master));
    for (const std::future<ShelfReading>& reading : pending) {
      while (reading.wait_for(kLookForSignalEvery) != std::future_status::ready && !is_stopped()) continue;
    }
    if (is_stopped()) {
      for (ShelfMaster& master : masters_) master.cut_sweep_short();
      return false;
    }
    std::size_t samples = 0;
    for (std::size_t index = 0; index < masters_.size(); ++index) {
      const ShelfReading reading = pending[index].get();
      ShelfHistory& history = histories_[masters_[index].rack()];
      history.add(seconds, reading);
      samples += history.samples();
      unsaved_ = true;
    }
    ++sweeps_;
    if (samples > kMaxSamples)
      throw Failure("the scene is full, at {} samples; go on in another file", kMaxSamples);
    return true;
  }

  const Campus& campus_;
  const BridgeSettings& settings_;
  const os::Fd stop_ = os::catch_stop_signals();
  std::vector<ShelfMaster> masters_ = join_shelves(campus_);
  std::map<std::string, ShelfHistory> histories_;
  std::size_t sweeps_ = 0;
  bool unsaved_ = false;
  Clock::time_point next_save_;
};

}  // namespace

void run_bridge(const Campus& campus, const BridgeSettings& settings) {
  Bridge bridge(campus, settings);
  try {
    bridge.record();
  } catch (const std::exception&) {
    bridge.save();
    throw;
  }
  bridge.save();
  fmt::print(stderr, "recorded {} sweeps in {}\n", bridge.sweeps(), settings.scene.native());
}

}  // namespace cnuas::cli
