// A master's view of the shelf: which registers to ask each module for, and what they mean.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "manage/shelf/gauge.h"
#include "manage/shelf/orv3.h"

namespace cnuas::manage::shelf {

inline constexpr std::size_t kModules = 2 * kSlots;

struct Slot {
  std::string name;  // "psu0" to "psu5", "bbu0" to "bbu5"
  Role role;
  std::uint8_t number;
  std::uint8_t address;
};

// The PSUs come first.
const std::array<Slot, kModules>& slots();

struct Block {
  std::uint16_t first;
  std::uint16_t count;
};

using Words = std::span<const std::uint16_t>;

struct Identity {
  std::string model, part_number, serial, firmware;
};

Block identity_block(Role role);
Identity decode_identity(Role role, Words block);

struct Quantity {
  std::string_view name;  // "output_power"
  Gauge gauge;
};

std::span<const Quantity> quantities(Role role);

struct Reading {
  std::vector<double> values;            // in the order of quantities()
  std::vector<std::string_view> alarms;  // by their names in rackmon's maps
  bool has_input = true;                 // false for a PSU without mains
  std::string_view activity;             // "supplying" or "off"; "idle", "charging" or "discharging"
};

Block reading_block(Role role);
Reading decode_reading(Role role, Words block);

// For each slot; none where the module does not answer.
using Readings = std::array<std::optional<Reading>, kModules>;

// Of the shelf as a whole, from the modules that answer. A value is kNoValue if none of them gives it.
std::span<const Quantity> shelf_quantities();
std::vector<double> shelf_values(const Readings& readings);

}  // namespace cnuas::manage::shelf
