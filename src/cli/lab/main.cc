#include "cli/kit/command.h"
#include "cli/lab/decode_command.h"
#include "cli/lab/guest_commands.h"
#include "cli/lab/lab_commands.h"

// The commands that are programs of their own: see cnuas_part() in CMakeLists.txt.
constexpr std::pair<const char*, const char*> kParts[] = {
    {"serve", "Serve the web UI, REST and metrics on loopback"},
    {"launch", "Start one rank of a program on each accelerator"},
    {"sim", "Simulate training traces packet by packet; needs no lab"},
    {"timing", "Estimate times from a profile, and calibrate it; needs no lab"},
    {"facility", "Size and draw a data-centre campus, and feed it from a lab"},
};

int main(int argc, char** argv) {
  std::vector<cnuas::cli::Command> commands;
  cnuas::cli::add_lab_commands(commands);
  cnuas::cli::add_program_commands(commands);
  cnuas::cli::add_wait_command(commands);
  cnuas::cli::add_launcher_commands(commands);
  cnuas::cli::add_guest_commands(commands);
  cnuas::cli::add_capture_command(commands);
  commands.push_back(cnuas::cli::decode_command());
  cnuas::cli::add_doctor_command(commands);
  cnuas::cli::add_demo_command(commands);
  for (const auto& [word, summary] : kParts) commands.push_back({word, summary, {}, {}, true});
  return cnuas::cli::run_program("cnuas", "An AI/HPC rack in software.", commands, argc, argv);
}
