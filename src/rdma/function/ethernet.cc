#include "rdma/function/ethernet.h"

#include <linux/if_ether.h>

#include <algorithm>

#include "pci/wire_struct.h"

namespace cnuas::rdma::function {
namespace {

// It bounds the work of one doorbell.
constexpr std::uint32_t kMaxDepth = 1023;

GuestRing take_frame_ring(DriverMemory& memory, const cnuas_ring_spec& spec) {
  require(std::has_single_bit(spec.depth + 1),
          "an Ethernet ring's depth must be one less than a power of two");
  return memory.take_ring(spec, {spec.depth, sizeof(cnuas_frame)}, kMaxDepth);
}

cnuas_frame frame_at(const Ring& ring, std::uint32_t index) {
  return pci::read_as<cnuas_frame>({ring.slot(index), sizeof(cnuas_frame)});
}

}  // namespace

Ethernet::Ethernet(NicPort& port, pci::Bus& bus, DriverMemory& memory, const cnuas_ring_spec& transmit,
                   const cnuas_ring_spec& receive)
    : port_(port),
      bus_(bus),
      transmit_(take_frame_ring(memory, transmit)),
      receive_(take_frame_ring(memory, receive)),
      arrivals_(port.ethernet_observers().add([this](Bytes frame) { this->receive(frame); })) {}

void Ethernet::transmit() {
  Ring& ring = transmit_.ring();
  for (const std::uint32_t end = ring.producer(); ring.wrap(next_transmit_) != end; ++next_transmit_) {
    const cnuas_frame entry = frame_at(ring, next_transmit_);
    const Bytes bytes = bus_.memory().prefix({entry.address, entry.length});
    if (bytes.size() != entry.length || bytes.size() < ETH_HLEN || bytes.size() > Frame::kMaxSize) {
      port_.counters().add(NicCounter::kDropMalformed);
      continue;
    }
    Frame frame(std::max<std::size_t>(bytes.size(), ETH_ZLEN));
    std::fill(std::ranges::copy(bytes, frame.bytes().begin()).out, frame.bytes().end(), 0);
    port_.send_ethernet(std::move(frame));
  }
  ring.free_before(next_transmit_);
  if (transmit_.take_arming() != Arming::kNo) bus_.interrupt(CNUAS_VECTOR_NET);
}

void Ethernet::receive(Bytes frame) {
  Ring& ring = receive_.ring();
  if (ring.wrap(next_receive_) == ring.producer()) return port_.counters().add(NicCounter::kDropNoReceive);
  cnuas_frame entry = frame_at(ring, next_receive_);
  const bool stored = frame.size() <= entry.length && bus_.memory().write(entry.address, frame);
  if (!stored) port_.counters().add(NicCounter::kDropNoReceive);
  entry.length = stored ? static_cast<std::uint32_t>(frame.size()) : 0;
  std::memcpy(ring.slot(next_receive_), &entry, sizeof entry);
  ring.free_before(++next_receive_);
  if (receive_.take_arming() != Arming::kNo) bus_.interrupt(CNUAS_VECTOR_NET);
}

}  // namespace cnuas::rdma::function
