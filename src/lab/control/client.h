// A lab's daemon as seen from another process.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/record.h"
#include "lab/control/lab_directory.h"

namespace cnuas::lab {

// Runs an operation of operation.h, and gives its result's JSON. Throws what the handler threw, or a Failure
// that says why there is no lab.
std::string call_for_json(const LabDirectory& directory, std::string_view operation,
                          const NamedValues& arguments);
// The same, but they give the result itself.
AnyValue call(const LabDirectory& directory, std::string_view operation, const NamedValues& arguments);
template <typename Result>
Result call(const LabDirectory& directory, std::string_view operation, const NamedValues& arguments = {}) {
  return std::move(call(directory, operation, arguments).as<Result>());
}

// The lab's blades that a name or a range stands for. Throws InputError.
std::vector<std::string> blades_in_range(const LabDirectory& directory, const std::string& word);

// What starts programs on a blade that this process cannot move to: a guest, or one on another host.
struct Agent {
  std::string socket;
  bool on_another_host = false;
};

// The operations that are steps of `exec` and `capture`. The second gives nothing for another host's blade.
std::optional<Agent> enter_blade(const LabDirectory& directory, const std::string& blade);
std::optional<std::uint64_t> adapter_to_capture(const LabDirectory& directory, const std::string& blade,
                                                const std::optional<std::string>& device);

// For a program on a guest, which has no shim to ask: the id of the newest entry of `cnuas why`, and the text
// that explains the blade's entries after it.
std::uint64_t last_why_id(const LabDirectory& directory);
std::string explain_failure_since(const LabDirectory& directory, const std::string& blade, std::uint64_t id);

struct StartedDaemon {
  int exit_status = 0;  // if it is not 0, the daemon has said why and has gone
  pid_t pid = 0;
  os::Fd lifeline;  // see DaemonOptions::parent
};

// Returns when the lab is ready or has failed. `arguments` are for `program`, by default cnuasd.
StartedDaemon start_daemon(const LabDirectory& directory, const std::vector<std::string>& arguments,
                           const std::string& program = "");

// Returns when the daemon has gone and its state with it, killing one that does not obey. False if none ran.
bool stop_daemon(const LabDirectory& directory, bool temporary);

}  // namespace cnuas::lab
