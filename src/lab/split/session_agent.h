#pragma once

#include <string>

namespace cnuas::lab::split {

// Does for one program on one of this host's blades what a guest's agent does, with standard input as the
// socket (cnuas_agent.h). If that closes first, or on SIGHUP, the program's process group is killed.
void run_session_agent(const std::string& blade);

}  // namespace cnuas::lab::split
