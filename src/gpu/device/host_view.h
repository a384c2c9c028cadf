#pragma once

#include <vector>

#include "base/bytes.h"
#include "gpu/device/device.h"

namespace cnuas::gpu {

// Some of a device's memory, for this process's own code to work on: the memory itself where that is mapped
// here, and in a guest a copy. The device must outlive it.
class HostView {
 public:
  HostView() = default;
  HostView(Device& device, std::uint64_t address, std::size_t bytes)
      : device_(&device),
        address_(address),
        bytes_(bytes),
        mapped_(bytes != 0 ? device.reach(address, bytes) : nullptr) {}

  // To write to; store() then makes sure that the device has it.
  MutableBytes room() {
    if (!mapped_) copy_.resize(bytes_);
    return {mapped_ ? reinterpret_cast<std::uint8_t*>(mapped_.get()) : copy_.data(), bytes_};
  }
  void store() const {
    if (!copy_.empty()) device_->write(address_, std::as_bytes(std::span(copy_)));
  }

  Bytes load() {
    const MutableBytes bytes = room();
    if (!copy_.empty()) device_->read(std::as_writable_bytes(bytes), address_);
    return bytes;
  }

 private:
  Device* device_ = nullptr;
  std::uint64_t address_ = 0;
  std::size_t bytes_ = 0;
  std::shared_ptr<std::byte> mapped_;
  std::vector<std::uint8_t> copy_;
};

}  // namespace cnuas::gpu
