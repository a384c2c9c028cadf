#include "cli/command.h"
#include "cli/decode_command.h"

int main(int argc, char** argv) {
  std::vector<cnuas::cli::Command> commands;
  commands.push_back(cnuas::cli::decode_command());
  return cnuas::cli::run_program("cnuas", "An AI/HPC rack in software.", commands, argc, argv);
}
