#include "pci/device.h"

#include <bit>

namespace cnuas::pci {

Device::Device(const FunctionMaker& make, InterruptSender send)
    : send_(std::move(send)), function_(make(*this)), identity_(function_->identity()), config_(identity_) {}

void Device::write_config(std::uint32_t offset, unsigned size, std::uint32_t value) {
  const bool was_master = config_.is_bus_master();
  config_.write(offset, size, value);
  // The guest is about to reuse its memory, as before kexec, so nothing that points there may stay.
  if (was_master && !config_.is_bus_master()) function_->reset();
  deliver_interrupts();
}

bool Device::fits(unsigned bar, std::uint64_t offset, unsigned size) const {
  if (bar == config_.msix_bar() && (offset % 4 != 0 || size < 4)) return false;
  const std::uint32_t end = config_.bar_size(bar);
  return std::has_single_bit(size) && size <= 8 && offset < end && size <= end - offset;
}

std::uint64_t Device::read(unsigned bar, std::uint64_t offset, unsigned size) {
  if (!fits(bar, offset, size)) return ~std::uint64_t{0};
  const auto place = static_cast<std::uint32_t>(offset);
  if (bar != config_.msix_bar()) return function_->read(bar, place, size);
  return msix_.read(place) | (size == 8 ? std::uint64_t{msix_.read(place + 4)} << 32 : 0);
}

void Device::write(unsigned bar, std::uint64_t offset, unsigned size, std::uint64_t value) {
  if (!fits(bar, offset, size)) return;
  const auto place = static_cast<std::uint32_t>(offset);
  if (bar != config_.msix_bar()) return function_->write(bar, place, size, value);
  msix_.write(place, static_cast<std::uint32_t>(value));
  if (size == 8) msix_.write(place + 4, static_cast<std::uint32_t>(value >> 32));
  deliver_interrupts();
}

void Device::reset() {
  function_->reset();
  config_ = ConfigSpace(identity_);
  msix_ = {};
}

void Device::interrupt(std::uint16_t vector) {
  msix_.set_pending(vector);
  deliver_interrupts();
}

void Device::deliver_interrupts() { msix_.deliver(send_); }

}  // namespace cnuas::pci
