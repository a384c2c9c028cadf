// `exec` and `run`, which start users' programs and pass on their exit status.
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <iostream>

#include "base/error.h"
#include "cli/kit/lab_options.h"
#include "cli/lab/guest_commands.h"
#include "cli/lab/host_task.h"
#include "cli/lab/lab_commands.h"
#include "cli/lab/management_wait.h"
#include "lab/control/blade_environment.h"
#include "lab/control/client.h"
#include "os/process.h"
#include "rdma/host/protocol.h"

namespace cnuas::cli {
namespace {

using lab::LabDirectory;

// The program takes this process's place, so that signals, debuggers and the exit status need no go-between.
int exec_on_blade(const Arguments& arguments) {
  const std::vector<std::string>& command = arguments.list("COMMAND");
  const std::string blade = *arguments.text("BLADE");
  const LabDirectory directory = LabDirectory::from_environment();
  const std::optional<lab::Agent> agent = lab::enter_blade(directory, blade);
  if (arguments.has("--trace")) {
    if (agent && !agent->on_another_host)
      throw InputError("{0} is a guest, which --trace cannot see into; try `cnuas capture {0}`", blade);
    setenv(rdma::host::kTraceVariable, "1", 1);
  }
  if (agent) return exec_through_agent(blade, *agent, command);
  lab::move_to_blade(directory, blade);
  if (const auto reason = lab::why_shim_cannot_reach(command.front())) {
    fmt::print(stderr,
               "cnuas: warning: {} {}, so the shim is not loaded into it and it will see no adapter\n",
               command.front(), *reason);
  }
  os::exec_command(command);
}

// Runs the command, and hands it the signals that would otherwise end us before we have cleared up.
int supervise(const std::vector<std::string>& command) {
  sigset_t awaited;
  sigset_t original;
  sigemptyset(&awaited);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2})
    sigaddset(&awaited, signal);
  sigprocmask(SIG_BLOCK, &awaited, &original);
  const pid_t child = os::fork_child([&] {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    sigprocmask(SIG_SETMASK, &original, nullptr);
    os::exec_command(command);
  });

  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t cause{};
    const int signal = sigwaitinfo(&awaited, &cause);
    // What comes from the terminal has reached the child already.
    if (signal > 0 && signal != SIGCHLD && cause.si_code != SI_KERNEL) kill(child, signal);
  }
  return os::shell_status(status);
}

// The log is about to go with the directory.
void show_log_if_crashed(const LabDirectory& directory, pid_t daemon) {
  int status = 0;
  if (waitpid(daemon, &status, WNOHANG) != daemon || status == 0) return;
  std::cerr << "cnuas: the lab's daemon ended early, with status " << os::shell_status(status)
            << "; its log:\n"
            << std::ifstream(directory.log_file()).rdbuf();
}

// If we are killed outright, the daemon sees its lifeline close and does the clearing up.
int run_in_private_lab(const Arguments& arguments) {
  const std::vector<std::string>& command = arguments.list("COMMAND");
  read_lab_options(arguments);
  const std::optional<mesh::Task> task = read_task(arguments);
  task ? find_host_daemon() : lab::find_daemon().native();
  std::vector<std::string> daemon_arguments = repeat_lab_options(arguments);
  daemon_arguments.insert(daemon_arguments.begin(), "--temporary");

  const LabDirectory directory = LabDirectory::make_temporary();
  lab::StartedDaemon daemon =
      task ? start_host(directory, arguments, *task, true) : lab::start_daemon(directory, daemon_arguments);
  int status = daemon.exit_status;
  if (status == 0 && task && task->seat.host != 0) {
    status = stay_with_host(directory, daemon);
    lab::end_programs_on_blades(directory);
  } else if (status == 0) {
    lab::leave_blade();
    boot_guests(directory, true);
    await_management(directory, true);
    setenv(lab::kDirectoryVariable, directory.path().c_str(), 1);
    put_cnuas_on_path();
    status = supervise(command);
    show_log_if_crashed(directory, daemon.pid);
    lab::end_programs_on_blades(directory);
  }
  lab::stop_daemon(directory, true);
  daemon.lifeline = os::Fd();
  // Reaped here, because a container's first process often reaps nothing.
  if (daemon.pid != 0) waitpid(daemon.pid, nullptr, 0);
  return status;
}

}  // namespace

void put_cnuas_on_path() {
  const char* path = std::getenv("PATH");
  const std::string here = os::own_executable().parent_path();
  setenv("PATH", fmt::format("{}:{}", here, path != nullptr ? path : "/usr/bin:/bin").c_str(), 1);
}

void add_program_commands(std::vector<Command>& commands) {
  const Option command{"COMMAND", "A program and its arguments, after --", Option::Kind::kCommand};
  commands.push_back({"exec",
                      "Run a program on a blade",
                      {{.names = "BLADE", .help = "A blade's name, such as a0", .required = true},
                       {"--trace", "Log its verbs and completions on standard error", Option::Kind::kFlag},
                       command},
                      exec_on_blade});
  commands.push_back({"run", "Start a private lab, run a command, and then remove the lab",
                      lab_options_and(split_options_and({command})), run_in_private_lab});
}

}  // namespace cnuas::cli
