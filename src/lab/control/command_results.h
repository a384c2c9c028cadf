// The results of the commands on a lab that are written by hand, and are not operations.
#pragma once

#include "lab/control/blade_operations.h"

namespace cnuas::lab {

struct DownReport {
  bool was_up = false;
};

struct BladePowerState {
  std::string blade;
  OneOf<kMachineStateNames> state;
};

inline constexpr std::array<std::string_view, 3> kVerdictNames{"ok", "warning", "failed"};

struct DoctorFinding {
  std::string check;
  OneOf<kVerdictNames> verdict;
  std::string detail;
};

struct DoctorReport {
  bool healthy = true;
  std::vector<DoctorFinding> checks;
};

struct CaptureTotals {
  std::uint64_t frames = 0;
  std::uint64_t dropped = 0;
};

// What each command prints with --json, by the command's words: these, and every operation that has a
// command.
std::map<std::string, const Shape*> command_results();

}  // namespace cnuas::lab
