#include "predict/timing/scheduler.h"

#include <algorithm>
#include <array>
#include <bit>
#include <queue>

#include "base/error.h"
#include "base/random.h"
#include "base/spelling.h"

namespace cnuas::predict::timing {
namespace {

template <typename Item>
using MinHeap = std::priority_queue<Item, std::vector<Item>, std::greater<>>;

// Von Neumann's method, which needs only comparisons and so does not depend on a library's logarithm.
double exponential(RandomStream& random) {
  for (int whole = 0;; ++whole) {
    const double first = random.fraction();
    bool odd_run = true;
    for (double last = first, next = 0; (next = random.fraction()) < last; last = next) odd_run = !odd_run;
    if (odd_run) return whole + first;
  }
}

// Service times are known and the order is first come, first served, so a stage's start is settled as soon
// as it is submitted. No queue of waiting work is needed, and no event for a completion.
class Lanes {
 public:
  struct Grant {
    Picos start;
    std::uint32_t lane;
  };

  explicit Lanes(std::uint32_t count) : count_(count) {}

  // `now` never goes back, and hold() follows each call.
  Grant take(Picos now) {
    if (count_ == 1) return {std::max(now, only_lane_free_at_), 0};
    for (; !busy_.empty() && busy_.top().first <= now; busy_.pop()) idle_.push(busy_.top().second);
    if (idle_.empty() && used_ < count_) return {now, used_++};
    const Grant grant =
        idle_.empty() ? Grant{busy_.top().first, busy_.top().second} : Grant{now, idle_.top()};
    idle_.empty() ? busy_.pop() : idle_.pop();
    return grant;
  }

  void hold(std::uint32_t lane, Picos until) {
    if (count_ == 1) {
      only_lane_free_at_ = until;
    } else {
      busy_.emplace(until, lane);
    }
  }

 private:
  std::uint32_t count_;
  std::uint32_t used_ = 0;
  Picos only_lane_free_at_{};
  MinHeap<std::pair<Picos, std::uint32_t>> busy_;
  MinHeap<std::uint32_t> idle_;
};

// Something that is due: a stage's submission, or one of the two moments of a job below.
class Due {
 public:
  static constexpr std::uint32_t kArrival = 0xFF'FFFE;
  static constexpr std::uint32_t kDeparture = 0xFF'FFFF;
  static_assert(kMaxStages < kArrival && kMaxEvents < 1 << 28 && kMaxPipelines <= 1 << 12);

  Due(Picos time, std::uint64_t pipeline, std::uint64_t job, std::uint32_t stage, std::uint32_t slot = 0)
      : time_(time), order_(pipeline << 52 | job << 24 | stage), slot_(slot) {}

  Picos time() const { return time_; }
  std::uint32_t pipeline() const { return static_cast<std::uint32_t>(order_ >> 52); }
  std::uint32_t job() const { return order_ >> 24 & 0xFFF'FFFF; }
  std::uint32_t stage() const { return order_ & 0xFF'FFFF; }
  std::uint32_t slot() const { return slot_; }
  bool operator>(const Due& other) const { return key() > other.key(); }

 private:
  __uint128_t key() const { return static_cast<__uint128_t>(time_.count()) << 64 | order_; }

  Picos time_;
  std::uint64_t order_;
  std::uint32_t slot_;
};

// A priority queue for times that never go back. One heap of a long backlog would miss the cache at every
// level, so only what is due soon is in a heap. The rest lies unsorted, as in a radix heap, by the highest
// bit in which its time differs from the horizon.
class Agenda {
 public:
  std::size_t size() const { return size_; }

  template <typename... Args>
  void emplace(Args... args) {
    ++size_;
    file(Due(args...));
  }

  Due pop() {
    if (soon_.empty()) advance();
    const Due due = soon_.top();
    soon_.pop();
    --size_;
    return due;
  }

 private:
  static constexpr std::size_t kFewEnoughToSort = 32;

  void file(const Due& due) {
    if (due.time() <= horizon_) return soon_.push(due);
    const int bit = 63 - std::countl_zero(static_cast<std::uint64_t>(due.time().count() ^ horizon_.count()));
    later_[bit].push_back(due);
    filled_ |= std::uint64_t{1} << bit;
  }

  // The horizon moves into the nearest bucket, which leaves the others as they are.
  void advance() {
    std::vector<Due>& nearest = later_[std::countr_zero(filled_)];
    filled_ &= filled_ - 1;
    const bool take_all = nearest.size() <= kFewEnoughToSort;
    horizon_ = nearest.front().time();
    for (const Due& due : nearest)
      horizon_ = take_all ? std::max(horizon_, due.time()) : std::min(horizon_, due.time());
    for (const Due& due : nearest) file(due);
    nearest.clear();
  }

  Picos horizon_{};
  MinHeap<Due> soon_;
  std::array<std::vector<Due>, 64> later_;
  std::uint64_t filled_ = 0;  // a bit for each bucket that holds something
  std::size_t size_ = 0;
};

// Waits for several stages, and remembers the latest completion among them.
struct Join {
  Picos time{};
  std::uint32_t waiting = 0;

  bool reached(Picos completion) {
    time = std::max(time, completion);
    return --waiting == 0;
  }
};

// A pipeline as it runs. Each unfinished job has a slot, which holds its joins; the first is the job's end.
struct Progress {
  explicit Progress(const Pipeline& pipeline)
      : successors(pipeline.stages.size()),
        join_of(pipeline.stages.size()),
        random(pipeline.seed),
        next_arrival(pipeline.start) {
    for (std::uint32_t index = 0; index < pipeline.stages.size(); ++index) {
      const std::vector<std::uint32_t>& after = pipeline.stages[index].after;
      for (const std::uint32_t earlier : after) successors[earlier].push_back(index);
      if (after.empty()) first_stages.push_back(index);
      if (after.size() < 2) continue;
      join_of[index] = static_cast<std::uint32_t>(fresh_joins.size());
      fresh_joins.push_back({Picos(), static_cast<std::uint32_t>(after.size())});
    }
    for (const std::vector<std::uint32_t>& later : successors)
      fresh_joins[0].waiting += later.empty() ? 1 : 0;
  }

  Join* joins_of(std::uint32_t slot) { return &joins[slot * fresh_joins.size()]; }

  std::vector<std::vector<std::uint32_t>> successors;  // by stage
  std::vector<std::uint32_t> join_of;                  // by stage; 0 for one that needs none
  std::vector<std::uint32_t> first_stages;
  std::vector<Join> fresh_joins{1};

  std::vector<Join> joins;
  std::vector<Picos> submitted;  // by slot
  std::vector<std::uint32_t> free_slots;
  RandomStream random;
  Picos next_arrival;
  std::uint32_t next_job = 0;
  std::int64_t unfinished = 0;
  bool held_back = false;
};

class Run {
 public:
  Run(const Workload& workload, const std::function<void(const Event&)>& on_event)
      : workload_(workload), on_event_(on_event) {
    for (const Station& station : workload.stations) lanes_.emplace_back(station.lanes);
    for (const Pipeline& pipeline : workload.pipelines) {
      due_.emplace(pipeline.start, progress_.size(), 0, Due::kArrival);
      progress_.emplace_back(pipeline);
    }
    summary_.queue.resize(lanes_.size());
    summary_.service.resize(lanes_.size());
    summary_.latency.resize(progress_.size());
  }

  Summary finish() {
    while (due_.size() > 0) {
      const Due due = due_.pop();
      if (due.stage() == Due::kArrival) {
        admit(due.pipeline(), due.time());
      } else if (due.stage() == Due::kDeparture) {
        Progress& progress = progress_[due.pipeline()];
        --progress.unfinished;
        if (progress.held_back) admit(due.pipeline(), due.time());
      } else {
        serve(due);
      }
    }
    return std::move(summary_);
  }

 private:
  void admit(std::uint32_t index, Picos now) {
    const Pipeline& pipeline = workload_.pipelines[index];
    Progress& progress = progress_[index];
    progress.held_back = pipeline.in_flight != 0 && progress.unfinished == pipeline.in_flight;
    if (progress.held_back) return;
    ++progress.unfinished;

    if (progress.free_slots.empty()) {
      progress.free_slots.push_back(static_cast<std::uint32_t>(progress.submitted.size()));
      progress.submitted.emplace_back();
      progress.joins.resize(progress.joins.size() + progress.fresh_joins.size());
      joins_ += progress.fresh_joins.size();
    }
    const std::uint32_t slot = progress.free_slots.back();
    progress.free_slots.pop_back();
    progress.submitted[slot] = now;
    std::copy(progress.fresh_joins.begin(), progress.fresh_joins.end(), progress.joins_of(slot));
    for (const std::uint32_t stage : progress.first_stages)
      due_.emplace(now, index, progress.next_job, stage, slot);
    check_backlog(pipeline);

    if (++progress.next_job == pipeline.jobs) return;
    const std::optional<Picos> gap =
        pipeline.poisson
            ? to_picos(exponential(progress.random) * static_cast<double>(pipeline.interval.count()))
            : pipeline.interval;
    if (!gap || *gap > kMaxPicos - progress.next_arrival)
      overflow(pipeline, progress.next_job, "its arrival");
    progress.next_arrival += *gap;
    due_.emplace(std::max(now, progress.next_arrival), index, progress.next_job, Due::kArrival);
  }

  void serve(const Due& due) {
    const Pipeline& pipeline = workload_.pipelines[due.pipeline()];
    const Stage& stage = pipeline.stages[due.stage()];
    const auto [start, lane] = lanes_[stage.station].take(due.time());
    if (stage.service > kMaxPicos - start) overflow(pipeline, due.job(), "stage " + quote_word(stage.name));
    const Picos completion = start + stage.service;
    lanes_[stage.station].hold(lane, completion);
    ++summary_.events;
    summary_.queue[stage.station].add(start - due.time());
    summary_.service[stage.station].add(stage.service);
    if (on_event_) on_event_({due.pipeline(), due.job(), due.stage(), lane, due.time(), start, completion});

    Progress& progress = progress_[due.pipeline()];
    Join* joins = progress.joins_of(due.slot());
    const std::vector<std::uint32_t>& successors = progress.successors[due.stage()];
    for (const std::uint32_t next : successors) {
      const std::uint32_t join = progress.join_of[next];
      if (join == 0 || joins[join].reached(completion))
        due_.emplace(join == 0 ? completion : joins[join].time, due.pipeline(), due.job(), next, due.slot());
    }
    if (successors.size() > 1) check_backlog(pipeline);
    if (!successors.empty() || !joins[0].reached(completion)) return;
    summary_.end = std::max(summary_.end, joins[0].time);
    summary_.latency[due.pipeline()].add(joins[0].time - progress.submitted[due.slot()]);
    progress.free_slots.push_back(due.slot());
    if (pipeline.in_flight != 0) due_.emplace(joins[0].time, due.pipeline(), due.job(), Due::kDeparture);
  }

  void check_backlog(const Pipeline& pipeline) const {
    if (std::max(due_.size(), joins_) <= kMaxBacklog) return;
    throw InputError(
        "{}: more than the limit of {} stages are waiting at once; lengthen the interval, or set in_flight",
        pipeline.place, kMaxBacklog);
  }

  [[noreturn]] static void overflow(const Pipeline& pipeline, std::uint32_t job, const std::string& what) {
    throw InputError("{}: in job {} of {}, {} {}; run fewer or shorter jobs", pipeline.place, job,
                     quote_word(pipeline.name), what, kOverflow);
  }

  const Workload& workload_;
  const std::function<void(const Event&)>& on_event_;
  std::vector<Lanes> lanes_;
  std::vector<Progress> progress_;
  std::size_t joins_ = 0;
  Agenda due_;
  Summary summary_;
};

}  // namespace

Summary schedule(const Workload& workload, const std::function<void(const Event&)>& on_event) {
  return Run(workload, on_event).finish();
}

}  // namespace cnuas::predict::timing
