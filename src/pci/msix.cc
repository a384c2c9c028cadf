#include "pci/msix.h"

#include <bit>

namespace cnuas::pci {
namespace {

enum Word { kAddressLow, kAddressHigh, kData, kControl };
constexpr std::uint32_t kMasked = 1;

}  // namespace

Msix::Msix() {
  for (unsigned vector = 0; vector < kMaxVectors; ++vector)
    table_[vector * kWordsPerEntry + kControl] = kMasked;
}

std::uint32_t Msix::read(std::uint32_t offset) const {
  if (offset / 4 < table_.size()) return table_[offset / 4];
  if (offset == kPendingOffset) return static_cast<std::uint32_t>(pending_);
  return offset == kPendingOffset + 4 ? static_cast<std::uint32_t>(pending_ >> 32) : 0;
}

void Msix::write(std::uint32_t offset, std::uint32_t value) {
  if (offset / 4 < table_.size()) table_[offset / 4] = value;
}

void Msix::deliver(const std::function<bool(const Message&)>& send) {
  for (std::uint64_t left = pending_; left != 0; left &= left - 1) {
    const auto vector = static_cast<std::uint16_t>(std::countr_zero(left));
    const std::uint32_t* entry = &table_[vector * kWordsPerEntry];
    const std::uint64_t address = std::uint64_t{entry[kAddressHigh]} << 32 | entry[kAddressLow];
    if (send({vector, address, entry[kData], (entry[kControl] & kMasked) != 0})) {
      pending_ &= ~(std::uint64_t{1} << vector);
    }
  }
}

}  // namespace cnuas::pci
