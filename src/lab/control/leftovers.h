// Programs that were started on a lab's blades, and have outlived it. They are the user's, so they are named
// and not ended. A server among them would pass for one of the next lab's.
#pragma once

#include <sys/types.h>

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "lab/control/lab_directory.h"

namespace cnuas::lab {

// Unlike the command line, this can be read without waiting for the process.
std::string name_of_process(pid_t pid);
// A process chooses its own name, and a terminal should not obey it.
std::string printable_name(std::string name);

class Leftovers {
 public:
  // For when no program of a present lab can be running: before it is up, or after it has gone.
  explicit Leftovers(const LabDirectory& directory);

  // Gives a command's result "left_over", if any still run: each with its "pid", its "name" and the blade
  // that it "was_on".
  nlohmann::json added_to(nlohmann::json result) const;

 private:
  struct Process {
    pid_t pid = 0;
    std::string started;  // tells it from a later process with its id
    std::string blade;
  };
  std::vector<Process> processes_;
};

// The lines that name those in a result's "left_over"; empty if there are none.
std::string render_leftovers(const nlohmann::json& result);

}  // namespace cnuas::lab
