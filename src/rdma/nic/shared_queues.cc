#include "rdma/nic/shared_queues.h"

#include <algorithm>

namespace cnuas::rdma {

// IBA 11.4.2.2, C11-31 and C11-32: arming for solicited completions does not undo arming for any.
void CompletionQueue::arm(bool solicited_only) {
  armed_ = std::max(armed_, solicited_only ? Arming::kForSolicited : Arming::kForAny);
}

bool CompletionQueue::add(const ibv_wc& completion, bool solicited, Instant now) {
  if (overflowed_) return false;
  if (!spec_.sink->push(completion)) {
    overflowed_ = true;
    spec_.on_event(IBV_EVENT_CQ_ERR);
    return false;
  }
  ++added_;
  armed_ = std::max(armed_, spec_.sink->take_arming());
  const bool urgent = solicited || completion.status != IBV_WC_SUCCESS;
  if (armed_ == Arming::kForAny || (armed_ == Arming::kForSolicited && urgent)) {
    armed_ = Arming::kNo;
    has_notified_ = true;
    if (unannounced_ != 0) polled_unprompted_ = polls_unprompted(spec_.sink->waiting() - 1);
    unannounced_ = 0;
    spec_.on_completion();
  } else if (completion.status != IBV_WC_WR_FLUSH_ERR) {
    ++unannounced_;
    last_qp_ = completion.qp_num;
    last_was_armed_ = armed_ != Arming::kNo;
    last_added_ = now;
  }
  return true;
}

std::optional<Reason> CompletionQueue::find_hang(std::uint32_t qp, Instant long_ago) const {
  if (!(spec_.has_channel || has_notified_) || qp != last_qp_ || last_added_ > long_ago) return std::nullopt;
  // If more are waiting, one of them has been announced, and the program is only slow to answer.
  const std::uint32_t waiting = spec_.sink->waiting();
  if (waiting == 0 || waiting > unannounced_) return std::nullopt;
  // MPI and other libraries poll when they want something, and leave the queue alone in between. So a program
  // that has polled without an event is blamed only if it has since asked for one, or is seen to wait for
  // one.
  if (polls_unprompted(waiting) && armed_ != Arming::kForAny && !(spec_.has_sleeper && spec_.has_sleeper()))
    return std::nullopt;
  const char* arming = last_was_armed_         ? "it was armed for solicited completions only"
                       : armed_ != Arming::kNo ? "it was armed only afterwards"
                       : has_notified_         ? "it was not armed again after its last event"
                                               : "it has never been armed";
  return Reason{
      Cause::kUnarmedCq,
      fmt::format(
          "its completion queue holds {} that nobody has polled and for which no event was raised: {}",
          waiting == 1 ? "a completion" : fmt::format("{} completions", waiting), arming)};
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
