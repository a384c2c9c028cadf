// A PCI function as its author sees it: registers to serve, guest memory to reach and interrupts to raise.
// Configuration space, the MSI-X table and the way to QEMU are supplied (see transport.h).
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "pci/guest_memory.h"

namespace cnuas::pci {

struct Identity {
  std::uint16_t vendor = 0;
  std::uint16_t device = 0;
  std::uint32_t class_code = 0;  // class, subclass and programming interface
  std::uint8_t revision = 0;
  // Up to five 32-bit memory BARs, each a power of two from 4 KiB. The one after them holds MSI-X.
  std::vector<std::uint32_t> bar_sizes;
  std::uint16_t vectors = 1;  // from 1 to 64
};

class Bus {
 public:
  virtual const GuestMemory& memory() const = 0;
  // Each call may cost a system call, so raise one for a batch of work.
  virtual void interrupt(std::uint16_t vector) = 0;

 protected:
  ~Bus() = default;
};

// It lives as long as one run of a guest. The guest chooses every offset and value; all that is checked
// beforehand is that the access lies within the BAR and is 1, 2, 4 or 8 bytes long.
class Function {
 public:
  virtual ~Function() = default;

  virtual Identity identity() const = 0;
  virtual std::uint64_t read(unsigned bar, std::uint32_t offset, unsigned size) = 0;
  // The guest may run on before a write has arrived. A read waits for the writes before it.
  virtual void write(unsigned bar, std::uint32_t offset, unsigned size, std::uint64_t value) = 0;
  // Forgets all that the driver set up. It follows a bus reset, and the end of bus mastering.
  virtual void reset() = 0;
};

// The bus outlives the function.
using FunctionMaker = std::function<std::unique_ptr<Function>(Bus&)>;

}  // namespace cnuas::pci
