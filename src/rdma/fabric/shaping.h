// What a switch port and an adapter both need to send at a rate, by priority, and to be paused.
#pragma once

#include <functional>
#include <optional>

#include "base/scheduler.h"
#include "rdma/fabric/dcb.h"

namespace cnuas::rdma {

// What a frame costs on the cable beyond its bytes: the FCS, the preamble and the gap.
inline constexpr std::size_t kEthernetOverhead = 24;

// 0 for a rate of 0, which stands for no limit.
Duration time_to_send(std::uint64_t bytes, BitRate rate);

// Spaces sends out to a rate.
class RateGate {
 public:
  bool is_open(Instant now) const { return free_at_ <= now; }
  // When to look again. It is never very soon, so that a fast port sends a few frames for each wake-up.
  Instant next_look(Instant now) const { return std::max(free_at_, now + std::chrono::microseconds(100)); }

  // The daemon wakes late, so time that was not used can be made up for. Only a millisecond of it can: after
  // a longer wait every port has lost the same time, and none of them floods a queue.
  void charge(Instant now, std::uint64_t bytes, BitRate rate) {
    free_at_ = std::max(free_at_, now - std::chrono::milliseconds(1)) + time_to_send(bytes, rate);
  }

 private:
  Instant free_at_ = kAtOnce;
};

// Chooses the priority that sends next: strict ones first, from the highest, and then the others by their
// shares of the bytes. What one leaves unused goes to the rest, and is not owed to it later.
class EtsArbiter {
 public:
  std::optional<unsigned> choose(const EtsShares& shares, PrioritySet waiting) const;
  void charge(const EtsShares& shares, unsigned priority, std::uint64_t bytes);

 private:
  // Start-time fair queueing, in bytes per percentage point.
  std::array<double, kPriorities> served_{};
  double now_serving_ = 0;
};

// A PFC frame's meaning.
struct PauseRequest {
  static constexpr std::uint16_t kLongest = 0xFFFF;

  PrioritySet priorities = 0;
  std::array<std::uint16_t, kPriorities> quanta{};  // 0 resumes
};

// A quantum is 512 bit times. A link with no rate counts as 1 Gb/s, whose pauses outlast the daemon's delays.
Duration pause_time(std::uint16_t quanta, BitRate rate);

// The priorities that the peer has paused.
class Pauses {
 public:
  // `on_resume` is called from the scheduler after a pause has ended.
  Pauses(Scheduler& scheduler, std::function<void()> on_resume);

  PrioritySet paused() const { return paused_; }
  // Only the priorities in `honoured` count.
  void obey(const PauseRequest& request, PrioritySet honoured, BitRate rate);
  void end_all();

 private:
  void expire();
  void watch_for_next_end();

  Scheduler& scheduler_;
  std::function<void()> on_resume_;
  PrioritySet paused_ = 0;
  std::array<Instant, kPriorities> ends_{};
  Timer first_end_;
  Timer expiry_;
};

}  // namespace cnuas::rdma
