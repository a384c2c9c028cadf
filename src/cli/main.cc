#include "cli/command.h"

int main(int argc, char** argv) {
  std::vector<cnuas::cli::Command> commands;
  return cnuas::cli::run_program("cnuas", "An AI/HPC rack in software.", commands, argc, argv);
}
