// Between the uverbs layouts of addresses and queue pair attributes and the NIC's.
#pragma once

#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>

namespace cnuas::rdma::host {

ibv_ah_attr decode(const ib_uverbs_ah_attr& address);
// Throws VerbError for a state or MTU that has no name.
ibv_qp_attr decode(const ib_uverbs_modify_qp& request);
ib_uverbs_query_qp_resp encode(const ibv_qp_attr& attributes, const ibv_qp_cap& capacity, bool signal_all);

}  // namespace cnuas::rdma::host
