// The lab file's [dcb] and [[fault]] tables. They name switches, ports and blades, so they come after the
// rest.
#pragma once

#include "base/toml_reader.h"
#include "lab/plan/plan.h"

namespace cnuas::lab {

void read_dcb(const TomlValue& table, LabPlan& plan);
void read_faults(const std::vector<TomlValue>& tables, LabPlan& plan);

}  // namespace cnuas::lab
