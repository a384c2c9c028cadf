// Simulating a thing once. An episode is what happens in one station from idle to idle: a ring step inside a
// server, say, or on one rail. A station that is given the same flows at the same offsets as an episode that
// is already known, on equal ports, follows that episode's notices and simulates nothing. The episode may be
// over, or still going on in another station.
//
// Why this changes no result: an idle station has no state but its round-robin positions, which are part of
// what is compared, and the count of packets that each lossy link will still let through, which must be more
// than the episode sends over it. An episode is not kept past its first random draw or loss. Nothing is
// assumed about the future: once the follower's flows differ, it simulates its own from the episode's start.
#pragma once

#include <memory>
#include <unordered_map>

#include "predict/network/island.h"

namespace cnuas::predict {

struct Episode {
  // A flow that entered. All times count from the episode's start.
  struct Entry {
    Nanos start = 0;
    std::int64_t bytes = 0;
    Nanos packet_gap = 0;
    Route data_route;
    Route ack_route;
    std::uint32_t last_served = 0;  // of its rota, when the episode started
    PortIndex data_port = 0;
    PortIndex ack_port = 0;
    std::uint16_t transport = 0;

    bool operator==(const Entry&) const = default;
  };
  struct Outcome {
    Nanos time = 0;
    Nanos raised = 0;
    std::uint32_t entry = 0;
    Notice::Kind kind = Notice::Kind::kSent;
  };

  std::uint32_t design = 0;
  std::vector<Entry> entries;
  std::vector<std::uint64_t> hashes;  // of the design and the entries up to each one
  std::vector<Outcome> outcomes;
  Nanos known_until = 0;  // kNoTime once it has ended
  bool being_recorded = true;
  std::size_t entries_indexed = 0;
  // Set once it has ended.
  Nanos length = kNoTime;
  std::vector<PortCounters> counters;
  std::vector<std::uint32_t> last_served;    // by Station::queue_of
  std::vector<std::int64_t> packets_risked;  // on each of the station's lossy ports

  // How long it describes a station that has had just the first `count` entries.
  Nanos holds_until(std::size_t count) const {
    return count < entries.size() ? std::min(known_until, entries[count].start) : known_until;
  }
};

class EpisodeLibrary {
 public:
  void index(const std::shared_ptr<Episode>& episode);
  // The episode that starts with the same entries as `wanted` and holds longest, or null.
  std::shared_ptr<Episode> find(const Episode& wanted) const;

 private:
  std::unordered_map<std::uint64_t, std::shared_ptr<Episode>> by_hash_;
  std::size_t entries_seen_ = 0;
};

// Drives a station for as long as no flow joins it to another.
class LoneStation {
 public:
  // Stations with equal ports and buffers have the same `design`; one with none takes no part in episodes.
  LoneStation(Station& station, FlowTable& table, std::optional<std::uint32_t> design, bool shortcuts);

  bool idle() const { return mode_ == Mode::kIdle && inbox_.empty(); }
  Nanos next_activity() const;
  std::vector<Notice>& notices() { return notices_; }

  // Flows must come in the order of their starts, and each before the `advance` that passes its start.
  void add_flow(FlowId flow) { inbox_.push(flow); }
  // With no library this touches nothing shared, so stations can do it in parallel, but it stops where it
  // needs one. It must then be called again with the library.
  void advance(Nanos until, EpisodeLibrary* library);
  // Makes the station's own state true at `time`, and gives it the flows that were added.
  void settle(Nanos time);
  void leave_episodes() { design_.reset(); }
  // After `settle`: someone else drives the station from now until it is idle again.
  void suspend() { mode_ = Mode::kIdle; }

 private:
  enum class Mode { kIdle, kFollowing, kSimulating };

  void begin(Nanos time);
  void enter(FlowId flow);
  void follow(Nanos until, const EpisodeLibrary& library);
  bool would_lose_nothing(const Episode& episode) const;
  void start_simulating();
  void simulate(Nanos until);
  void collect_notices();
  void stop_recording();

  Station* station_;
  FlowTable* table_;
  std::optional<std::uint32_t> design_;
  std::vector<PortDetails*> lossy_ports_;
  Island island_;
  Mode mode_ = Mode::kIdle;
  Fifo<FlowId> inbox_;
  std::vector<Notice> notices_;

  Nanos origin_ = 0;
  std::vector<FlowId> flows_;  // by entry
  std::vector<std::uint32_t> last_served_at_origin_;
  std::vector<std::int64_t> before_loss_at_origin_;
  std::uint64_t irregularities_at_origin_ = 0;
  Episode own_;                        // the entries so far, while following
  std::shared_ptr<Episode> followed_;  // always starts with those
  std::size_t outcomes_given_ = 0;     // while following, and then those that simulating must not repeat
  std::shared_ptr<Episode> recording_;
  std::vector<std::shared_ptr<Episode>> to_index_;
};

}  // namespace cnuas::predict
