#include "predict/network/island.h"

namespace cnuas::predict {
namespace {

// Below this much work in a turn, meeting the other threads costs more than they save.
constexpr std::uint64_t kWorkWorthSharing = 300;
// Above this much, the stations do not all fit in a core's cache.
constexpr std::uint64_t kWorkBeyondCache = 3000;
// Below this much, it is worth asking whether anything happens soon.
constexpr std::uint64_t kWorkOfABusyTurn = 100;

Nanos next_event_of(std::span<Station* const> stations) {
  Nanos next = kNoTime;
  for (const Station* station : stations) next = std::min(next, station->next_event());
  return next;
}

}  // namespace

Rounds::Rounds(WorkerPool& pool, const Layout& layout) : pool_(pool), layout_(layout) {
  for (const Layout::Seat& seat : layout.seats) {
    if (seat.colour >= colours_.size()) colours_.resize(seat.colour + 1, {std::vector<Share>(pool.size())});
  }
}

void Rounds::run(std::span<Station* const> stations, Nanos until) {
  for (Colour& colour : colours_) {
    for (Share& share : colour.shares) share.stations.clear();
    colour.now = until;
    colour.done = true;
  }
  for (Station* station : stations) {
    const Layout::Seat& seat = layout_.seats[station - layout_.stations.data()];
    colours_[seat.colour].shares[seat.share].stations.push_back(station);
    colours_[seat.colour].now = 0;
    colours_[seat.colour].done = false;
  }
  for (std::uint64_t work = 0; !std::ranges::all_of(colours_, &Colour::done);) {
    const Nanos quiet_until = std::exchange(work, 0) < kWorkOfABusyTurn ? next_event_of(stations) : 0;
    for (Colour& colour : colours_) colour.now = std::clamp(quiet_until, colour.now, until);
    for (Colour& colour : colours_) {
      if (colour.done) continue;
      Nanos limit = until;
      for (const Colour& other : colours_) {
        if (&other != &colour) limit = std::min(limit, other.now + layout_.lookahead);
      }
      colour.now = std::max(colour.now, limit);
      colour.done = colour.now == until;
      work += take_turn(colour, colour.now, until);
    }
  }
}

std::uint64_t Rounds::take_turn(Colour& colour, Nanos limit, Nanos until) {
  const auto work = [&] {
    std::uint64_t sum = 0;
    for (const Share& share : colour.shares) sum += share.work;
    return sum;
  };
  const auto run_share = [&](unsigned index) {
    Share& share = colour.shares[index];
    share.work = 0;
    const bool beyond_cache = colour.usual_work >= kWorkBeyondCache;
    for (std::size_t turn = 0; turn < share.stations.size(); ++turn) {
      for (std::size_t ahead = 1;
           beyond_cache && ahead <= Station::kTurnsAhead && turn + ahead < share.stations.size(); ++ahead)
        share.stations[turn + ahead]->prefetch_turn(ahead);
      Station* const station = share.stations[turn];
      share.work -= station->work_done();
      station->run(limit, until, beyond_cache);
      share.work += station->work_done();
    }
  };
  colour.usual_work = std::max(work(), colour.usual_work / 2);
  if (pool_.size() > 1 && colour.usual_work >= kWorkWorthSharing) {
    pool_.run(run_share);
  } else {
    for (unsigned share = 0; share < pool_.size(); ++share) run_share(share);
  }
  return work();
}

Nanos Island::next_activity() const {
  return steady_.found() ? steady_.holds_until() : next_event_of(stations_);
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
    stations_.front()->run(until, until);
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
