#pragma once

#include <array>

#include "predict/network/steady_state.h"
#include "predict/network/worker_pool.h"

namespace cnuas::predict {

// Runs stations that exchange packets, in rounds no longer than the shortest delay between two stations.
// What is sent in one round cannot arrive before the next, so the order and the threads in which the stations
// take their turns change nothing.
class Rounds {
 public:
  Rounds(WorkerPool& pool, std::vector<Station>& all, Nanos lookahead);

  // Leaves no letter undelivered.
  void run(std::span<Station* const> stations, Nanos until);

 private:
  using Outboxes = std::vector<Fifo<Letter>>;  // by destination
  struct alignas(64) Share {
    std::array<Outboxes, 2> outboxes;  // one is filled while the other, from the last round, is emptied
    Nanos next_event = kNoTime;
    std::uint64_t work = 0;
  };

  Nanos run_round(std::span<Station* const> stations, Nanos until);
  void take_turn(Station& station, Share& share, Nanos until);

  WorkerPool& pool_;
  const Station* first_;
  Nanos lookahead_;
  std::vector<Share> shares_;
  unsigned parity_ = 0;
  std::uint64_t last_work_ = 0;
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
