// Guest blades, from the side of `cnuas`: all that is too slow for the daemon, or needs the user's terminal.
#pragma once

#include "cli/kit/command.h"
#include "lab/control/client.h"

namespace cnuas::cli {

void add_guest_commands(std::vector<Command>& commands);

// For a lab that has just come up. Returns when its guests take commands, or ends the lab and throws.
void boot_guests(const lab::LabDirectory& directory, bool temporary);

using OutputSink = std::function<void(std::string_view)>;

// Gives the program's exit status, or dies of the signal that it died of. If it fails, says why first.
// Its standard output goes to `output`, or else to ours.
int exec_through_agent(const std::string& blade, const lab::Agent& agent,
                       const std::vector<std::string>& command, const OutputSink& output = {});

// Passes keys to the socket and its output to the terminal, until Ctrl-].
void attach_terminal(const std::filesystem::path& socket);

}  // namespace cnuas::cli
