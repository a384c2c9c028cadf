#include "os/process.h"

#include <fmt/core.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <fstream>

#include "base/error.h"
#include "base/out_of_memory.h"

namespace cnuas::os {

pid_t fork_child(const std::function<void()>& body) {
  std::fflush(nullptr);
  const pid_t child = checked(fork(), "start a process");
  if (child != 0) return child;
  try {
    body();
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}: {}\n", program_invocation_short_name, words_for(error));
    _exit(1);
  }
  _exit(0);
}

void exec_command(const std::vector<std::string>& command) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  execvp(words.front(), words.data());
  const int error = errno;
  fmt::print(stderr, "{}: cannot run {}: {}\n", program_invocation_short_name, command.front(),
             std::strerror(error));
  _exit(error == ENOENT ? 127 : 126);
}

int shell_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

int wait_for_exit(pid_t child) {
  int status = 0;
  checked(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)), "wait for a process");
  return shell_status(status);
}

CommandResult run_command(const std::vector<std::string>& command) {
  std::pair<Fd, Fd> ends = make_socket_pair(SOCK_STREAM);
  const pid_t child = fork_child([&] {
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(ends.second.get(), stream);
    exec_command(command);
  });
  ends.second = Fd();
  std::string output;
  std::array<char, 4096> piece{};
  for (ssize_t size = 0; (size = read(ends.first.get(), piece.data(), piece.size())) > 0;) {
    output.append(piece.data(), static_cast<std::size_t>(size));
  }
  return {wait_for_exit(child), output};
}

std::pair<Fd, Fd> make_socket_pair(int type) {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair");
  return {Fd(ends[0]), Fd(ends[1])};
}

Fd catch_stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM}) sigaddset(&signals, signal);
  struct sigaction hang_up {};
  sigaction(SIGHUP, nullptr, &hang_up);
  if (hang_up.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);  // nohup ignores it
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  return Fd(checked(signalfd(-1, &signals, SFD_CLOEXEC), "catch signals"));
}

std::filesystem::path own_executable() { return std::filesystem::read_symlink("/proc/self/exe"); }

std::filesystem::path find_beside_us(const std::filesystem::path& relative, const char* remedy) {
  std::filesystem::path path = (own_executable().parent_path() / relative).lexically_normal();
  if (exists(path)) return path;
  // An installed tree, which has no ./dev, lists the files of its optional parts: "PATH HOW TO GET IT".
  const std::filesystem::path tree = own_executable().parent_path().parent_path();
  std::ifstream parts(tree / "optional-parts");
  for (std::string start, advice; std::getline(parts >> start >> std::ws, advice);) {
    if (path.lexically_relative(tree).native().starts_with(start))
      throw Failure("{} is missing; {}", path.native(), advice);
  }
  throw Failure("{} is missing; build it with `./dev {}`", path.native(), remedy);
}

double cpu_seconds_of(pid_t process) {
  clockid_t clock{};
  timespec used{};
  if (clock_getcpuclockid(process, &clock) != 0 || clock_gettime(clock, &used) != 0) return 0;
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

std::map<pid_t, std::string> processes_with_environment(const std::string& prefix) {
  std::map<pid_t, std::string> found;
  for (const std::filesystem::path& process : std::filesystem::directory_iterator("/proc")) {
    const auto pid = static_cast<pid_t>(std::strtol(process.filename().c_str(), nullptr, 10));
    struct stat status {};
    if (pid <= 0 || stat(process.c_str(), &status) != 0 || status.st_uid != geteuid()) continue;
    std::ifstream environment(process / "environ");
    for (std::string entry; std::getline(environment, entry, '\0');) {
      if (!entry.starts_with(prefix)) continue;
      found[pid] = entry.substr(prefix.size());
      break;
    }
  }
  return found;
}

}  // namespace cnuas::os
