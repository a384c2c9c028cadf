// The commands that work on a lab.
#pragma once

#include "cli/kit/command.h"

namespace cnuas::cli {

inline const Option kJsonOption{.names = "--json", .help = "Print JSON", .kind = Option::Kind::kFlag};

// up, down and the lab group, and a command for each of the service's operations.
void add_lab_commands(std::vector<Command>& commands);
// exec and run.
void add_program_commands(std::vector<Command>& commands);
// mpirun and rsh.
void add_launcher_commands(std::vector<Command>& commands);
void put_cnuas_on_path();
void add_wait_command(std::vector<Command>& commands);
void add_capture_command(std::vector<Command>& commands);
void add_doctor_command(std::vector<Command>& commands);
void add_demo_command(std::vector<Command>& commands);

}  // namespace cnuas::cli
