#include "cli/lab/host_task.h"

#include <fmt/core.h>
#include <poll.h>

#include "cli/kit/lab_options.h"
#include "os/process.h"

namespace cnuas::cli {

lab::StartedDaemon start_host(const lab::LabDirectory& directory, const Arguments& arguments,
                              const mesh::Task& task, bool temporary) {
  std::vector<std::string> words = repeat_task(task);
  if (temporary) words.emplace_back("--temporary");
  for (std::string& word : repeat_lab_options(arguments)) words.push_back(std::move(word));
  mesh::leave_launcher();
  return lab::start_daemon(directory, words, find_host_daemon());
}

std::string find_host_daemon() { return os::find_beside_us("cnuas-hostd"); }

int stay_with_host(const lab::LabDirectory& directory, lab::StartedDaemon& daemon) {
  const os::Fd stop_signals = os::catch_stop_signals();
  std::array<pollfd, 2> waits{{{daemon.lifeline.get(), POLLIN, 0}, {stop_signals.get(), POLLIN, 0}}};
  while (poll(waits.data(), waits.size(), -1) < 0) continue;
  daemon.lifeline = os::Fd();
  const int status = os::wait_for_exit(std::exchange(daemon.pid, 0));
  if (status > 1)
    fmt::print(stderr, "cnuas: the daemon in {} ended with status {}\n", directory.path().native(), status);
  return status == 0 ? 0 : 1;
}

}  // namespace cnuas::cli
