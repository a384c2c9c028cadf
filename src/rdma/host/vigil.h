#pragma once

#include "base/scheduler.h"

namespace cnuas::rdma::host {

// Keeps the daemon awake for a moment after a program's call. Calls come in runs, fifty to a connection, and
// being woken from another core costs more than most of them. The shim does the same for the reply.
class Vigil {
 public:
  explicit Vigil(Scheduler& scheduler) : scheduler_(scheduler), tick_(scheduler, [this] { tick(); }) {}

  void on_call();

 private:
  void tick();

  Scheduler& scheduler_;
  Timer tick_;
  Instant end_;
  unsigned calls_until_next_ = 0;
  unsigned calls_between_ = 0;
};

}  // namespace cnuas::rdma::host
