#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/bytes.h"
#include "rdma/fabric/escort.h"

namespace cnuas::rdma {

// The bytes of one frame on a cable: Ethernet without its FCS, or InfiniBand from LRH through VCRC.
// Frames move from device to device without copying, and their buffers come from a per-thread pool.
class Frame {
 public:
  // A 9,216-byte jumbo frame with room to spare for a VLAN tag.
  static constexpr std::size_t kMaxSize = 9280;

  Frame() = default;
  // The bytes are not initialised. `size` is at most kMaxSize.
  explicit Frame(std::size_t size);
  explicit Frame(Bytes bytes);
  Frame(Frame&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)),
        size_(std::exchange(other.size_, 0)),
        hops_(other.hops_),
        escort_(std::move(other.escort_)) {}
  Frame& operator=(Frame other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    hops_ = other.hops_;
    escort_ = std::move(other.escort_);
    return *this;
  }
  ~Frame() {
    if (data_ != nullptr) recycle();
  }

  Frame clone() const {
    Frame copy(bytes());
    copy.hops_ = hops_;
    copy.escort_ = escort_;
    return copy;
  }

  // How many switches have called this. An InfiniBand packet has no hop limit of its own, and one caught
  // in a routing loop would keep the lab busy for ever.
  unsigned count_hop() { return ++hops_; }

  // Whoever holds a frame back for a reason that hardware would have too, such as an injected delay, clears
  // it.
  Escort& escort() { return escort_; }
  const Escort& escort() const { return escort_; }

  std::size_t size() const { return size_; }
  // Stay valid when the frame is moved.
  Bytes bytes() const { return {data_, size_}; }
  MutableBytes bytes() { return {data_, size_}; }

 private:
  void recycle();

  std::uint8_t* data_ = nullptr;
  std::uint32_t size_ = 0;
  unsigned hops_ = 0;
  Escort escort_;
};

}  // namespace cnuas::rdma
