// Translation between the adapter's types and those of the register map.
#pragma once

#include <cnuas_vnic.h>

#include "rdma/nic/nic.h"

namespace cnuas::rdma::function {

cnuas_device_info describe_device(const Nic& nic);
cnuas_port_info describe_port(const NicPort& port);
cnuas_counter describe_counter(const NicPort& port, std::uint32_t index);
cnuas_qp_attr describe_qp(const ibv_qp_attr& attributes);

ibv_ah_attr address_of(const cnuas_path& path);
MacAddress peer_mac_of(const cnuas_path& path);
// Throws VerbError for a value that its enumeration does not have.
ibv_qp_attr attributes_of(const cnuas_qp_attr& attributes);

}  // namespace cnuas::rdma::function
