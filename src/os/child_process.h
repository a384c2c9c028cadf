// A process that this one starts, and that does not outlive it. os::Child watches one on the event loop.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "os/fd.h"

namespace cnuas::os {

struct ChildSpec {
  std::vector<std::string> command;
  std::filesystem::path directory;  // ours, if empty
  // In that directory; it gets both outputs, after what it held before. With none, they go where ours do.
  std::string log;
  std::vector<std::string> environment;  // additions, as NAME=VALUE
  int input = -1;
  int output = -1;  // these two in place of the log
  int errors = -1;
  std::vector<int> inherited;  // at the same numbers; no other descriptor is
  int stop_signal = SIGKILL;
  // For a user's command, which begins as from a fresh login: in a session of its own, and with no signal
  // ignored. Signals go to its whole process group.
  bool is_users_command = false;
  std::function<void()> body;  // in place of a command
};

// The child gets the stop signal too when the thread that started it ends.
class ChildProcess {
 public:
  explicit ChildProcess(const ChildSpec& spec);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  // Sends the stop signal and waits, and after a few seconds kills it.
  ~ChildProcess();

  pid_t pid() const { return status_ ? 0 : pid_; }   // 0 once it has been seen to end
  int descriptor() const { return process_.get(); }  // readable once it has ended
  void signal(int number) const;
  // As from waitpid(), or nothing while it runs. Does not wait.
  std::optional<int> wait_status();

 private:
  int stop_signal_;
  bool signals_group_;
  pid_t pid_;
  Fd process_;
  std::optional<int> status_;
};

}  // namespace cnuas::os
