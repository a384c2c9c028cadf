// A helper process that is watched on the event loop, and does not outlive this one.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "os/event_loop.h"

namespace cnuas::os {

struct ChildSpec {
  std::vector<std::string> command;
  std::filesystem::path directory;
  std::string log;                       // in that directory; it gets both outputs, after what it held before
  std::vector<std::string> environment;  // additions, as NAME=VALUE
  int input = -1;
  int output = -1;             // in place of the log, which still gets errors
  std::vector<int> inherited;  // at the same numbers; no other descriptor is
  int stop_signal = SIGKILL;
  std::function<void()> body;  // in place of a command
};

class Child {
 public:
  // `on_exit` gets the status as a shell gives it, unless stop() was called. It may destroy the child.
  Child(EventLoop& loop, const ChildSpec& spec, std::function<void(int)> on_exit);
  // Stops it and waits, which takes no time once it has exited.
  ~Child();

  pid_t pid() const { return pid_; }  // 0 once it has exited
  // Does not wait.
  void stop();

  // The last few lines of its log, each on a new line and indented, to end a message with.
  std::string last_words() const;

 private:
  void reap();

  std::filesystem::path log_;
  int stop_signal_;
  std::function<void(int)> on_exit_;
  pid_t pid_;
  Fd process_;
  std::optional<Watch> exit_;
};

// Where the program is, on PATH or in the system's own folders. Throws Failure, naming the package, if
// nowhere.
std::filesystem::path find_program(const std::string& name, const std::string& package);

}  // namespace cnuas::os
