// Programs that were started on a lab's blades, and have outlived it. They are the user's, so they are named
// and not ended. A server among them would pass for one of the next lab's.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/record.h"
#include "lab/control/lab_directory.h"

namespace cnuas::lab {

// Unlike the command line, this can be read without waiting for the process.
std::string name_of_process(pid_t pid);
// A process chooses its own name, and a terminal should not obey it.
std::string printable_name(std::string name);

struct LeftOver {
  pid_t pid = 0;
  std::string name;
  std::string was_on;  // a blade

  bool operator==(const LeftOver&) const = default;
};

// A result has this member only if there are some.
using LeftOverList = Omittable<std::vector<LeftOver>>;

class Leftovers {
 public:
  // For when no program of a present lab can be running: before it is up, or after it has gone.
  explicit Leftovers(const LabDirectory& directory);

  LeftOverList still_running() const;

 private:
  struct Process {
    pid_t pid = 0;
    std::string started;  // tells it from a later process with its id
    std::string blade;
  };
  std::vector<Process> processes_;
};

// Adds those of `more` that `list` lacks.
void add_leftovers(LeftOverList& list, const LeftOverList& more);
// The lines that name them; empty if there are none.
std::string render_leftovers(const LeftOverList& list);

}  // namespace cnuas::lab
