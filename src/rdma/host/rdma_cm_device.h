#pragma once

#include "rdma/cm/manager.h"
#include "rdma/host/blade_kernel.h"

namespace cnuas::rdma::host {

namespace ucma {
struct Registry;
}

std::unique_ptr<DeviceFile> open_rdma_cm(std::shared_ptr<ucma::Registry> registry);

// Gives the blade /dev/infiniband/rdma_cm, as Linux's ucma.c does. The manager must outlive the kernel.
void add_rdma_cm_device(BladeKernel& kernel, cm::Manager& manager);

}  // namespace cnuas::rdma::host
