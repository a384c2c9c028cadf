#include "lab/power/boards.h"

namespace cnuas::lab {

using manage::bmc::BoardSpec;
using manage::bmc::Telemetry;

BoardSpec board_for(BladePower& power) {
  const Blade& blade = power.blade();
  const Blade::Hardware hardware = blade.hardware();
  return {.name = blade.name(),
          .kind = "sled",
          .power = &power,
          .peak_watts = power.scale() * BladePower::peak_watts(blade),
          .facts = {{"cpus", std::to_string(hardware.cpus)},
                    {"memory_mib", std::to_string(hardware.memory_mib)},
                    {"accelerators", std::to_string(blade.plan().settings.accelerators.count)}},
          .telemetry = [&power] {
            return Telemetry{power.watts(), power.busy_fraction()};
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
