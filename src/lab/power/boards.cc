#include "lab/power/boards.h"

#include <unistd.h>

namespace cnuas::lab {

using manage::bmc::BoardSpec;
using manage::bmc::Telemetry;

// A host-mode blade has this machine's processors and memory.
BoardSpec board_for(Blade& blade) {
  const AdapterSettings& settings = blade.plan->settings;
  const long cpus = blade.guest ? settings.guest.cpus : sysconf(_SC_NPROCESSORS_ONLN);
  const long memory_mib =
      blade.guest ? settings.guest.memory_mib : sysconf(_SC_PHYS_PAGES) * getpagesize() >> 20;
  return {.name = blade.plan->name,
          .kind = "sled",
          .power = blade.power,
          .peak_watts = blade.power->scale() * BladePower::peak_watts(blade),
          .facts = {{"cpus", std::to_string(cpus)},
                    {"memory_mib", std::to_string(memory_mib)},
                    {"accelerators", std::to_string(settings.accelerators.count)}},
          .telemetry = [power = blade.power] {
            return Telemetry{power->watts(), power->busy_fraction()};
          }};
}

BoardSpec board_for(SwitchPower& top) {
  const auto look = [&top] {
    const rdma::Switch& device = top.device();
    Telemetry now{.watts = top.watts()};
    for (std::size_t index = 0; index < device.port_count(); ++index) {
      const rdma::Port& port = device.port(index);
      const std::string peer = device.label(index).empty() ? "outside" : device.label(index);
      now.ports.push_back({port.peer() != nullptr ? peer : "", port.enabled(), port.link_up()});
    }
    return now;
  };
  return {.name = bmc_of_switch(top.device().name()),
          .kind = "tor",
          .power = &top,
          .peak_watts = top.peak_watts(),
          .telemetry = look};
}

BoardSpec board_for(RackPower& rack) {
  return {.name = rack.name(), .kind = "rack", .power = &rack, .segment = &rack.shelf().segment()};
}

}  // namespace cnuas::lab
