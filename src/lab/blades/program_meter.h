// Finds the programs on host-mode blades, to see how busy they are or to signal them. That means reading
// through /proc, which is too slow for the data thread, so a small process of its own does it.
#pragma once

#include <deque>
#include <map>

#include "lab/control/lab_directory.h"
#include "os/child.h"
#include "os/serial_line.h"

namespace cnuas::lab {

class ProgramMeter {
 public:
  ProgramMeter(os::EventLoop& loop, const LabDirectory& directory) : loop_(loop), directory_(directory) {}

  // Starts that process. Until then the meter finds no programs.
  void start();

  // Begins a new measurement, unless one is under way.
  void sample();
  // How many cores the blade's programs kept busy between the last two samples.
  double busy_cores(const std::string& blade) const;

  // `done` is told whether the blade had any programs.
  void signal(const std::string& blade, int number, std::function<void(bool)> done);

 private:
  bool is_running() const { return process_ && process_->pid() != 0; }
  void take_reply(std::string_view reply);

  os::EventLoop& loop_;
  const LabDirectory& directory_;
  std::map<std::string, double> busy_cores_;
  std::deque<std::function<void(std::string_view)>> awaited_;
  std::optional<os::Child> process_;
  std::optional<os::SerialLine> line_;
};

}  // namespace cnuas::lab
