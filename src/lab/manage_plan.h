// The part of a plan that `--manage` and a lab file's [manage] table decide.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/toml_reader.h"

namespace cnuas::lab {

struct LabPlan;

// A shelf is twelve processes and a BMC four or five, so these keep a large lab from swamping the machine.
inline constexpr std::size_t kMaxManagedRacks = 16;
inline constexpr std::size_t kMaxManagedBlades = 256;

enum class ShelfEmulator { kQemu, kRenode };

inline const std::vector<std::string_view> kShelfEmulatorNames{"qemu", "renode"};
inline std::string_view name_of(ShelfEmulator emulator) {
  return kShelfEmulatorNames[static_cast<std::size_t>(emulator)];
}

struct ManagePlan {
  bool enabled = false;
  ShelfEmulator shelf = ShelfEmulator::kQemu;
};

// What the command line says.
struct ManageOptions {
  bool enabled = false;
};

// `plan` is whole but for this part. Throws InputError.
ManagePlan plan_management(const TomlValue& lab, const ManageOptions& options, const LabPlan& plan);

}  // namespace cnuas::lab
