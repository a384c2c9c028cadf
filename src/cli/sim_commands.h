#pragma once

#include "cli/command.h"

namespace cnuas::cli {

// `cnuas sim` and the commands under it.
void add_sim_commands(std::vector<Command>& commands);

}  // namespace cnuas::cli
