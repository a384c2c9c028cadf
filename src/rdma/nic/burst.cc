#include "rdma/nic/burst.h"

namespace cnuas::rdma {

MutableBytes Burst::add(const Packet& packet, const Route& route, std::size_t payload_size) {
  OpenFrame open = emit_headers(packet, payload_size);
  pending_.push_back({std::move(open.frame), &route, packet.bth.psn});
  --packets_left_;
  bytes_ += payload_size;
  return open.payload;
}

std::optional<DmaFault> Burst::send() {
  std::optional<DmaFault> fault = dma_.run();
  if (fault) {
    const std::size_t first_lost = fault->tag;
    fault->tag = pending_[first_lost].psn.raw();
    pending_.resize(first_lost);
  }
  for (Pending& packet : pending_) {
    if (packet.discarded) continue;
    seal(packet.frame.bytes(), port_.link_layer());
    port_.send(std::move(packet.frame), *packet.route);
  }
  pending_.clear();
  return fault;
}

}  // namespace cnuas::rdma
