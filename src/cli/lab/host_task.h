// What `up --split` and `run --split` do in each task: start its daemon, and stay for as long as that does.
#pragma once

#include "cli/kit/split_options.h"
#include "lab/control/client.h"

namespace cnuas::cli {

// Throws Failure if it has not been built.
std::string find_host_daemon();

// Returns when all the hosts are ready, or this one has failed.
lab::StartedDaemon start_host(const lab::LabDirectory& directory, const Arguments& arguments,
                              const mesh::Task& task, bool temporary);

// Returns when the daemon has gone, and gives the task's exit status. SIGINT, SIGTERM and SIGHUP end this
// host alone.
int stay_with_host(const lab::LabDirectory& directory, lab::StartedDaemon& daemon);

}  // namespace cnuas::cli
