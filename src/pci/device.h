// A function with all that PCI puts round it. This is what a transport serves.
#pragma once

#include "pci/config_space.h"
#include "pci/msix.h"

namespace cnuas::pci {

class Device final : private Bus {
 public:
  // False if the interrupt must stay pending. It is offered again when the guest changes the table or the
  // configuration, and at deliver_interrupts().
  using InterruptSender = std::function<bool(const Msix::Message&)>;

  Device(const FunctionMaker& make, InterruptSender send);

  GuestMemory& ram() { return memory_; }
  const Identity& identity() const { return identity_; }
  const ConfigSpace& config() const { return config_; }
  void write_config(std::uint32_t offset, unsigned size, std::uint32_t value);

  // An access that fits no BAR reads as all ones, and writes nothing.
  std::uint64_t read(unsigned bar, std::uint64_t offset, unsigned size);
  void write(unsigned bar, std::uint64_t offset, unsigned size, std::uint64_t value);

  void reset();
  void deliver_interrupts();

 private:
  const GuestMemory& memory() const override { return memory_; }
  void interrupt(std::uint16_t vector) override;
  bool fits(unsigned bar, std::uint64_t offset, unsigned size) const;

  InterruptSender send_;
  GuestMemory memory_;
  Msix msix_;
  std::unique_ptr<Function> function_;
  Identity identity_;
  ConfigSpace config_;
};

}  // namespace cnuas::pci
