#include "predict/network/island.h"

namespace cnuas::predict {
namespace {

// Below this much work in a round, meeting the other threads costs more than they save.
constexpr std::uint64_t kWorkWorthSharing = 300;
// Above this much, the stations do not all fit in a core's cache.
constexpr std::uint64_t kWorkBeyondCache = 4000;

}  // namespace

Rounds::Rounds(WorkerPool& pool, std::vector<Station>& all, Nanos lookahead)
    : pool_(pool), first_(all.data()), lookahead_(lookahead), shares_(pool.size()) {
  for (Share& share : shares_) share.outboxes.fill(Outboxes(all.size()));
}

void Rounds::run(std::span<Station* const> stations, Nanos until) {
  Nanos next = kNoTime;
  for (const Station* station : stations) next = std::min(next, station->next_event());
  while (next < until) {
    next = run_round(stations, std::min(until, next + lookahead_));
    last_work_ = 0;
    for (const Share& share : shares_) last_work_ += share.work;
  }
  run_round(stations, until);  // only delivers, and sets the clocks
}

Nanos Rounds::run_round(std::span<Station* const> stations, Nanos until) {
  parity_ ^= 1;
  for (Share& share : shares_) {
    share.next_event = kNoTime;
    share.work = 0;
  }
  if (pool_.size() > 1 && last_work_ >= kWorkWorthSharing) {
    // A station keeps to one worker, and so to one core's cache.
    pool_.run([&](unsigned worker) {
      for (std::size_t i = worker; i < stations.size(); i += pool_.size())
        take_turn(*stations[i], shares_[worker], until);
    });
  } else {
    for (Station* station : stations) take_turn(*station, shares_[0], until);
  }
  Nanos next = kNoTime;
  for (const Share& share : shares_) next = std::min(next, share.next_event);
  return next;
}

void Rounds::take_turn(Station& station, Share& share, Nanos until) {
  for (Share& from : shares_) {
    Fifo<Letter>& letters = from.outboxes[parity_ ^ 1][&station - first_];
    for (std::uint32_t i = 0; i < letters.size(); ++i) station.receive(letters[i]);
    letters.clear();
  }
  if (last_work_ >= kWorkBeyondCache && station.next_event() < until) station.prefetch();
  const std::uint64_t work_before = station.work_done();
  const Nanos first_letter = station.run(until, share.outboxes[parity_]);
  share.next_event = std::min({share.next_event, first_letter, station.next_event()});
  share.work += station.work_done() - work_before;
}

Nanos Island::next_activity() const {
  if (steady_.found()) return steady_.holds_until();
  Nanos next = kNoTime;
  for (const Station* station : stations_) next = std::min(next, station->next_event());
  return next;
}

bool Island::idle() const {
  return std::all_of(stations_.begin(), stations_.end(),
                     [](const Station* station) { return station->idle(); });
}

void Island::add(Station& station) {
  stations_.insert(std::upper_bound(stations_.begin(), stations_.end(), &station), &station);
}

void Island::run(Nanos until) {
  if (rounds_ != nullptr) {
    rounds_->run(stations_, until);
  } else {
    stations_.front()->run(until);
  }
  now_ = until;
}

void Island::advance(Nanos until) {
  while (now_ < until) {
    if (steady_.found()) {
      if (steady_.holds_until() >= until) return;
      now_ = steady_.jump(stations_, until);
    }
    // With nothing to happen there is nothing to search for.
    const Nanos next = shortcuts_ ? next_activity() : kNoTime;
    const Nanos check = next >= until ? kNoTime : std::max(steady_.next_check(), next + 1);
    run(std::min(until, check));
    if (now_ == check) steady_.check(stations_, now_);
  }
}

void Island::settle(Nanos time) {
  advance(time);
  if (steady_.found()) now_ = steady_.jump(stations_, time);
  if (now_ < time) run(time);
  steady_.reset(time);
}

}  // namespace cnuas::predict
