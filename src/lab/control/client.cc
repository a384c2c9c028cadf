#include "lab/control/client.h"

#include <unistd.h>

#include <csignal>
#include <cstring>
#include <fstream>
#include <thread>

#include "base/error.h"
#include "lab/control/blade_environment.h"
#include "lab/control/blade_operations.h"
#include "lab/control/lab_operations.h"
#include "lab/control/log.h"
#include "lab/control/protocol.h"
#include "lab/control/why_operations.h"
#include "os/line_server.h"
#include "os/process.h"
#include "os/unix_peer.h"

namespace cnuas::lab {
namespace {

using namespace std::chrono_literals;

constexpr auto kPatience = 30s;
constexpr auto kPatienceToStop = 5s;

// Empty unless the last daemon there ended with an error.
std::string fatal_error_in_log(const LabDirectory& directory) {
  std::ifstream log(directory.log_file());
  for (std::string line; std::getline(log, line);) {
    if (const std::size_t at = line.find(kFatalError); at != std::string::npos)
      return line.substr(at + std::strlen(kFatalError));
    // What nothing can catch, such as running out of memory in a destructor, is said by os::run_main.
    for (const std::string_view daemon : {"cnuasd: ", "cnuas-hostd: "}) {
      if (line.starts_with(daemon)) return line.substr(daemon.size());
    }
  }
  return "";
}

[[noreturn]] void explain_silence(const LabDirectory& directory, int error) {
  const std::string& where = directory.path().native();
  if (error == ETIMEDOUT) throw Failure("the lab in {} does not answer; `cnuas down` will end it", where);
  if (const std::string cause = fatal_error_in_log(directory); !cause.empty())
    throw Failure("the lab in {} has stopped: {}; start it again with `cnuas up`", where, cause);
  if (error == ENOENT) throw Failure("no lab is up in {}; start one with `cnuas up`", where);
  if (error == ECONNREFUSED || error == ECONNRESET) {
    throw Failure("the daemon of the lab in {} has died; read {}, and start again with `cnuas up`", where,
                  directory.log_file().native());
  }
  throw Failure("cannot reach the lab in {}: {}", where, std::strerror(error));
}

// From the socket, not from a file: a recorded id might by now be some other process's.
std::optional<pid_t> daemon_process(const LabDirectory& directory) {
  try {
    const os::Fd socket = os::connect_unix(directory.control_socket(), SOCK_STREAM);
    return os::peer_of(socket.get()).pid;
  } catch (const std::system_error&) {
    return std::nullopt;
  }
}

void warn_of_lost_hosts(const std::string& reply_to_down) {
  if (!is_result_reply(reply_to_down)) return;
  const Ending ending = from_json<Ending>(result_in(reply_to_down));
  for (const HostStatus& host : ending.hosts.value_or(std::vector<HostStatus>())) {
    if (host.state != "lost") continue;
    fmt::print(stderr, "cnuas: warning: host {} is out of reach; if it still runs, end it there too\n",
               host.planned.host);
  }
}

bool asked_to_stop(const LabDirectory& directory) {
  try {
    warn_of_lost_hosts(
        os::LineClient(directory.control_socket()).ask(R"({"operation": "down"})", kPatienceToStop));
    return true;
  } catch (const std::system_error& error) {
    return error.code().value() != ETIMEDOUT;
  }
}

}  // namespace

std::string call_for_json(const LabDirectory& directory, std::string_view operation,
                          const NamedValues& arguments) {
  std::string reply;
  try {
    reply = os::LineClient(directory.control_socket()).ask(request_line(operation, arguments), kPatience);
  } catch (const std::system_error& error) {
    explain_silence(directory, error.code().value());
  }
  return std::string(result_in(reply));
}

AnyValue call(const LabDirectory& directory, std::string_view operation, const NamedValues& arguments) {
  return operation_named(operation).result.from_json(call_for_json(directory, operation, arguments));
}

std::vector<std::string> blades_in_range(const LabDirectory& directory, const std::string& word) {
  if (word.find('-') == std::string::npos) return {word};
  const auto listed = call<BladeList>(directory, "blade list");
  std::vector<std::string_view> names;
  names.reserve(listed.blades.size());
  for (const BladeMachine& blade : listed.blades) names.emplace_back(blade.blade);
  return blades_in_range(word, names);
}

std::optional<Agent> enter_blade(const LabDirectory& directory, const std::string& blade) {
  const auto entered = call<Entrance>(directory, "enter", {{"blade", blade}});
  if (!entered.agent) return std::nullopt;
  return Agent{*entered.agent, entered.host.has_value()};
}

std::optional<std::uint64_t> adapter_to_capture(const LabDirectory& directory, const std::string& blade,
                                                const std::optional<std::string>& device) {
  NamedValues arguments{{"blade", blade}};
  if (device) arguments["device"] = *device;
  return call<CaptureSource>(directory, "capture", arguments).adapter;
}

std::uint64_t last_why_id(const LabDirectory& directory) {
  return call<WhyReport>(directory, "why", {{"last", 0}}).last_id;
}

std::string explain_failure_since(const LabDirectory& directory, const std::string& blade, std::uint64_t id) {
  return explain_failed_program(call<WhyReport>(directory, "why", {{"blade", blade}, {"since", id}}).entries);
}

StartedDaemon start_daemon(const LabDirectory& directory, const std::vector<std::string>& arguments,
                           const std::string& program) {
  std::vector<std::string> command{program.empty() ? find_daemon().native() : program};
  std::pair<os::Fd, os::Fd> ends = os::make_socket_pair(SOCK_STREAM);
  const pid_t pid = os::fork_child([&] {
    setsid();
    leave_blade();
    setenv(kDirectoryVariable, directory.path().c_str(), 1);
    command.push_back(fmt::format("--parent={}", dup(ends.second.get())));
    command.insert(command.end(), arguments.begin(), arguments.end());
    os::exec_command(command);
  });
  ends.second = os::Fd();

  char ready = 0;
  if (read(ends.first.get(), &ready, 1) == 1) return {0, pid, std::move(ends.first)};
  const int status = os::wait_for_exit(pid);
  if (status == 1 || status == 2) return {status};
  fmt::print(stderr, "cnuas: the daemon ended with status {} before the lab was ready\n", status);
  return {1};
}

// A daemon that is still starting holds the directory but has no socket yet, so the socket is tried again.
bool stop_daemon(const LabDirectory& directory, bool temporary) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  std::optional<pid_t> daemon;
  while (!clear_if_abandoned(directory, temporary)) {
    if (std::chrono::steady_clock::now() > deadline) {
      throw Failure("the daemon in {} has not ended; look for cnuasd with ps", directory.path().native());
    }
    if (!daemon) {
      daemon = daemon_process(directory);
      if (daemon && !asked_to_stop(directory) && *daemon > 0) kill(*daemon, SIGKILL);
    }
    std::this_thread::sleep_for(1ms);
  }
  return daemon.has_value();
}

}  // namespace cnuas::lab
