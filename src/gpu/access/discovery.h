// CnuasDev: finds the accelerators that a program may use.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "gpu/device/device.h"

namespace cnuas::gpu {

struct Found {
  std::string back_end;  // "pci", "host", "blade" or "arena"
  // Its allocations get addresses from `first_address` up. Throws DeviceError.
  std::function<std::unique_ptr<Device>(std::uint64_t first_address)> open;
  int slot = 0;  // its place among the machine's devices, whichever of them are visible
};

// Those of the first back end that is present: a guest's PCI functions, the cnuasgpu_host module, a
// host-mode blade, and last an arena in this process. $CNUAS_GPU_BACKEND chooses one, and
// $CUDA_VISIBLE_DEVICES picks among its devices. Throws DeviceError for a setting that makes no sense.
std::vector<Found> discover_devices();

// A number from the environment. Throws DeviceError if it is not one, or is out of range.
double setting(const char* name, double fallback, double least, double most);

// The back ends that have files of their own.
std::vector<Found> find_pci_functions();
std::vector<Found> find_host_module();
std::vector<Found> find_on_blade(const std::string& socket);

}  // namespace cnuas::gpu
