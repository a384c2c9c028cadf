#include "lab/control/leftovers.h"

#include <fmt/core.h>
#include <unistd.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "lab/control/blade_environment.h"

namespace cnuas::lab {
namespace {

using nlohmann::json;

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

json Leftovers::added_to(json result) const {
  for (const auto& [pid, started, blade] : processes_) {
    if (start_time_of(pid) == started)
      result["left_over"].push_back({{"pid", pid}, {"name", name_of_process(pid)}, {"was_on", blade}});
  }
  return result;
}

std::string render_leftovers(const json& result) {
  std::string text, pids;
  for (const json& process : result.value("left_over", json::array())) {
    text += fmt::format("  {} (pid {}), which was started on {}\n", printable_name(process["name"]),
                        process["pid"].dump(), printable_name(process["was_on"]));
    pids += " " + process["pid"].dump();
  }
  if (text.empty()) return "";
  return fmt::format("Left over from a lab that has ended, and still running:\n{}To end them: kill{}\n", text,
                     pids);
}

}  // namespace cnuas::lab
