#pragma once

#include "predict/timing/profile.h"
#include "predict/timing/scheduler.h"

namespace cnuas::predict::timing {

// Reads a file of pipelines, and gives each stage its time under the profile.
Workload read_pipelines(const TomlValue& file, const Profile& profile);

}  // namespace cnuas::predict::timing
