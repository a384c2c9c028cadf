#include "lab/control/leftovers.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "lab/control/blade_environment.h"

namespace cnuas::lab {
namespace {

std::string read_about(pid_t pid, const char* file) {
  std::string text;
  std::getline(std::ifstream(fmt::format("/proc/{}/{}", pid, file)), text, '\0');
  return text;
}

// Empty once it has ended. See proc(5): the state is the first field after the name, and this the twentieth.
std::string start_time_of(pid_t pid) {
  const std::string status = read_about(pid, "stat");
  std::istringstream fields(status.substr(status.rfind(')') + 1));
  std::string field;
  if (!(fields >> field) || field == "Z" || field == "X") return "";
  for (int count = 1; count < 20; ++count) fields >> field;
  return field;
}

}  // namespace

std::string name_of_process(pid_t pid) {
  const std::string name = read_about(pid, "comm");
  return name.substr(0, name.size() - 1);
}

std::string printable_name(std::string name) {
  for (char& letter : name) {
    if (letter < ' ' || letter > '~') letter = '?';
  }
  return name;
}

Leftovers::Leftovers(const LabDirectory& directory) {
  for (const auto& [pid, blade] : programs_on_blades(directory)) {
    // A shell on one of the old blades may be what has run `cnuas up`.
    if (pid == getpid() || name_of_process(pid) == "cnuas") continue;
    if (std::string started = start_time_of(pid); !started.empty())
      processes_.push_back({pid, std::move(started), blade});
  }
}

LeftOverList Leftovers::still_running() const {
  std::vector<LeftOver> running;
  for (const auto& [pid, started, blade] : processes_) {
    if (start_time_of(pid) == started) running.push_back({pid, name_of_process(pid), blade});
  }
  return running.empty() ? LeftOverList() : LeftOverList(std::move(running));
}

void add_leftovers(LeftOverList& list, const LeftOverList& more) {
  if (!more) return;
  if (!list) list.emplace();
  for (const LeftOver& process : *more) {
    if (std::ranges::count(*list, process) == 0) list->push_back(process);
  }
}

std::string render_leftovers(const LeftOverList& list) {
  if (!list) return "";
  std::string text, pids;
  for (const LeftOver& process : *list) {
    text += fmt::format("  {} (pid {}), which was started on {}\n", printable_name(process.name), process.pid,
                        printable_name(process.was_on));
    pids += fmt::format(" {}", process.pid);
  }
  return fmt::format("Left over from a lab that has ended, and still running:\n{}To end them: kill{}\n", text,
                     pids);
}

}  // namespace cnuas::lab
