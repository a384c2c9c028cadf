// `cnuas exec --trace`: a line on standard error for each verb and completion, as the program meets them.
#pragma once

#include <infiniband/verbs.h>
#include <sys/types.h>

#include <span>

namespace cnuas::rdma::preload {

bool is_tracing();

// A uverbs command that has been answered. `result` is the system call's.
void trace_command(std::span<const char> command, ssize_t result);

// Posting and polling make no call, so these put functions of ours in front of the provider's.
void trace_data_path(ibv_context& context);
void trace_data_path(ibv_qp_ex& qp);
void trace_data_path(ibv_cq_ex& cq);

}  // namespace cnuas::rdma::preload
