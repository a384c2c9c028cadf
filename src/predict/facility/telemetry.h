// What a power shelf said over time, as tracks for the scene.
#pragma once

#include "predict/facility/scene.h"

namespace cnuas::predict::facility {

inline constexpr std::size_t kShelfSlots = 6;

struct PsuReading {
  bool mains_ok = false;
  bool alarm = false;
  double input_volts = 0, input_watts = 0;
  double output_volts = 0, output_amps = 0, output_watts = 0;
  double inlet_celsius = 0;
  double fan_rpm = 0;
};

struct BbuReading {
  bool charging = false;
  bool discharging = false;
  double charge_percent = 0;
  double volts = 0, amps = 0;  // the current is negative while it discharges
  double celsius = 0;
};

// A module that did not answer has no reading.
struct ShelfReading {
  std::array<std::optional<PsuReading>, kShelfSlots> psus;
  std::array<std::optional<BbuReading>, kShelfSlots> bbus;
};

class ShelfHistory {
 public:
  // `seconds` grows from call to call.
  void add(double seconds, const ShelfReading& reading);
  double last_second() const { return last_second_; }
  std::size_t samples() const;

  // The shelf and its modules, with a lamp at `lamp` that is green on mains, amber on battery and else red.
  Node node(Vector lamp) const;

 private:
  using Tracks = std::map<std::string_view, Track>;  // by the name of the attribute

  Tracks shelf_;
  std::array<Tracks, kShelfSlots> psus_, bbus_;
  std::array<Tracks, 3> lamps_;
  double last_second_ = 0;
};

}  // namespace cnuas::predict::facility
