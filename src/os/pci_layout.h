// Where a blade's accelerators and adapters are on its PCI bus, so that CUDA, NVML and sysfs agree with
// neither wing including the other. Accelerator N and adapter N are the two devices of PCI switch N.
#pragma once

#include <cstdio>
#include <optional>
#include <string>

namespace cnuas::os {

// A domain of its own keeps the blade's devices apart from the machine's.
inline constexpr int kPciDomain = 0x2a;
inline constexpr char kPciDomainText[] = "002a:";

// As in a guest.
inline constexpr unsigned kPciVendor = 0x1af4, kAdapterPciId = 0x10f0, kAcceleratorPciId = 0x10f1;

// Each switch takes four buses: of its upstream port, of its downstream ports, and of each device.
constexpr int switch_bus(int index) { return 1 + 4 * index; }
constexpr int accelerator_bus(int index) { return switch_bus(index) + 2; }
constexpr int adapter_bus(int index) { return switch_bus(index) + 3; }

inline std::string pci_name(int bus, int device = 0) {
  char name[32];
  std::snprintf(name, sizeof name, "%s%02x:%02x.0", kPciDomainText, bus, device);
  return name;
}

// From DOMAIN:BUS:DEVICE.FUNCTION, where the domain or the function may be left out. Nothing unless it is
// the first device of one of our buses.
inline std::optional<int> bus_named(const char* name) {
  unsigned domain = 0, bus = 0, device = 0, function = 0;
  // NOLINTBEGIN(cert-err34-c)
  if (std::sscanf(name, "%x:%x:%x.%x", &domain, &bus, &device, &function) < 3) {
    domain = kPciDomain;
    if (std::sscanf(name, "%x:%x.%x", &bus, &device, &function) != 3) return std::nullopt;
  }
  // NOLINTEND(cert-err34-c)
  return domain == kPciDomain && device == 0 && function == 0 ? std::optional<int>(bus) : std::nullopt;
}

}  // namespace cnuas::os
