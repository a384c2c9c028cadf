#include "rdma/nic/pacer.h"

#include "rdma/nic/adapter.h"

namespace cnuas::rdma {
namespace {

constexpr int kMaxTurns = 256;
constexpr std::size_t kPacketsPerTurn = 4;

std::uint64_t bytes_on_the_cable(const NicCounters& counters) {
  return counters[NicCounter::kTxBytes] + counters[NicCounter::kTxFrames] * kEthernetOverhead;
}

}  // namespace

Pacer::~Pacer() {
  for (const auto& line : lines_) ready_.insert(ready_.end(), line.begin(), line.end());
  for (const auto& [until, number] : held_by_dcqcn_) ready_.push_back(number);
}

Instant Pacer::transmit() {
  const Instant now = adapter_.scheduler.now();
  std::uint64_t sent = 0;
  for (int turn = 0; turn < kMaxTurns && sent < Burst::kSliceBytes; ++turn) {
    sort_into_lines(now);
    const std::optional<unsigned> priority = next_priority();
    if (!priority) return held_by_dcqcn_.empty() ? kNever : held_by_dcqcn_.begin()->first;
    if (!gate_.is_open(now)) return gate_.next_look(now);
    QueuePair* qp = adapter_.qps.find(lines_[*priority].front());
    lines_[*priority].pop_front();
    if (qp == nullptr) continue;
    const std::uint64_t bytes = give_turn(*qp, now);
    gate_.charge(now, bytes, link_.rate);
    arbiter_.charge(link_.ets, *priority, bytes);
    sent += bytes;
  }
  return kAtOnce;
}

void Pacer::sort_into_lines(Instant now) {
  while (!held_by_dcqcn_.empty() && held_by_dcqcn_.begin()->first <= now)
    ready_.push_back(held_by_dcqcn_.extract(held_by_dcqcn_.begin()).mapped());
  for (; !ready_.empty(); ready_.pop_front()) {
    const QueuePair* qp = adapter_.qps.find(ready_.front());
    if (qp == nullptr) continue;
    if (qp->dcqcn && !qp->dcqcn->gate().is_open(now)) {
      held_by_dcqcn_.emplace(qp->dcqcn->gate().next_look(now), qp->number());
    } else {
      lines_[qp->priority()].push_back(qp->number());
    }
  }
}

std::optional<unsigned> Pacer::next_priority() const {
  PrioritySet waiting = 0;
  for (unsigned priority = 0; priority < kPriorities; ++priority) {
    if (!lines_[priority].empty()) waiting |= only(priority);
  }
  return arbiter_.choose(link_.ets, waiting & ~adapter_.port.paused());
}

std::uint64_t Pacer::give_turn(QueuePair& qp, Instant now) {
  const std::uint64_t before = bytes_on_the_cable(adapter_.port.counters());
  qp.scheduled = false;
  adapter_.burst.begin_slice(qp.dcqcn ? 1 : kPacketsPerTurn);
  qp.transmit();
  if (adapter_.burst.slice_is_full()) adapter_.schedule(qp);
  const std::uint64_t bytes = bytes_on_the_cable(adapter_.port.counters()) - before;
  if (qp.dcqcn) qp.dcqcn->on_sent(now, bytes);
  return bytes;
}

}  // namespace cnuas::rdma
