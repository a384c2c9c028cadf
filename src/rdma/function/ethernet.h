// The rings that carry a guest's ordinary Ethernet traffic.
#pragma once

#include "pci/function.h"
#include "rdma/function/driver_memory.h"
#include "rdma/nic/nic_port.h"

namespace cnuas::rdma::function {

class Ethernet {
 public:
  Ethernet(NicPort& port, pci::Bus& bus, DriverMemory& memory, const cnuas_ring_spec& transmit,
           const cnuas_ring_spec& receive);

  void transmit();

 private:
  void receive(Bytes frame);

  NicPort& port_;
  pci::Bus& bus_;
  GuestRing transmit_;
  GuestRing receive_;
  std::uint32_t next_transmit_ = 0;
  std::uint32_t next_receive_ = 0;
  Subscription arrivals_;
};

}  // namespace cnuas::rdma::function
