#pragma once

#include "rdma/host/blade_kernel.h"
#include "rdma/subnet/managed_node.h"

namespace cnuas::rdma::host {

std::unique_ptr<DeviceFile> open_umad(os::EventLoop& loop, subnet::MadPort& port, Nic& adapter);

// Gives the blade /dev/infiniband/umadN and issmN, as Linux's user_mad.c does. There is a node for each
// adapter, null where that is not InfiniBand, and they must outlive the kernel.
void add_umad_devices(os::EventLoop& loop, BladeKernel& kernel,
                      const std::vector<subnet::ManagedNode*>& nodes);

}  // namespace cnuas::rdma::host
