// The operations on blades as machines.
#pragma once

#include "base/record.h"
#include "lab/plan/plan.h"

namespace cnuas::lab {

// In the order of Blade::State.
inline constexpr std::array<std::string_view, 4> kMachineStateNames{"stopped", "booting", "running",
                                                                    "stopping"};
inline constexpr std::array<std::string_view, 2> kHypervisorNames{"kvm", "tcg"};
inline constexpr std::array<std::string_view, 2> kTransportNames{"proxy", "vfio-user"};

struct BladeMachine {
  std::string blade;
  OneOf<kModeNames> mode;
  OneOf<kMachineStateNames> state;
  std::string address;
  std::optional<std::string> kernel;  // of a guest; empty for Debian's
  // Of a guest whose QEMU runs.
  std::optional<int> pid;
  std::optional<OneOf<kHypervisorNames>> hypervisor;
  std::optional<OneOf<kTransportNames>> transport;
};

struct BladeList {
  std::vector<BladeMachine> blades;
};

struct ConsoleFiles {
  std::string log;
  std::string socket;
  std::string qemu_log;
};

}  // namespace cnuas::lab
