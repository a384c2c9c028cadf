// CnuasDev: finds the accelerators that a program may use.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "gpu/device/device.h"

namespace cnuas::gpu {

// What all of a blade's processes make of an accelerator.
struct Usage {
  struct Process {
    std::uint32_t id;
    std::uint64_t bytes;
  };

  std::uint64_t total_bytes = 0;
  double load = 0;  // the share of about the last half second in which work was running
  std::vector<Process> processes;
};

struct Found {
  std::string name() const { return "CnuasGPU (" + back_end + ")"; }
  // A guest's kernels run outside it, each device's apart.
  bool has_peer_access() const { return back_end != "pci"; }

  std::string back_end;  // "pci", "host", "blade" or "arena"
  // Its allocations get addresses from `first_address` up. Throws DeviceError.
  std::function<std::unique_ptr<Device>(std::uint64_t first_address)> open;
  std::function<Usage()> usage;  // only on a host-mode blade
  int slot = 0;                  // its place among the machine's devices, whichever of them are visible
  std::array<char, 16> uuid{};   // the same in every process and run, and different on each blade
};

// Those of the first back end that is present: a guest's PCI functions, the cnuasgpu_host module, a
// host-mode blade, and last an arena in this process. $CNUAS_GPU_BACKEND chooses one. Throws DeviceError
// for a setting that makes no sense.
std::vector<Found> discover_all_devices();
// Those that $CUDA_VISIBLE_DEVICES picks.
std::vector<Found> discover_devices();

// A number from the environment. Throws DeviceError if it is not one, or is out of range.
double setting(const char* name, double fallback, double least, double most);

// The back ends that have files of their own.
std::vector<Found> find_pci_functions();
std::vector<Found> find_host_module();
std::vector<Found> find_on_blade(const std::string& socket);

}  // namespace cnuas::gpu
