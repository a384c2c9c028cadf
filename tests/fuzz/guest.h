// What the three parts of the PCI fuzz program share.
#pragma once

#include "memory_file.h"
#include "os/event_loop.h"
#include "pci/device.h"
#include "target.h"

namespace cnuas::fuzz {

// A guest's RAM is the middle of a file, whose first and last pages must stay zero.
class GuestRam {
 public:
  static constexpr std::uint64_t kPage = pci::GuestMemory::kPageSize, kBytes = 80 * kPage;

  GuestRam() = default;
  ~GuestRam() {
    static const Buffer kZeros(kPage);
    CNUAS_CHECK(std::ranges::equal(mapped_.bytes().first(kPage), kZeros));
    CNUAS_CHECK(std::ranges::equal(mapped_.bytes().last(kPage), kZeros));
  }

  void hand_to(pci::Device& device) const { CNUAS_CHECK(device.ram().add({0, kBytes}, file_.get(), kPage)); }
  MutableBytes from(std::uint64_t address) const {
    return mapped_.bytes().subspan(kPage, kBytes).subspan(address);
  }
  template <typename Plain>
  Plain& at(std::uint64_t address) const {
    return *reinterpret_cast<Plain*>(from(address).first(sizeof(Plain)).data());
  }

 private:
  os::Fd file_ = make_memory_file(kBytes + 2 * kPage);
  MappedFile mapped_{file_.get(), kBytes + 2 * kPage};
};

inline void take_one_turn(os::EventLoop& loop) {
  Timer stop(loop.scheduler(), [&] { loop.stop(); });
  stop.arm_at_once();
  loop.run();
}

// Any access to any BAR, the MSI-X table's included, or to configuration space.
inline void poke(pci::Device& device, Input& input) {
  const unsigned bar = input.below(4);
  const std::uint64_t offset = input.one_in(8) ? input.odd_number() : 4 * input.below(64);
  const unsigned size = input.pick({4, 4, 8, 1, 2, 3});
  const std::uint64_t value = input.odd_number();
  if (bar == 3) {
    device.write_config(static_cast<std::uint32_t>(offset), size, static_cast<std::uint32_t>(value));
    device.config().read(static_cast<std::uint32_t>(offset), size);
  } else {
    device.write(bar, offset, size, value);
    device.read(bar, offset, size);
  }
}

void drive_vnic(Input& input);
void drive_accelerator(Input& input);

}  // namespace cnuas::fuzz
