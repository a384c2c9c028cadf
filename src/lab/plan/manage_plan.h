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
  std::map<std::string, std::string> machines;  // by the BMC's name
};

// What a BMC runs on: one of these, or else the absolute path of a flash image for the AST2600.
inline constexpr char kOnHost[] = "host";
inline constexpr char kOnAst2600[] = "ast2600";
std::string machine_of_bmc(const ManagePlan& manage, const std::string& name);

inline std::string bmc_of_switch(const std::string& rack) { return rack + "-tor"; }

// What the command line says.
struct ManageOptions {
  bool enabled = false;  // each of the next two implies it
  std::optional<ShelfEmulator> shelf;
  std::vector<std::pair<std::string, std::string>> machines;
  bool only_some_blades = false;  // and so the file may name BMCs that are left out
};

// `plan` is whole but for this part. Throws InputError.
ManagePlan plan_management(const TomlValue& lab, const ManageOptions& options, const LabPlan& plan);

}  // namespace cnuas::lab
