#include "rdma/nic/shared_queues.h"

#include <algorithm>

namespace cnuas::rdma {

void CompletionQueue::arm(bool solicited_only) {
  armed_ = std::max(armed_, solicited_only ? Armed::kForSolicited : Armed::kForAny);
}

bool CompletionQueue::add(const ibv_wc& completion, bool solicited) {
  if (overflowed_) return false;
  if (!spec_.sink->push(completion)) {
    overflowed_ = true;
    spec_.on_event(IBV_EVENT_CQ_ERR);
    return false;
  }
  const bool urgent = solicited || completion.status != IBV_WC_SUCCESS;
  if (armed_ == Armed::kForAny || (armed_ == Armed::kForSolicited && urgent)) {
    armed_ = Armed::kNo;
    spec_.on_completion();
  }
  return true;
}

bool SharedReceiveQueue::fetch(ReceiveRequest& request) {
  if (!spec.queue->fetch(request)) return false;
  if (limit != 0 && spec.queue->waiting() < limit) {
    limit = 0;
    spec.on_event(IBV_EVENT_SRQ_LIMIT_REACHED);
  }
  return true;
}

}  // namespace cnuas::rdma
