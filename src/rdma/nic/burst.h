#pragma once

#include <optional>
#include <vector>

#include "rdma/nic/dma.h"
#include "rdma/nic/nic_port.h"

namespace cnuas::rdma {

// Packets that leave together. Their headers are written first, then one DMA puts every payload straight
// into its frame, and then they are sealed and sent.
class Burst {
 public:
  explicit Burst(NicPort& port) : port_(port) {}

  // A slice is what the adapter sends before the rest of the lab gets a turn.
  // It is small enough that frames are still in the processor's cache when the receiver copies them out.
  static constexpr std::size_t kSliceBytes = 128 << 10;
  static constexpr std::size_t kSlicePackets = 128;
  void begin_slice(std::size_t max_packets = kSlicePackets) {
    packets_left_ = max_packets;
    bytes_ = 0;
  }
  bool slice_is_full() const { return packets_left_ == 0 || bytes_ >= kSliceBytes; }

  // Gives the place for the payload. `route` equals the packet's, and must stay valid until send().
  MutableBytes add(const Packet& packet, const Route& route, std::size_t payload_size);
  // Copies for the packet added last take this tag.
  std::uint64_t last_tag() const { return pending_.size() - 1; }
  DmaQueue& dma() { return dma_; }
  void escort_last(const Escort& escort) { pending_.back().frame.escort() = escort; }
  void discard_last() { pending_.back().discarded = true; }

  // If a payload faults, only the packets before it are sent, and the fault's tag is its PSN.
  std::optional<DmaFault> send();

 private:
  struct Pending {
    Frame frame;
    const Route* route = nullptr;
    Psn psn;
    bool discarded = false;
  };

  NicPort& port_;
  DmaQueue dma_{DmaQueue::Direction::kFromMemory};
  std::vector<Pending> pending_;
  std::size_t packets_left_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace cnuas::rdma
