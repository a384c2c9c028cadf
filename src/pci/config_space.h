// The 256 bytes of a type 0 configuration header, with one capability: MSI-X.
#pragma once

#include <array>
#include <optional>

#include "pci/function.h"

namespace cnuas::pci {

class ConfigSpace {
 public:
  static constexpr std::uint32_t kSize = 256;
  static constexpr unsigned kBars = 6;

  explicit ConfigSpace(const Identity& identity);

  // Bytes beyond the end read as zero and ignore writes.
  std::uint32_t read(std::uint32_t offset, unsigned size) const;
  void write(std::uint32_t offset, unsigned size, std::uint32_t value);

  // 0 for a BAR that is not there.
  std::uint32_t bar_size(unsigned bar) const { return bar < kBars ? bar_sizes_[bar] : 0; }
  unsigned msix_bar() const { return msix_bar_; }

  struct Place {
    unsigned bar = 0;
    std::uint32_t offset = 0;
  };
  std::optional<Place> locate(std::uint64_t address) const;

  bool is_bus_master() const;
  bool msix_may_send() const;

 private:
  void define(std::uint32_t offset, unsigned size, std::uint32_t value, std::uint32_t writable = 0);

  std::array<std::uint8_t, kSize> bytes_{};
  std::array<std::uint8_t, kSize> writable_{};
  std::array<std::uint32_t, kBars> bar_sizes_{};
  unsigned msix_bar_;
};

}  // namespace cnuas::pci
