// A helper process that is watched on the event loop, and does not outlive this one.
#pragma once

#include "os/child_process.h"
#include "os/event_loop.h"

namespace cnuas::os {

class Child {
 public:
  // `on_exit` gets the status as a shell gives it, unless stop() was called. It may destroy the child.
  Child(EventLoop& loop, const ChildSpec& spec, std::function<void(int)> on_exit);

  pid_t pid() const { return process_.pid(); }  // 0 once it has exited
  // Neither waits, but destroying it stops it and does.
  void stop();
  void signal(int number) const { process_.signal(number); }

  // The last few lines of its log, each on a new line and indented, to end a message with.
  std::string last_words() const;

 private:
  void reap();

  std::filesystem::path log_;
  int stop_signal_;
  std::function<void(int)> on_exit_;
  ChildProcess process_;
  std::optional<Watch> exit_;
};

// Where the program is, on PATH or in the system's own folders. Throws Failure, naming the package, if
// nowhere.
std::filesystem::path find_program(const std::string& name, const std::string& package);

}  // namespace cnuas::os
