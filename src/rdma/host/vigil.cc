#include "rdma/host/vigil.h"

#include <algorithm>

namespace cnuas::rdma::host {
namespace {

constexpr Duration kLength = std::chrono::microseconds(60);
constexpr unsigned kMostCallsBetween = 63;

}  // namespace

void Vigil::on_call() {
  if (tick_.armed()) calls_between_ = 0;
  if (calls_until_next_ > 0) {
    --calls_until_next_;
    return;
  }
  end_ = scheduler_.now() + kLength;
  tick_.arm_at_once();
}

// A vigil that no call ends may have kept the program from its core, so each doubles the wait for the next.
void Vigil::tick() {
  if (scheduler_.now() < end_) return tick_.arm_at_once();
  calls_until_next_ = calls_between_ = std::min(2 * calls_between_ + 1, kMostCallsBetween);
}

}  // namespace cnuas::rdma::host
