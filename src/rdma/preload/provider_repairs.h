// Mends two faults in the extended interfaces of rdma-core's rxe provider, as Debian 12 and many later
// releases have it. Both repairs use only calls that work, so they are harmless where the fault is gone.
#pragma once

#include <infiniband/verbs.h>

namespace cnuas::rdma::preload {

// When ibv_next_poll() finds nothing, the ibv_end_poll() that must follow pushes the consumer index past the
// producer's, and every old completion comes again.
void repair_polling(ibv_cq_ex& cq);

// ibv_wr_set_inline_data_list() sends no bytes.
void repair_inline_lists(ibv_qp_ex& qp);

}  // namespace cnuas::rdma::preload
