#pragma once

#include "predict/network/layout.h"
#include "predict/network/steady_state.h"
#include "predict/network/worker_pool.h"

namespace cnuas::predict {

// Runs stations that exchange packets. The colours take turns, and each goes as far as one delay past the
// others, so two colours leapfrog. What a station sends cannot arrive within its turn, so the order and the
// threads in which those of one colour take theirs change nothing.
class Rounds {
 public:
  Rounds(WorkerPool& pool, const Layout& layout);

  void run(std::span<Station* const> stations, Nanos until);

 private:
  struct alignas(64) Share {
    std::vector<Station*> stations;
    std::uint64_t work = 0;  // in its last turn
  };
  struct Colour {
    std::vector<Share> shares;
    Nanos now = 0;
    bool done = false;
    std::uint64_t usual_work = 0;
  };

  std::uint64_t take_turn(Colour& colour, Nanos limit, Nanos until);

  WorkerPool& pool_;
  const Layout& layout_;
  std::vector<Colour> colours_;
};

// Stations that no packet enters or leaves, with one clock. An island in a steady state sleeps: it is not
// touched until the state ends or someone needs it, and then jumps.
class Island {
 public:
  // `rounds` may be null for an island that will only ever have one station.
  Island(FlowTable& table, Rounds* rounds, bool shortcuts)
      : rounds_(rounds), shortcuts_(shortcuts), steady_(table) {}

  const std::vector<Station*>& stations() const { return stations_; }
  Nanos next_activity() const;
  bool idle() const;

  // The island must be settled, and the station must stand at the same time or be idle.
  void add(Station& station);
  void clear() { stations_.clear(); }

  // Raises every notice before `until`, but may leave the stations asleep at an earlier time.
  void advance(Nanos until);
  // Brings the stations to exactly `time`, so that they can be read or changed.
  void settle(Nanos time);

 private:
  void run(Nanos until);

  Rounds* rounds_;
  bool shortcuts_;
  SteadyState steady_;
  std::vector<Station*> stations_;
  Nanos now_ = 0;
};

}  // namespace cnuas::predict
