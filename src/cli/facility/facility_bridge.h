#pragma once

#include <filesystem>
#include <optional>

#include "predict/facility/campus.h"

namespace cnuas::cli {

struct BridgeSettings {
  std::filesystem::path scene;
  double interval_seconds = 0;
  std::optional<double> duration_seconds;  // without it, until a signal
};

// Records the shelves of the running lab into the campus's scene. The file is whole at every moment.
void run_bridge(const predict::facility::Campus& campus, const BridgeSettings& settings);

}  // namespace cnuas::cli
