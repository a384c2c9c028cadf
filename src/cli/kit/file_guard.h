// Keeps a slip on the command line from costing the user a file.
#pragma once

#include "cli/kit/command.h"

namespace cnuas::cli {

struct NamedPath {
  std::string option;
  std::string path;
};
// Refuses an output that is one of the inputs, or another output, under any of its names.
void refuse_overwriting(const std::vector<std::string>& inputs, const std::vector<NamedPath>& outputs);

// For commands whose positionals and --profile are the files that they read. Each then first refuses an input
// that is given twice, or that one of the `outputs` options names.
std::vector<Command> guarding_files(std::vector<Command> commands, const std::vector<std::string>& outputs);

}  // namespace cnuas::cli
