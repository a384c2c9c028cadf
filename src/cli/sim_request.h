// What the files of `cnuas sim` share.
#pragma once

#include "cli/command.h"
#include "cli/file_guard.h"
#include "predict/scenario/scenario.h"

namespace cnuas::cli {

// The options that say what to simulate, and then `more`.
std::vector<Option> request_options(const std::vector<Option>& more);
predict::Request read_request(const Arguments& arguments);
void print_notes(const predict::Notes& notes);

int usable_cores();

Command sim_run_command();
Command sim_sweep_command();
Command sim_topology_command();
Command sim_trace_command();

}  // namespace cnuas::cli
