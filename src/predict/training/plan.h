// The one form that traces and hand-written scenarios are both lowered to: each rank runs a graph of steps,
// and ranks meet in operations.
#pragma once

#include <map>

#include "predict/network/settings.h"
#include "predict/training/expert_routing.h"
#include "predict/training/trace.h"

namespace cnuas::predict {

// From releasing a flow to launching it: SimAI's two memory-bus delays.
inline constexpr Nanos kLaunchDelay = 10;
inline constexpr Nanos kReducingLaunchDelay = 40;
inline constexpr std::uint32_t kNvlsChunks = 4;
inline constexpr std::int64_t kMaxFlowsAtOnce = 8'000'000;  // about 4 GB

struct Group {
  std::vector<NodeId> ranks;                      // a member is a position in this
  std::vector<std::vector<std::uint32_t>> rings;  // for each channel, the members in ring order
  std::optional<NodeId> nvswitch;                 // one that every member is linked to

  std::uint32_t size() const { return static_cast<std::uint32_t>(ranks.size()); }
};

// Groups with no rank in common, which each run an operation by themselves.
class Grouping {
 public:
  struct Seat {
    NodeId rank = 0;
    std::uint32_t group = 0;
    std::uint32_t member = 0;
  };

  explicit Grouping(std::vector<Group> groups);
  const std::vector<Group>& groups() const { return groups_; }
  Seat seat_of(NodeId rank) const;

 private:
  std::vector<Group> groups_;
  std::vector<Seat> seats_;  // by ascending rank
};

struct Operation {
  std::string name;
  std::string place;  // where the user wrote it
  Pattern pattern = Pattern::kAllReduce;
  std::uint32_t grouping = 0;
  std::int64_t bytes = 0;  // the whole buffer. A broadcast or a send goes from the first member.
  std::uint16_t transport = 0;
  // Under the fidelity `nccl`, NCCL chooses how an operation runs, and Group::rings and the next four fields
  // mean nothing, unless it is to run as written.
  bool as_written = false;
  bool keeps_remainders = false;  // in the last chunk; SimAI drops them
  bool nvls = false;
  bool pxn = false;
  // SimAI's R: of each R flows of a channel, the first is not reduced. 1 gives every flow the short delay.
  std::uint32_t launch_period = 1;
  std::optional<ExpertRouting> routing;
  // For estimates. NCCL sends this share of each of its streams, and any other ring takes this share of its
  // steps.
  double portion = 1;

  bool is_ring() const { return pattern <= Pattern::kReduceScatter && !nvls; }
  std::uint32_t ring_steps(std::uint32_t members) const {
    return (pattern == Pattern::kAllReduce ? 2 : 1) * (members - 1);
  }
  // A grouping is a communicator, which has connections of its own.
  std::uint16_t connection(std::uint32_t channel) const {
    return static_cast<std::uint16_t>(32 * grouping + channel);
  }
  std::string describe() const;  // "ALLREDUCE 'mlp_row forward' (trace.txt:12)"
};

struct Step {
  static constexpr std::uint32_t kNone = 0xFFFF'FFFF;

  Activity activity = Activity::kWaiting;
  Phase phase = kForward;
  bool in_background = false;       // other steps are meant to overlap it
  std::uint32_t operation = kNone;  // without one, the step only takes `duration`
  std::uint32_t label = kNone;      // in Plan::labels; for a trace, the record
  std::uint32_t stream = kNone;     // steps of one stream run one at a time
  Nanos duration = 0;
  std::uint32_t predecessors = 0;
  std::vector<std::uint32_t> successors;
};

struct Program {
  std::vector<Step> steps;
  std::uint32_t streams = 0;

  // Gives the new step's number.
  std::uint32_t add(Step step, std::uint32_t after = Step::kNone);
  void order(std::uint32_t first, std::uint32_t then);
};

struct Plan {
  std::vector<Grouping> groupings;
  std::vector<Operation> operations;
  std::vector<std::string> labels;
  std::vector<Program> programs;
  std::vector<std::uint32_t> program_of_rank;
  bool newest_first = false;                  // which of its waiting steps a stream takes
  std::map<NodeId, double> compute_slowdown;  // by rank

  const Program& program(NodeId rank) const { return programs[program_of_rank[rank]]; }
  const std::vector<Group>& groups_of(const Operation& operation) const {
    return groupings[operation.grouping].groups();
  }
};

// In which no rank has anything to do, yet.
inline Plan idle_plan(std::uint32_t ranks) {
  return {.programs = {{}}, .program_of_rank = std::vector<std::uint32_t>(ranks)};
}

// How many servers have a member.
std::uint32_t servers_of(const Group& group, const Topology& topology);

// One group's messages in an operation. `bytes` is exact unless remainders are kept or experts are routed.
struct Volume {
  std::int64_t messages = 0;
  std::int64_t bytes = 0;  // of each
};
Volume volume_of(const Operation& operation, const Group& group);

// Refuses a plan past the limits, and gives about how many data packets it will send.
double check_size(const Plan& plan, const Topology& topology, const NetworkSettings& network);

}  // namespace cnuas::predict
