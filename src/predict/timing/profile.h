// What each component costs: equations 1 and 2 of the Cnuas paper.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "predict/timing/picos.h"

namespace cnuas::predict::timing {

enum Resource : std::size_t { kInstructions, kCycles, kBytes, kPackets, kOperations, kResources };
inline constexpr std::array<std::string_view, kResources> kResourceNames = {"instructions", "cycles", "bytes",
                                                                            "packets", "operations"};
inline constexpr double kMaxCount = 9e18;

// How much of each resource a piece of work takes.
using Demand = std::array<std::int64_t, kResources>;

struct Costs {
  Picos fixed{};
  std::array<double, kResources> rates{};  // a second, with bytes as bits; 0 for a resource that it lacks
  bool serial = false;

  // In picoseconds: the slowest resource's time or, if they are serial, the sum.
  double variable_time(const Demand& demand) const;
};

// And the greatest is its inverse.
inline constexpr double kLeastScale = 1e-15;

struct Calibration {
  std::string target;
  double scale = 1;
  Picos offset{};
  bool relative = false;  // fitted to relative errors, and not by ordinary least squares
  std::int64_t observations = 0;
  std::string digest;  // of the observations, so that they are not taken for held-out ones

  double apply(double analytic) const;
};

// One value as the file gives it, with where it comes from.
struct LabelledValue {
  std::string key;
  std::string text;
  std::string basis;  // "protocol", "assumed" or "fitted"
  std::string note;
};

struct Component {
  std::string name;
  std::string description;
  std::uint32_t lanes = 1;
  // Its own costs, then those of the components that it is made of. Their fixed costs add up, and the
  // slowest of them sets the variable time.
  std::vector<Costs> parts;
  std::optional<Calibration> calibration;
  std::vector<LabelledValue> values;

  bool has_rate(std::size_t resource) const;
  // Empty if it has a rate for all of the demand, and otherwise the complaint.
  std::string missing_rate(const Demand& demand) const;
  // In picoseconds: by equation 1 alone, and with the calibration if there is one.
  double analytic_time(const Demand& demand) const;
  double predicted_time(const Demand& demand) const;
};

struct Profile {
  std::string name;
  std::string file;
  std::string text;  // as it was read, so that saving a calibration keeps the comments
  std::vector<Component> components;

  // `place` begins the message if there is no such component.
  const Component& component(std::string_view wanted, std::string_view place) const;
};

Profile parse_profile(std::string text, const std::string& file);
// With no path, the shipped profile.
Profile load_profile(const std::optional<std::string>& path);

// The profile's text with these calibrations, by component, in place of any that they had.
std::string with_calibrations(const Profile& profile, const std::map<std::string, Calibration>& calibrations);

std::string profile_table(const Profile& profile);
std::string profile_json(const Profile& profile);

}  // namespace cnuas::predict::timing
