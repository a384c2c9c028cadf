// The MSI-X table and its pending bits, which share one BAR.
#pragma once

#include <array>
#include <cstdint>
#include <functional>

namespace cnuas::pci {

class Msix {
 public:
  static constexpr unsigned kMaxVectors = 64;
  static constexpr std::uint32_t kBarSize = 4096;
  static constexpr std::uint32_t kPendingOffset = 2048;

  struct Message {
    std::uint16_t vector = 0;
    std::uint64_t address = 0;
    std::uint32_t data = 0;
    bool masked = false;
  };

  Msix();

  // The offset is that of an aligned 32-bit word.
  std::uint32_t read(std::uint32_t offset) const;
  void write(std::uint32_t offset, std::uint32_t value);

  void set_pending(std::uint16_t vector) { pending_ |= std::uint64_t{1} << vector % kMaxVectors; }
  // Offers each pending vector to `send`. Those that it refuses stay pending.
  void deliver(const std::function<bool(const Message&)>& send);

 private:
  static constexpr unsigned kWordsPerEntry = 4;

  std::array<std::uint32_t, kMaxVectors * kWordsPerEntry> table_{};
  std::uint64_t pending_ = 0;
};

}  // namespace cnuas::pci
