// `cnuas wait`, which lets a script start a client only once its server is listening.
#include <arpa/inet.h>

#include <cstdio>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>
#include <thread>

#include "base/error.h"
#include "cli/guest_commands.h"
#include "cli/lab_commands.h"
#include "lab/blade_environment.h"
#include "lab/client.h"

namespace cnuas::cli {
namespace {

using nlohmann::json;

constexpr double kDefaultSeconds = 30;
constexpr std::chrono::milliseconds kPause(10);

// Rows read "0: 01002A7F:4853 00000000:0000 0A ...", the address being in memory order and 0A for LISTEN. A
// wildcard is the blade's only in a network of its own: on loopback the shim has replaced it.
void add_tcp_ports(const std::string& address, std::vector<std::int64_t>& ports) {
  const std::string own = fmt::format("{:08X}", inet_addr(address.c_str()));
  const bool has_own_network = !address.starts_with("127.");
  for (const char* path : {"/proc/self/net/tcp", "/proc/self/net/tcp6"}) {
    std::ifstream table(path);
    for (std::string row, number, local, remote, state; std::getline(table, row);) {
      std::istringstream(row) >> number >> local >> remote >> state;
      if (state != "0A") continue;
      const std::string host = local.substr(0, local.find(':'));
      if (host.ends_with(own) || (has_own_network && host.find_first_not_of('0') == std::string::npos)) {
        ports.push_back(std::stol(local.substr(host.size() + 1), nullptr, 16));
      }
    }
  }
}

std::vector<std::int64_t> listening_ports(const lab::LabDirectory& directory, const std::string& blade) {
  const json report = lab::call(directory, "nic", {{"blade", blade}});
  std::vector<std::int64_t> ports;
  for (const json& adapter : report["adapters"]) {
    for (const json& listener : adapter["listeners"]) ports.push_back(listener["port"]);
    add_tcp_ports(adapter["address"], ports);
  }
  return ports;
}

bool host_blade_listens(const lab::LabDirectory& directory, const std::string& blade,
                        std::optional<std::int64_t> port, double seconds) {
  lab::move_to_blade(directory, blade);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  while (true) {
    for (const std::int64_t found : listening_ports(directory, blade)) {
      if (found == port.value_or(found)) return true;
    }
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(kPause);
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
  const double seconds = arguments.number("--timeout", 0, 86400).value_or(kDefaultSeconds);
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
