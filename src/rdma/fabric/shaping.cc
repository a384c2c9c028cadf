#include "rdma/fabric/shaping.h"

#include <algorithm>
#include <cmath>

namespace cnuas::rdma {
namespace {

// Were all strict until given shares, a busy priority would starve ARP and rdma_cm, which use priority 0.
const EtsShares& or_equal(const EtsShares& shares) {
  static constexpr EtsShares kEqual{1, 1, 1, 1, 1, 1, 1, 1};
  return shares == EtsShares{} ? kEqual : shares;
}

}  // namespace

Duration time_to_send(std::uint64_t bytes, BitRate rate) {
  if (rate.is_zero()) return {};
  return Duration(
      std::llround(static_cast<double>(bytes) * 8e9 / static_cast<double>(rate.bits_per_second())));
}

std::optional<unsigned> EtsArbiter::choose(const EtsShares& shares, PrioritySet waiting) const {
  std::optional<unsigned> least_served;
  for (unsigned priority = kPriorities; priority-- > 0;) {
    if ((waiting & only(priority)) == 0) continue;
    if (or_equal(shares)[priority] == 0) return priority;
    if (!least_served || served_[priority] < served_[*least_served]) least_served = priority;
  }
  return least_served;
}

void EtsArbiter::charge(const EtsShares& shares, unsigned priority, std::uint64_t bytes) {
  const unsigned share = or_equal(shares)[priority];
  if (share == 0) return;
  now_serving_ = std::max(now_serving_, served_[priority]);
  served_[priority] = now_serving_ + static_cast<double>(bytes) / share;
}

Duration pause_time(std::uint16_t quanta, BitRate rate) {
  return time_to_send(quanta * std::uint64_t{64}, rate.is_zero() ? BitRate::gbps(1) : rate);
}

// When the daemon has been held up, a pause runs out in the same turn in which the peer renews it. Going
// through a second timer lets the renewal arrive first.
Pauses::Pauses(Scheduler& scheduler, std::function<void()> on_resume)
    : scheduler_(scheduler),
      on_resume_(std::move(on_resume)),
      first_end_(scheduler, [this] { expiry_.arm_at_once(); }),
      expiry_(scheduler, [this] { expire(); }) {}

void Pauses::obey(const PauseRequest& request, PrioritySet honoured, BitRate rate) {
  for (unsigned priority = 0; priority < kPriorities; ++priority) {
    if ((request.priorities & honoured & only(priority)) == 0) continue;
    ends_[priority] = scheduler_.now() + pause_time(request.quanta[priority], rate);
    if (request.quanta[priority] != 0) paused_ |= only(priority);
  }
  watch_for_next_end();
}

void Pauses::end_all() {
  ends_.fill(kAtOnce);
  watch_for_next_end();
}

void Pauses::expire() {
  for (unsigned priority = 0; priority < kPriorities; ++priority) {
    if (ends_[priority] <= scheduler_.now()) paused_ &= static_cast<PrioritySet>(~only(priority));
  }
  watch_for_next_end();
  on_resume_();
}

void Pauses::watch_for_next_end() {
  Instant first = kNever;
  for (unsigned priority = 0; priority < kPriorities; ++priority) {
    if ((paused_ & only(priority)) != 0) first = std::min(first, ends_[priority]);
  }
  first_end_.arm_at(first);
}

}  // namespace cnuas::rdma
