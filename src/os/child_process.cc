#include "os/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "os/process.h"

namespace cnuas::os {
namespace {

constexpr int kMillisecondsToStop = 3000;

void close_all_but(std::vector<int> kept) {
  std::sort(kept.begin(), kept.end());
  unsigned first = STDERR_FILENO + 1;
  for (const int fd : kept) {
    close_range(first, fd - 1, 0);
    fcntl(fd, F_SETFD, 0);
    first = fd + 1;
  }
  close_range(first, ~0U, 0);
}

void connect_streams(const ChildSpec& spec) {
  dup2(spec.input >= 0 ? spec.input : checked(open("/dev/null", O_RDWR), "open /dev/null"), STDIN_FILENO);
  if (!spec.log.empty()) {
    const int log = checked(open(spec.log.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600), "write " + spec.log);
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(log, stream);
  }
  if (spec.output >= 0) dup2(spec.output, STDOUT_FILENO);
  if (spec.errors >= 0) dup2(spec.errors, STDERR_FILENO);
}

void become(const ChildSpec& spec, pid_t parent) {
  prctl(PR_SET_PDEATHSIG, spec.stop_signal);
  if (getppid() != parent) return;
  // Out of the terminal's reach, so that Ctrl-C stops the parent, and the parent stops its children in order.
  if (spec.is_users_command) {
    setsid();
    for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  } else {
    setpgid(0, 0);
  }
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  if (!spec.directory.empty()) checked(chdir(spec.directory.c_str()), "enter " + spec.directory.native());
  connect_streams(spec);
  close_all_but(spec.inherited);
  for (const std::string& entry : spec.environment) putenv(const_cast<char*>(entry.c_str()));
  spec.body ? spec.body() : exec_command(spec.command);
}

}  // namespace

ChildProcess::ChildProcess(const ChildSpec& spec)
    : stop_signal_(spec.stop_signal),
      signals_group_(spec.is_users_command),
      pid_(fork_child([&spec, parent = getpid()] { become(spec, parent); })),
      process_(static_cast<int>(syscall(SYS_pidfd_open, pid_, 0))) {
  if (process_) return;
  const int error = errno;
  signal(SIGKILL);
  wait_for_exit(pid_);
  errno = error;
  throw_errno("watch a process");
}

ChildProcess::~ChildProcess() {
  if (status_) return;
  signal(stop_signal_);
  pollfd ended{.fd = process_.get(), .events = POLLIN};
  if (poll(&ended, 1, kMillisecondsToStop) != 1) signal(SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
}

void ChildProcess::signal(int number) const {
  if (status_) return;
  // The group does not exist until the child has run a little.
  if (!signals_group_ || kill(-pid_, number) != 0) kill(pid_, number);
}

std::optional<int> ChildProcess::wait_status() {
  if (int status = 0; !status_ && checked(waitpid(pid_, &status, WNOHANG), "wait for a process") == pid_)
    status_ = status;
  return status_;
}

}  // namespace cnuas::os
