#include "cli/sim_commands.h"

int main(int argc, char** argv) {
  std::vector<cnuas::cli::Command> commands;
  cnuas::cli::add_sim_commands(commands);
  return cnuas::cli::run_part(commands, argc, argv);
}
