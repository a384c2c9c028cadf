// `cnuas wait`, which lets a script start a client only once its server is listening.
#include <arpa/inet.h>
#include <unistd.h>

#include <cstdio>
#include <thread>

#include "base/error.h"
#include "cli/kit/quantity_option.h"
#include "cli/lab/guest_commands.h"
#include "cli/lab/lab_commands.h"
#include "lab/control/activity_operations.h"
#include "lab/control/blade_environment.h"
#include "lab/control/client.h"
#include "os/socket_table.h"

namespace cnuas::cli {
namespace {

using namespace std::chrono_literals;

constexpr double kDefaultSeconds = 30;
constexpr std::chrono::milliseconds kPause(10);

// Whose server this is, if it cannot be one that was started on the blade. A client would talk to it
// unawares.
std::string stranger_behind(const os::Server& server, const std::vector<lab::LeftOver>& left_over) {
  if (server.user != geteuid() && server.user != 0) return fmt::format("another user (uid {})", server.user);
  for (const lab::LeftOver& process : left_over) {
    if (os::has_socket_open(process.pid, server.inode)) {
      return fmt::format("{} (pid {}), which is left over from an earlier lab",
                         lab::printable_name(process.name), process.pid);
    }
  }
  return "";
}

// Each port, with the stranger behind it if there is one.
std::multimap<std::int64_t, std::string> listening_ports(const lab::LabDirectory& directory,
                                                         const std::string& blade,
                                                         const std::vector<lab::LeftOver>& left_over) {
  const auto report = lab::call<lab::NicReport>(directory, "nic", {{"blade", blade}});
  const std::vector<os::Server> servers = os::tcp_servers();
  std::multimap<std::int64_t, std::string> ports;
  for (const lab::AdapterReport& adapter : report.adapters) {
    for (const lab::CmListener& listener : adapter.listeners) ports.emplace(listener.port, "");
    const std::uint32_t own = ntohl(inet_addr(adapter.status.address.c_str()));
    // A wildcard is the blade's only in a network of its own: on loopback the shim has replaced it.
    const bool has_own_network = own >> 24 != IN_LOOPBACKNET;
    for (const os::Server& server : servers) {
      if (server.address == own || (has_own_network && server.address == INADDR_ANY))
        ports.emplace(server.port, stranger_behind(server, left_over));
    }
  }
  return ports;
}

bool host_blade_listens(const lab::LabDirectory& directory, const std::string& blade,
                        std::optional<std::int64_t> port, double seconds) {
  lab::move_to_blade(directory, blade);
  const auto left_over =
      lab::call<lab::ProcessList>(directory, "ps").left_over.value_or(std::vector<lab::LeftOver>());
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  for (;; std::this_thread::sleep_for(kPause)) {
    std::string in_the_way;
    for (const auto& [found, stranger] : listening_ports(directory, blade, left_over)) {
      if (found != port.value_or(found)) continue;
      if (stranger.empty()) return true;
      in_the_way = fmt::format("port {} is held by {}", found, stranger);
    }
    if (std::chrono::steady_clock::now() < deadline) continue;
    if (in_the_way.empty()) return false;
    throw Failure("no program of this lab listens on {}; its {}", blade, in_the_way);
  }
}

// Only a guest's own kernel knows its listeners, so the waiting is done in there.
bool guest_listens(const std::string& blade, const lab::Agent& agent, std::optional<std::int64_t> port,
                   double seconds) {
  const std::string script = fmt::format(
      R"(end=$(($(date +%s) + {:.0f}))
         until grep -Eq ':{} [0-9A-F:]+ 0A ' /proc/net/tcp /proc/net/tcp6 ||
               rdma resource show cm_id 2>/dev/null | grep -Eq 'LISTEN.* src-addr [^ ]*:{} '; do
           [ $(date +%s) -lt $end ] || exit 1
           sleep 0.1
         done)",
      seconds, port ? fmt::format("{:04X}", *port) : "....", port ? std::to_string(*port) : "[0-9]+");
  return exec_through_agent(blade, agent, {"/run/cnuas/busybox", "sh", "-c", script}) == 0;
}

int wait_for_listener(const Arguments& arguments) {
  const std::string blade = *arguments.text("BLADE");
  const std::optional<std::int64_t> port = arguments.integer("--port", 1, UINT16_MAX);
  const double seconds = seconds_of(arguments, "--timeout", 0s, 24h).value_or(kDefaultSeconds);
  const auto directory = lab::LabDirectory::from_environment();
  const auto agent = lab::enter_blade(directory, blade);
  // What is on our input belongs to the script that called us.
  if (agent && std::freopen("/dev/null", "r", stdin) == nullptr) throw Failure("cannot open /dev/null");
  if (agent && agent->on_another_host) {
    std::vector<std::string> again{"cnuas", "wait", blade, fmt::format("--timeout={}", seconds)};
    if (port) again.push_back(fmt::format("--port={}", *port));
    put_cnuas_on_path();
    return exec_through_agent(blade, *agent, again);
  }
  const bool listens = agent ? guest_listens(blade, *agent, port, seconds)
                             : host_blade_listens(directory, blade, port, seconds);
  if (listens) return 0;
  throw Failure("nothing listens on {}{} after {} s; has the server failed?", blade,
                port ? fmt::format(" port {}", *port) : "", seconds);
}

}  // namespace

void add_wait_command(std::vector<Command>& commands) {
  commands.push_back({"wait",
                      "Wait until a server on a blade listens, on TCP or rdma_cm",
                      {{.names = "BLADE", .help = "A blade's name, such as a0", .required = true},
                       {.names = "--port", .help = "Only this port counts", .value_name = "N"},
                       {.names = "--timeout", .help = "Fail after this long (30)", .value_name = "SECONDS"}},
                      wait_for_listener});
}

}  // namespace cnuas::cli
