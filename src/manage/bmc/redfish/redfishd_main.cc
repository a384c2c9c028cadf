// cnuas-redfishd: Redfish over HTTPS, from what is on the system bus. Its files are in the working directory.
#include <fmt/core.h>

#include <csignal>
#include <fstream>

#include "manage/bmc/redfish/certificate.h"
#include "manage/bmc/redfish/service.h"
#include "os/program.h"

namespace cnuas::manage::redfish {
namespace {

void serve(const char* settings_file) {
  bmc::Settings settings;
  std::ifstream file(settings_file);
  if (!file) os::throw_errno(fmt::format("read {}", settings_file));
  for (std::string line; std::getline(file, line);) settings.emplace(bmc::split_word(line));

  std::signal(SIGPIPE, SIG_IGN);
  os::EventLoop loop;
  dbus::Bus bus(loop);
  Service service(loop.scheduler(), bus, settings);
  add_access_resources(service);
  add_system_resources(service);
  add_chassis_resources(service);
  add_power_resources(service);
  const http::Server server({.address = settings.at("address"),
                             .port = static_cast<std::uint16_t>(std::stoul(settings.at("redfish_port"))),
                             .port_is_reserved = true,
                             .max_body_bytes = 64 << 10,
                             .max_connections = 200,
                             .idle_seconds = 60,
                             .answer = [&](const http::Request& request) { return service.serve(request); }},
                            load_or_make_certificate(settings.at("name")), loop);
  bus.own_name(dbus::kRedfishService);
  loop.run();
}

}  // namespace
}  // namespace cnuas::manage::redfish

int main(int argc, char** argv) {
  if (argc != 2 || argv[1][0] == '-') {
    fmt::print(stderr, "usage: cnuas-redfishd SETTINGS-FILE\n`cnuas up --manage` runs it for you.\n");
    return 2;
  }
  return cnuas::os::run_main("cnuas-redfishd", [&] {
    cnuas::manage::redfish::serve(argv[1]);
    return 1;
  });
}
