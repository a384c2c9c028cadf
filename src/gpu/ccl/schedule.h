// The algorithms. Each turns an operation into one rank's sends and receives, and moves nothing itself.
#pragma once

#include <vector>

#include "gpu/ccl/operation.h"

namespace cnuas::gpu::ccl {

// Between two ranks, the steps of one channel are matched in order.
enum class Channel : std::uint8_t { kTree, kRing, kDirect };
inline constexpr std::size_t kChannels = 3;

struct Step {
  static constexpr int kNone = -1;

  bool sends = false;
  Channel channel = Channel::kRing;
  int peer = 0;
  const std::uint8_t* from = nullptr;  // for a receive, what to combine the data with, if anything
  std::uint8_t* to = nullptr;
  std::size_t bytes = 0;
  int after = kNone;  // a step that this one may not overtake, byte for byte
};

struct Schedule {
  std::vector<Step> steps;
  bool offloaded = false;  // the switch does the work
};

enum class Algorithm { kRing, kTree, kOffload };

// Those that the user allows. As in NCCL 2.19, the ring does what none of them can.
struct Algorithms {
  bool allows(Kind kind, Algorithm algorithm) const {
    return (barred[static_cast<std::size_t>(kind)] >> static_cast<int>(algorithm) & 1) == 0;
  }

  // For each collective, a bit for each algorithm.
  std::array<std::uint8_t, static_cast<std::size_t>(Kind::kSend)> barred{};
};

// One rank's place among the others. Rings and trees cross between racks as seldom as they can.
class Planner {
 public:
  // Ranks with the same fabric share a CnuasLink switch, unless it is 0.
  Planner(const std::vector<std::uint64_t>& fabrics, bool has_fast_path, int rank, Algorithms algorithms);

  // The steps may use scratch memory, which lasts until the next call. What stays on this rank is copied now.
  Schedule plan(const Operation& operation);

 private:
  int ranks() const { return static_cast<int>(ring_.size()); }
  int along_ring(int places) const { return ring_[(place_ + places % ranks() + ranks()) % ranks()]; }
  int add(Step step);
  int send(const std::uint8_t* from, std::size_t bytes, int after);
  int receive(std::uint8_t* to, const std::uint8_t* with, std::size_t bytes, int after = Step::kNone);

  Algorithm choose(const Signature& signature) const;
  void tree_all_reduce(const std::uint8_t* input, std::uint8_t* output, std::size_t bytes);
  void ring_all_reduce(const Operation& operation);
  void ring_all_gather(const Operation& operation);
  void ring_reduce_scatter(const Operation& operation);
  void chain_broadcast(const Operation& operation);
  void chain_reduce(const Operation& operation);

  int rank_;
  Algorithms algorithms_;
  bool can_offload_, has_fast_path_;
  std::vector<int> ring_;
  int place_ = 0;
  int parent_ = Step::kNone;
  std::vector<int> children_;
  std::vector<Step> steps_;
  std::vector<std::uint8_t> scratch_;
};

}  // namespace cnuas::gpu::ccl
