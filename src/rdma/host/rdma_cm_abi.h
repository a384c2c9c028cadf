// Between the connection manager's types and the layouts of rdma/rdma_user_cm.h.
#pragma once

#include <netinet/in.h>
#include <rdma/rdma_user_cm.h>

#include <vector>

#include "rdma/cm/identifier.h"

namespace cnuas::rdma::host::ucma {

// A sockaddr of any family. Family 0 gives an endpoint of none; others, or too few bytes, throw VerbError.
cm::Endpoint decode_endpoint(Bytes address);
cm::Terms decode_terms(const rdma_ucm_conn_param& parameters, const rdma_ucm_ece& ece);
// The first two-way primary path in a list of ib_path_rec_data. Throws VerbError if there is none.
cm::Path decode_path(Bytes records);

// All but the `uid` and `id`.
rdma_ucm_event_resp encode_event(const cm::Event& event, ibv_qp_type qp_type);
ib_uverbs_qp_attr encode_qp_attributes(const cm::QpAttributes& attributes);
rdma_ucm_query_route_resp describe_route(const cm::Identifier& identifier);
rdma_ucm_query_addr_resp describe_addresses(const cm::Identifier& identifier);
rdma_ucm_query_addr_resp describe_gids(const cm::Identifier& identifier);

// rdma_ucm_query_path_resp, with room for the one path that we ever have.
struct PathList {
  std::uint32_t count = 0;
  std::uint32_t reserved = 0;
  ib_path_rec_data path{};
};
PathList describe_paths(const cm::Identifier& identifier);

}  // namespace cnuas::rdma::host::ucma
