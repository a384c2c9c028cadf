// The queues that several queue pairs may share.
#pragma once

#include "rdma/nic/nic.h"

namespace cnuas::rdma {

class CompletionQueue {
 public:
  explicit CompletionQueue(CqSpec spec) : spec_(std::move(spec)) {}

  void arm(bool solicited_only);
  // False once the queue has overflowed, which is for good.
  bool add(const ibv_wc& completion, bool solicited, Instant now);
  // Why a program that sleeps on the queue is not woken for this queue pair's completions, if they have been
  // waiting since before `long_ago`.
  std::optional<Reason> find_hang(std::uint32_t qp, Instant long_ago) const;

  std::uint64_t polled() const { return added_ - spec_.sink->waiting(); }

  std::uint32_t users = 0;

 private:
  bool polls_unprompted(std::uint32_t waiting) const { return polled_unprompted_ || waiting < unannounced_; }

  CqSpec spec_;
  Arming armed_ = Arming::kNo;
  bool overflowed_ = false;
  bool has_notified_ = false;
  bool polled_unprompted_ = false;  // before the last notification
  std::uint64_t added_ = 0;
  // Completions since the last notification. Flushes are left out, since programs often leave them unread.
  std::uint64_t unannounced_ = 0;
  std::uint32_t last_qp_ = 0;
  bool last_was_armed_ = false;
  Instant last_added_;
};

struct SharedReceiveQueue {
  bool fetch(ReceiveRequest& request);

  SrqSpec spec;
  std::uint32_t limit = 0;  // 0 when not armed
  std::uint32_t users = 0;
};

}  // namespace cnuas::rdma
