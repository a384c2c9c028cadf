// A module's wiring apart from RS-485: its straps, and a second UART that stands for the analogue signals.
// The shelf says only what a wire would. What to do about it is the firmware's decision.
// The firmware includes this too, so it uses no library. Both sides are little-endian.
#pragma once

#include "manage/shelf/orv3.h"

namespace cnuas::manage::shelf {

// The emulator puts them in the last word of RAM.
inline constexpr uint32_t kStrapsAddress = 0x2000'FFFC;

struct Straps {
  uint8_t address;
  uint8_t slot;
  Role role;
  uint8_t shelf;  // makes serial numbers unique in a lab
};

// What can break in a module. The first two mend themselves when the cause goes; the last is latched.
enum class Fault : uint8_t { kNone, kFan, kOverheat, kConverter };

// To the module: after its first Outputs, and then at each change.
struct Inputs {
  uint32_t load_watts = 0;
  uint16_t charging_watts = 0;  // what the batteries draw besides
  uint16_t mains_volts = 0;
  uint16_t battery_speed = 1;
  // The share bus: how many modules offer their rated power.
  uint8_t psus_sharing = 0;
  uint8_t bbus_sharing = 0;
  Fault fault = Fault::kNone;
  uint8_t unused[3] = {};

  bool operator==(const Inputs&) const = default;
};

// From the module: at its start, after its first Inputs, and then at each change.
struct Outputs {
  enum Offer : uint8_t { kStarting, kNothing, kRatedPower };

  Offer offer = kStarting;
  uint8_t charging_watts = 0;

  bool operator==(const Outputs&) const = default;
};

static_assert(sizeof(Straps) == 4 && sizeof(Inputs) == 16 && sizeof(Outputs) == 2);

}  // namespace cnuas::manage::shelf
