// Reads lab files, which docs/lab.md describes. Every fault is an InputError with file, line and remedy.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lab/plan/plan.h"

namespace cnuas::lab {

inline constexpr int kLabFileVersion = 1;

// What the command line says. Each overrides the key of the same name at the top of the file.
struct LabOptions {
  std::optional<std::string> file;  // if absent, the reference lab
  std::optional<rdma::LinkLayer> link_layer;
  std::optional<Network> network;
  std::vector<std::string> blades;  // if any, only these
  bool no_subnet_manager = false;
  std::optional<BladeMode> mode;
  std::vector<std::pair<std::string, BladeMode>> blade_modes;  // these override any key
  std::optional<std::string> kernel;
  std::optional<std::string> disk;
  ManageOptions manage;
  std::optional<PeerPath> peer_path;
  std::optional<std::size_t> hosts;  // to split the lab over
  std::size_t own_host = 0;
};

LabPlan load_plan(const LabOptions& options);
// The same from text in hand; `options.file` is then only for messages.
LabPlan parse_plan(std::string_view text, const LabOptions& options);

}  // namespace cnuas::lab
