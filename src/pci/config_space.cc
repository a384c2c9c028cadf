#include "pci/config_space.h"

#include <linux/pci_regs.h>

#include <algorithm>

#include "base/error.h"
#include "pci/msix.h"

namespace cnuas::pci {
namespace {

constexpr std::uint32_t kMsixCapability = 0x40;

constexpr std::uint32_t register_of(unsigned bar) { return PCI_BASE_ADDRESS_0 + 4 * bar; }

}  // namespace

ConfigSpace::ConfigSpace(const Identity& identity)
    : msix_bar_(static_cast<unsigned>(identity.bar_sizes.size())) {
  CNUAS_CHECK(msix_bar_ < kBars && identity.vectors >= 1 && identity.vectors <= Msix::kMaxVectors);
  std::ranges::copy(identity.bar_sizes, bar_sizes_.begin());
  bar_sizes_[msix_bar_] = Msix::kBarSize;

  for (const std::uint32_t offset : {PCI_VENDOR_ID, PCI_SUBSYSTEM_VENDOR_ID}) {
    define(offset, 2, identity.vendor);
    define(offset + 2, 2, identity.device);
  }
  define(PCI_COMMAND, 2, 0, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER | PCI_COMMAND_INTX_DISABLE);
  define(PCI_STATUS, 2, PCI_STATUS_CAP_LIST);
  define(PCI_CLASS_REVISION, 4, identity.class_code << 8 | identity.revision);
  define(PCI_CACHE_LINE_SIZE, 2, 0, 0xFFFF);  // and the latency timer
  for (unsigned bar = 0; bar <= msix_bar_; ++bar) define(register_of(bar), 4, 0, ~(bar_sizes_[bar] - 1));
  define(PCI_CAPABILITY_LIST, 1, kMsixCapability);
  define(PCI_INTERRUPT_LINE, 1, 0, 0xFF);

  define(kMsixCapability, 2, PCI_CAP_ID_MSIX);
  define(kMsixCapability + PCI_MSIX_FLAGS, 2, identity.vectors - 1U,
         PCI_MSIX_FLAGS_ENABLE | PCI_MSIX_FLAGS_MASKALL);
  define(kMsixCapability + PCI_MSIX_TABLE, 4, msix_bar_);
  define(kMsixCapability + PCI_MSIX_PBA, 4, Msix::kPendingOffset | msix_bar_);
}

void ConfigSpace::define(std::uint32_t offset, unsigned size, std::uint32_t value, std::uint32_t writable) {
  std::memcpy(&bytes_[offset], &value, size);
  std::memcpy(&writable_[offset], &writable, size);
}

std::uint32_t ConfigSpace::read(std::uint32_t offset, unsigned size) const {
  std::uint32_t value = 0;
  if (offset < kSize) std::memcpy(&value, &bytes_[offset], std::min({size, 4U, kSize - offset}));
  return value;
}

void ConfigSpace::write(std::uint32_t offset, unsigned size, std::uint32_t value) {
  for (unsigned left = std::min(size, 4U); left > 0 && offset < kSize; --left, ++offset, value >>= 8) {
    const std::uint8_t mask = writable_[offset];
    bytes_[offset] = static_cast<std::uint8_t>((bytes_[offset] & ~mask) | (value & mask));
  }
}

std::optional<ConfigSpace::Place> ConfigSpace::locate(std::uint64_t address) const {
  if ((read(PCI_COMMAND, 2) & PCI_COMMAND_MEMORY) == 0) return std::nullopt;
  for (unsigned bar = 0; bar <= msix_bar_; ++bar) {
    const std::uint64_t offset = address - read(register_of(bar), 4);
    if (offset < bar_sizes_[bar]) return Place{bar, static_cast<std::uint32_t>(offset)};
  }
  return std::nullopt;
}

bool ConfigSpace::is_bus_master() const { return (read(PCI_COMMAND, 2) & PCI_COMMAND_MASTER) != 0; }

bool ConfigSpace::msix_may_send() const {
  const std::uint32_t flags = read(kMsixCapability + PCI_MSIX_FLAGS, 2);
  return is_bus_master() && (flags & PCI_MSIX_FLAGS_ENABLE) != 0 && (flags & PCI_MSIX_FLAGS_MASKALL) == 0;
}

}  // namespace cnuas::pci
