// How a process comes to be on a blade: by its environment, which its children inherit.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "lab/control/lab_directory.h"

namespace cnuas::lab {

// In a blade's directory.
inline constexpr char kAcceleratorSocket[] = "gpu.sock";
// These two are there if the blade has its own network. Whoever connects is sent the user namespace and the
// network namespace.
inline constexpr char kNetworkSocket[] = "network.sock";
inline constexpr char kSystemHostsFile[] = "etc-hosts";

// Where the other parts are, given where this executable is. They throw Failure if the file is not there.
std::filesystem::path find_daemon();
std::filesystem::path find_shim();

// From the next exec on, this process is on the blade, whichever it was on before. The blade must be entered.
void move_to_blade(const LabDirectory& directory, const std::string& blade);
// From the next exec on, it is on none.
void leave_blade();

// Why the shim will not be loaded into the command, if its file shows that it will not.
std::optional<std::string> why_shim_cannot_reach(const std::string& command);

// Every process on one of the lab's blades, with the blade's name.
std::map<pid_t, std::string> programs_on_blades(const LabDirectory& directory);
// Sends them SIGTERM.
void end_programs_on_blades(const LabDirectory& directory);

}  // namespace cnuas::lab
