// What the files of `cnuas sim` share.
#pragma once

#include "cli/kit/command.h"
#include "cli/kit/file_guard.h"
#include "predict/scenario/scenario.h"

namespace cnuas::cli {

predict::Cabling read_cabling(const std::string& path);
// `own`, and then the options that give a fabric and change settings.
std::vector<Option> fabric_options(std::vector<Option> own);
void read_fabric_options(const Arguments& arguments, predict::Request& request);
// The options that say what to simulate, and then `more`.
std::vector<Option> request_options(const std::vector<Option>& more);
predict::Request read_request(const Arguments& arguments);
void print_notes(const predict::Notes& notes);
predict::Scenario load_with_notes(const predict::Request& request);

Option estimate_option();
// Whether --estimate is given. If so, refuses the options that need every packet.
bool wants_estimate(const Arguments& arguments,
                    std::initializer_list<const char*> need_every_packet = {"--no-shortcuts"});
// Of a whole run. Throws InputError if the scenario cannot be estimated, and Failure if it gets stuck.
predict::Result estimate_to_end(const predict::Scenario& scenario, const predict::EngineOptions& options,
                                const predict::Simulation::Observers& observers = {});

int usable_cores();

Command sim_bench_command();
Command sim_run_command();
Command sim_system_command();
Command sim_sweep_command();
Command sim_topology_command();
Command sim_trace_command();

}  // namespace cnuas::cli
