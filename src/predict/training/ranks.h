#pragma once

#include <queue>
#include <unordered_map>

#include "predict/network/network.h"
#include "predict/training/exchange.h"

namespace cnuas::predict {

struct StepTimes {
  Nanos ready = kNoTime;
  Nanos begin = kNoTime;  // later than `ready` if its stream was busy
  Nanos end = kNoTime;

  bool operator==(const StepTimes&) const = default;
  void archive(Archive& archive) { archive(ready, begin, end); }
};

struct OperationTimes {
  Nanos first_begin = kNoTime;
  Nanos longest = 0;  // on any one rank
  NodeId slowest_rank = 0;

  bool operator==(const OperationTimes&) const = default;
  void archive(Archive& archive) { archive(first_begin, longest, slowest_rank); }
};

// Every rank's way through a plan. It launches flows into the network and is told what becomes of them.
class Ranks final : private Exchange::Owner {
 public:
  Ranks(const Plan& plan, const Topology& topology, Network& network, ExchangeMaker* maker);

  Nanos next_event() const { return events_.empty() ? kNoTime : events_.front().time; }
  // Runs the ranks' own events up to and including `time`.
  void run_through(Nanos time);
  void on_notice(const Notice& notice);
  // How far the network's clock is behind the ranks'. It is 0 unless an ExchangeMaker pauses the network.
  Nanos lag() const { return lag_; }
  void add_lag(Nanos time) { lag_ += time; }

  bool finished() const { return ranks_left_ == 0; }
  Nanos finish_time(NodeId rank) const { return ranks_[rank].finish; }  // kNoTime until it has finished
  // By step. It is empty for most ranks of a large run, but never for rank 0 or a slowed rank.
  const std::vector<StepTimes>& step_times(NodeId rank) const { return ranks_[rank].times; }
  const std::vector<OperationTimes>& operation_times() const { return operation_times_; }

  // Who waits for what, once nothing more can happen.
  std::string explain_wait(const std::optional<Network::StuckFlow>& stuck) const;
  void archive(Archive& archive);

 private:
  struct Event {
    Nanos time = 0;
    std::uint64_t serial = 0;
    std::uint32_t step = Step::kNone;  // the end of this step on `message.source`, or else a launch
    Message message;

    bool operator>(const Event& other) const {
      return time != other.time ? time > other.time : serial > other.serial;
    }
    void archive(Archive& archive) { archive(time, serial, step, message); }
  };
  struct Stream {
    bool busy = false;
    std::deque<std::uint32_t> waiting;

    void archive(Archive& archive) {
      archive(busy);
      archive.as_list<std::uint32_t>(waiting);
    }
  };
  struct Rank {
    std::uint32_t steps_left = 0;
    Nanos finish = kNoTime;
    std::vector<Stream> streams;
    std::map<std::uint32_t, std::uint32_t> predecessors_done;  // of steps that have several
    std::vector<StepTimes> times;
  };
  struct Visit {
    std::uint32_t step = Step::kNone;  // until the member starts
    Nanos begin = kNoTime;             // kNoTime again once it is done

    void archive(Archive& archive) { archive(step, begin); }
  };
  struct Meeting {
    std::uint32_t operation = 0;
    std::uint32_t group = 0;
    std::uint32_t members_left = 0;  // 0 in a free slot
    std::vector<Visit> visits;       // by member
    std::unique_ptr<Exchange> exchange;

    std::uint64_t key() const { return std::uint64_t{operation} << 32 | group; }
    void archive(Archive& archive) { archive(operation, group, members_left, visits); }
  };

  void release(Nanos launch_delay, const Message& message) override;
  Nanos now() const override { return now_; }
  void complete(std::uint32_t exchange, std::uint32_t member, Nanos not_before) override;

  void schedule(Nanos delay, std::uint32_t step, const Message& message);
  void make_ready(NodeId rank, std::uint32_t step);
  void wait(NodeId rank, std::uint32_t step);
  void begin(NodeId rank, std::uint32_t step);
  void end(NodeId rank, std::uint32_t step);
  std::uint32_t find_meeting(std::uint32_t operation, std::uint32_t group);
  void open_meeting(std::uint32_t id);
  const Group& group_of(const Meeting& meeting) const;
  std::string whereabouts(NodeId rank) const;

  const Plan& plan_;
  const Topology& topology_;
  Network& network_;
  ExchangeMaker* maker_;
  std::unique_ptr<NcclScheduler> nccl_;
  Nanos now_ = 0;
  Nanos lag_ = 0;
  std::uint64_t events_made_ = 0;
  std::vector<Event> events_;  // a heap
  std::vector<Rank> ranks_;
  std::uint32_t ranks_left_ = 0;
  std::vector<Meeting> meetings_;
  std::vector<std::uint32_t> free_meetings_;
  std::unordered_map<std::uint64_t, std::uint32_t> meeting_by_key_;
  std::vector<OperationTimes> operation_times_;
};

}  // namespace cnuas::predict
