#include "rdma/nic/shared_queues.h"

#include <algorithm>

namespace cnuas::rdma {

void CompletionQueue::arm(bool solicited_only) {
  armed_ = std::max(armed_, solicited_only ? Arming::kForSolicited : Arming::kForAny);
}

bool CompletionQueue::add(const ibv_wc& completion, bool solicited) {
  if (overflowed_) return false;
  if (!spec_.sink->push(completion)) {
    overflowed_ = true;
    spec_.on_event(IBV_EVENT_CQ_ERR);
    return false;
  }
  armed_ = std::max(armed_, spec_.sink->take_arming());
  const bool urgent = solicited || completion.status != IBV_WC_SUCCESS;
  if (armed_ == Arming::kForAny || (armed_ == Arming::kForSolicited && urgent)) {
    armed_ = Arming::kNo;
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
