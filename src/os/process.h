// Child processes, for programs with one thread.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "os/fd.h"

namespace cnuas::os {

// Runs `body` in a child, which then exits: with 0, or after printing an exception, with 1.
pid_t fork_child(const std::function<void()>& body);

// Becomes the command, which is looked for on PATH. If that fails it says why and exits as a shell would:
// with 127 if there is no such command, and otherwise 126.
[[noreturn]] void exec_command(const std::vector<std::string>& command);

// As a shell gives it: the exit status, or 128 plus the number of the fatal signal.
int shell_status(int wait_status);
int wait_for_exit(pid_t child);

struct CommandResult {
  int status = 0;
  std::string output;  // standard output and standard error together
};
CommandResult run_command(const std::vector<std::string>& command);

// Both ends block, and are closed on exec.
std::pair<Fd, Fd> make_socket_pair(int type);

// From now on SIGINT, SIGTERM and SIGHUP do nothing but make the descriptor readable.
Fd catch_stop_signals();

std::filesystem::path own_executable();
// Another file of the product, by its path from this executable's folder. Throws Failure if it is not there.
// `remedy` is the command of ./dev that builds it.
std::filesystem::path find_beside_us(const std::filesystem::path& relative, const char* remedy = "build");

// The processor time that it has used, or 0 if it has gone.
double cpu_seconds_of(pid_t process);

// Those of our user's processes that were started with an environment entry that begins with `prefix`, and
// the rest of that entry.
std::map<pid_t, std::string> processes_with_environment(const std::string& prefix);

}  // namespace cnuas::os
