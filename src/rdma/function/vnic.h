// cnuas-vnic: the adapter as a guest sees it. abi/cnuas_vnic.h is its register map.
#pragma once

#include "pci/function.h"
#include "rdma/nic/nic.h"

namespace cnuas::rdma::function {

// The adapter's subnet and performance agents, which run with or without a guest. Empty on Ethernet.
struct Agents {
  // Turns a 256-byte request into its response. False if there is none.
  std::function<bool(MutableBytes mad)> answer;
  std::function<void(bool)> set_manager_present;
};

// The adapter must outlive the function, and is left with nothing that the guest made.
// `peers` is the memory of the guest's other functions, which regions may name as they do RAM.
std::unique_ptr<pci::Function> make_vnic(Scheduler& scheduler, Nic& nic, pci::Bus& bus, Agents agent,
                                         const pci::GuestMemory* peers = nullptr);

}  // namespace cnuas::rdma::function
