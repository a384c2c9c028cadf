// cnuas-vswitchd: one switch, alone, for clients on its sockets.
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/spelling.h"
#include "cli/daemons/switch_daemon.h"
#include "cli/kit/quantity_option.h"
#include "rdma/subnet/subnet_manager.h"
#include "rdma/switch_sockets/switch_sockets.h"

namespace cnuas::cli {
namespace {

using namespace std::chrono_literals;

// With the process id after it, so that switches which are joined by a relay differ.
constexpr std::uint64_t kGuidPrefix = 0x02C0'A5FF'0000'0000;

rdma::SwitchConfig config_from(const Arguments& arguments) {
  rdma::SwitchConfig config{.name = arguments.text("--name").value_or("switch"),
                            .guid = kGuidPrefix | static_cast<std::uint64_t>(getpid())};
  config.port_count = arguments.integer("--ports", 1, rdma::kMaxSwitchPorts).value_or(config.port_count);
  config.console_port = config.port_count - 1;
  if (const auto time = quantity_of<Duration>(arguments, "--ageing", {1s, 1'000'000s, "s"}))
    config.ageing_time = *time;
  const std::string mode = arguments.text("--mode").value_or("auto");
  const auto found = std::ranges::find(rdma::kPortModeNames, mode);
  if (found == rdma::kPortModeNames.end()) {
    throw InputError("--mode cannot be {}; {}", quote_word(mode),
                     suggest_spelling(mode, rdma::kPortModeNames));
  }
  config.mode = static_cast<rdma::PortMode>(found - rdma::kPortModeNames.begin());
  return config;
}

int serve(const Arguments& arguments) {
  const std::filesystem::path directory = arguments.list("DIRECTORY").front();
  const rdma::SwitchConfig config = config_from(arguments);
  SwitchDaemon daemon(directory);
  Scheduler& scheduler = daemon.loop().scheduler();
  rdma::Switch device(scheduler, config);
  rdma::subnet::ManagedNode node(scheduler, device);
  std::optional<rdma::subnet::SubnetManager> manager;
  if (arguments.has("--sm")) manager.emplace(scheduler, node);
  const rdma::SwitchSockets sockets(daemon.loop(), device, directory);
  return daemon.run(device.name(), device.port_count());
}

}  // namespace
}  // namespace cnuas::cli

int main(int argc, char** argv) {
  const cnuas::cli::Command program{
      .options =
          {{.names = "DIRECTORY", .help = "where portN.sock and management.sock go", .required = true},
           {.names = "--name", .help = "the switch's name in reports", .value_name = "NAME"},
           {.names = "--ports", .help = "how many (10); the last is the console", .value_name = "N"},
           {.names = "--mode", .help = "auto (the default), ethernet or infiniband", .value_name = "MODE"},
           {.names = "--ageing", .help = "how long a MAC address is kept (300)", .value_name = "SECONDS"},
           {"--sm", "run the InfiniBand subnet manager", cnuas::cli::Option::Kind::kFlag}},
      .run = cnuas::cli::serve};
  return cnuas::cli::run_program("cnuas-vswitchd", "Runs one CnuasSwitch until it is interrupted.", {program},
                                 argc, argv);
}
