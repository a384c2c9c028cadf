// The options that choose a lab, shared by `up`, `run`, `lab check` and cnuasd.
#pragma once

#include "cli/kit/command.h"
#include "lab/plan/lab_file.h"

namespace cnuas::cli {

// The lab's options, then `more`.
std::vector<Option> lab_options_and(const std::vector<Option>& more);
lab::LabOptions read_lab_options(const Arguments& arguments);
// The same again as words, for cnuasd's command line.
std::vector<std::string> repeat_lab_options(const Arguments& arguments);

}  // namespace cnuas::cli
