#include "os/child.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <fstream>
#include <sstream>

#include "base/error.h"
#include "os/process.h"

namespace cnuas::os {
namespace {

constexpr int kMillisecondsToStop = 3000;
constexpr std::size_t kLastLines = 8;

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

void become(const ChildSpec& spec, pid_t parent) {
  prctl(PR_SET_PDEATHSIG, spec.stop_signal);
  if (getppid() != parent) return;
  // Out of the terminal's reach, so that Ctrl-C stops the parent, and the parent stops its children in order.
  setpgid(0, 0);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  checked(chdir(spec.directory.c_str()), "enter " + spec.directory.native());
  const int nothing = checked(open("/dev/null", O_RDWR), "open /dev/null");
  const int log = checked(open(spec.log.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600), "write " + spec.log);
  dup2(spec.input >= 0 ? spec.input : nothing, STDIN_FILENO);
  dup2(spec.output >= 0 ? spec.output : log, STDOUT_FILENO);
  dup2(log, STDERR_FILENO);
  close_all_but(spec.inherited);
  for (const std::string& entry : spec.environment) putenv(const_cast<char*>(entry.c_str()));
  spec.body ? spec.body() : exec_command(spec.command);
}

}  // namespace

Child::Child(EventLoop& loop, const ChildSpec& spec, std::function<void(int)> on_exit)
    : log_(spec.directory / spec.log),
      stop_signal_(spec.stop_signal),
      on_exit_(std::move(on_exit)),
      pid_(fork_child([&spec, parent = getpid()] { become(spec, parent); })),
      process_(static_cast<int>(checked(syscall(SYS_pidfd_open, pid_, 0), "watch a process"))) {
  exit_.emplace(loop, process_.get(), EPOLLIN, [this](std::uint32_t) { reap(); });
}

Child::~Child() {
  if (pid_ == 0) return;
  stop();
  pollfd ended{.fd = process_.get(), .events = POLLIN};
  if (poll(&ended, 1, kMillisecondsToStop) != 1) kill(pid_, SIGKILL);
  reap();
}

void Child::stop() {
  on_exit_ = nullptr;
  if (pid_ != 0) kill(pid_, stop_signal_);
}

void Child::reap() {
  exit_.reset();
  const int status = wait_for_exit(std::exchange(pid_, 0));
  if (const auto tell = std::exchange(on_exit_, nullptr)) tell(status);
}

std::string Child::last_words() const {
  constexpr std::streamoff kTail = 4096;
  std::ifstream log(log_, std::ios::ate);
  log.seekg(std::max<std::streamoff>(0, log.tellg() - kTail));
  std::deque<std::string> lines;
  for (std::string line; std::getline(log, line);) {
    std::erase_if(line, [](unsigned char letter) { return std::iscntrl(letter) != 0; });
    if (!line.empty()) lines.push_back(line);
    if (lines.size() > kLastLines) lines.pop_front();
  }
  std::string words;
  for (const std::string& line : lines) words += "\n  " + line;
  return words;
}

std::filesystem::path find_program(const std::string& name, const std::string& package) {
  const char* path = std::getenv("PATH");
  std::istringstream folders(std::string(path != nullptr ? path : "") + ":/usr/bin:/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    const std::filesystem::path candidate = std::filesystem::path(folder) / name;
    if (access(candidate.c_str(), X_OK) == 0) return std::filesystem::absolute(candidate);
  }
  throw Failure("{} is missing; install {}", name, package);
}

}  // namespace cnuas::os
