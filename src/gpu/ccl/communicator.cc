#include "gpu/ccl/communicator.h"

#include <fmt/core.h>
#include <strings.h>

#include "base/spelling.h"
#include "gpu/ccl/recording.h"
#include "gpu/ccl/settings.h"
#include "gpu/link/arithmetic.h"

namespace cnuas::gpu::ccl {
namespace {

using namespace std::chrono_literals;
using Cause = JobError::Cause;

// A sleeper notices an abort this soon.
constexpr Duration kLongestSleep = 50ms;

Algorithm algorithm_from_environment() {
  const std::string name = text_setting("NCCL_ALGO");
  const std::pair<const char*, Algorithm> known[] = {{"", Algorithm::kBySize},
                                                     {"Ring", Algorithm::kRing},
                                                     {"Tree", Algorithm::kTree},
                                                     {"Offload", Algorithm::kOffload},
                                                     {"NVLS", Algorithm::kOffload}};
  for (const auto& [word, algorithm] : known) {
    if (strcasecmp(word, name.c_str()) == 0) return algorithm;
  }
  throw JobError(
      Cause::kArgument,
      fmt::format("NCCL_ALGO is {}; give Ring, Tree or Offload, or leave it unset", quote_word(name)));
}

// Ranks must choose alike, so rank 0's setting holds for all.
Planner planner_for(Mesh& mesh) {
  std::vector<std::uint64_t> fabrics;
  bool has_fast_path = true;
  for (int rank = 0; rank < mesh.size(); ++rank) {
    fabrics.push_back(mesh.card(rank).lane.place.fabric);
    has_fast_path &= mesh.card(rank).lane.place.inbox != link::Welcome::kNoInbox;
  }
  return {fabrics, has_fast_path, mesh.rank(), static_cast<Algorithm>(mesh.card(0).choice)};
}

}  // namespace

Communicator::Communicator(const JobId& job, int rank, int size, Device& device)
    : rank_(rank),
      size_(size),
      patience_(patience()),
      mesh_(job, rank, size, &device, static_cast<std::uint8_t>(algorithm_from_environment())),
      planner_(planner_for(mesh_)),
      executor_(mesh_, rank, size, mesh_.card(0).nonce) {
  start_recording();
}

std::optional<JobError> Communicator::failure() {
  const std::lock_guard lock(failure_mutex_);
  return failure_;
}

bool Communicator::take(Turn turn, const std::function<void()>& work) {
  std::unique_lock lock(mutex_);
  turn_ended_.wait(lock, [&] { return next_turn_ == turn; });
  attempt(work);
  ++next_turn_;
  turn_ended_.notify_all();
  return is_open_;
}

void Communicator::attempt(const std::function<void()>& work) {
  if (!is_open_) return;
  try {
    work();
  } catch (const std::exception& caught) {
    const JobError error = JobError::from(caught);
    is_open_ = false;
    mesh_.announce(error);
    if (!aborted_)
      fmt::print(stderr, "cnuas: the communicator of {} has failed: {}\n", mesh_.name_of(rank_),
                 error.what());
    const std::lock_guard lock(failure_mutex_);
    failure_ = error;
  }
}

void Communicator::listen() {
  if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) attempt([&] { executor_.advance(); });
}

void Communicator::wait_for_work() {
  std::unique_lock lock(mutex_);
  turn_ended_.wait(lock, [&] { return next_turn_ == booked_; });
}

void Communicator::leave() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (lock && std::exchange(is_open_, false)) mesh_.leave();
}

void Communicator::run(const std::vector<Operation>& batch) {
  const Recording recording(mesh_, batch);
  for (const Operation& operation : batch) {
    if (operation.signature.is_collective()) run_collective(operation);
  }
  run_transfers(batch);
}

void Communicator::run_collective(Operation operation) {
  const Signature& signature = operation.signature;
  const bool averages = signature.op == Operator::kAverage;
  // The sum of a few halves may overflow where their average would not.
  const bool divides_first = averages && signature.element == link::Element::kHalf;
  if (divides_first || signature.op == Operator::kScaledSum) {
    scaled_input_.assign(operation.input, operation.input + signature.input_bytes(rank_, size_));
    divides_first ? divide(signature.element, scaled_input_, size_)
                  : scale(signature.element, scaled_input_.data(), scaled_input_, operation.factor.data());
    operation.input = scaled_input_.data();
  }
  executor_.start(planner_.plan(operation), &operation);
  drive(signature);
  if (averages && !divides_first)
    divide(signature.element, {operation.output, signature.output_bytes(rank_, size_)}, size_);
}

void Communicator::run_transfers(const std::vector<Operation>& batch) {
  Schedule schedule;
  std::vector<const Operation*> sends_to_self, receives_from_self;
  for (const Operation& operation : batch) {
    const Signature& signature = operation.signature;
    const bool sends = signature.kind == Kind::kSend;
    if (signature.is_collective()) continue;
    if (signature.root == rank_) {
      (sends ? sends_to_self : receives_from_self).push_back(&operation);
    } else {
      schedule.steps.push_back(
          {sends, Channel::kDirect, signature.root, operation.input, operation.output, signature.bytes()});
    }
  }
  const auto same_size = [](const Operation* a, const Operation* b) {
    return a->signature.bytes() == b->signature.bytes();
  };
  if (!std::ranges::equal(sends_to_self, receives_from_self, same_size)) {
    throw JobError(
        Cause::kUsage,
        fmt::format("each send of rank {} to itself needs a receive of the same size in the same group",
                    rank_));
  }
  for (std::size_t index = 0; index < sends_to_self.size(); ++index)
    std::copy_n(sends_to_self[index]->input, sends_to_self[index]->signature.bytes(),
                receives_from_self[index]->output);
  if (schedule.steps.empty()) return;
  executor_.start(std::move(schedule), nullptr);
  drive(batch.back().signature);
}

void Communicator::drive(const Signature& awaited) {
  for (Idleness idleness; !executor_.is_done() || !mesh_.is_flushed();) {
    if (aborted_) throw JobError(Cause::kRemote, mesh_.name_of(rank_) + " called ncclCommAbort");
    if (executor_.advance())
      idleness.end();
    else if (idleness.is_time_to_sleep()) {
      const std::vector<int> peers = executor_.awaited();
      for (const int peer : peers) {
        if (!mesh_.has_left(peer)) continue;
        throw JobError(Cause::kRemote,
                       fmt::format("{} has left the communicator, and rank {} still needs it for {}",
                                   mesh_.name_of(peer), rank_, awaited.text()));
      }
      if (idleness.length() > patience_) {
        throw JobError(
            Cause::kRemote,
            fmt::format("rank {} waited {} s for {} in {}; CNUAS_CCL_TIMEOUT sets how long", rank_,
                        patience_ / 1s, peers.empty() ? "the fabric" : mesh_.name_of(peers.front()),
                        awaited.text()));
      }
      idleness.prepare(mesh_, kLongestSleep).take();
    }
  }
}

}  // namespace cnuas::gpu::ccl
