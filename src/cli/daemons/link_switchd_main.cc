// cnuasgpu-link-switchd: one CnuasLink switch, alone, for endpoints on its sockets.
#include "cli/daemons/switch_daemon.h"
#include "gpu/link/management.h"
#include "gpu/link/switch_sockets.h"

namespace cnuas::cli {
namespace {

namespace link = gpu::link;

int serve(const Arguments& arguments) {
  const std::filesystem::path directory = arguments.text("--run-dir").value_or(link::kDefaultRunDirectory);
  const auto ports = arguments.integer("--ports", 1, link::kMaxGpuPorts).value_or(link::kDefaultGpuPorts);
  link::Switch device({"cnuaslink", static_cast<std::size_t>(ports), link::new_fabric_id()});
  SwitchDaemon daemon(directory);
  const link::SwitchSockets sockets(daemon.loop(), device, directory);
  return daemon.run(device.config().name, device.ports().size());
}

}  // namespace
}  // namespace cnuas::cli

int main(int argc, char** argv) {
  const cnuas::cli::Command program{
      .options = {{.names = "--run-dir",
                   .help = "where portN.sock and mgmt.sock go (/var/run/cnuaslink)",
                   .value_name = "DIR"},
                  {.names = "--ports",
                   .help = "for accelerators, up to 32 (8); the inter-switch and console ports follow",
                   .value_name = "N"}},
      .run = cnuas::cli::serve};
  return cnuas::cli::run_program("cnuasgpu-link-switchd",
                                 "Runs one CnuasLink switch until it is interrupted.", {program}, argc, argv);
}
