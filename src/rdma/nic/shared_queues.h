// The queues that several queue pairs may share.
#pragma once

#include "rdma/nic/nic.h"

namespace cnuas::rdma {

class CompletionQueue {
 public:
  explicit CompletionQueue(CqSpec spec) : spec_(std::move(spec)) {}

  void arm(bool solicited_only);
  // False once the queue has overflowed, which is for good.
  bool add(const ibv_wc& completion, bool solicited);

  std::uint32_t users = 0;

 private:
  CqSpec spec_;
  Arming armed_ = Arming::kNo;
  bool overflowed_ = false;
};

struct SharedReceiveQueue {
  bool fetch(ReceiveRequest& request);

  SrqSpec spec;
  std::uint32_t limit = 0;  // 0 when not armed
  std::uint32_t users = 0;
};

}  // namespace cnuas::rdma
