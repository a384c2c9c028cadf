#include "gpu/ccl/communicator.h"

#include <fmt/core.h>

#include <bit>

#include "gpu/ccl/choices.h"
#include "gpu/ccl/recording.h"
#include "gpu/ccl/settings.h"
#include "gpu/link/arithmetic.h"

namespace cnuas::gpu::ccl {
namespace {

using namespace std::chrono_literals;
using Cause = JobError::Cause;

// A sleeper notices an abort this soon.
constexpr Duration kLongestSleep = 50ms;

// What a rank tells the others.
struct Wishes {
  std::uint64_t device;
  Algorithms algorithms;
  std::array<std::uint8_t, 3> unused{};
};

Mesh::Note note_for(std::uint64_t device) {
  check_protocols(text_setting("NCCL_PROTO"));
  return std::bit_cast<Mesh::Note>(Wishes{device, parse_algorithms(text_setting("NCCL_ALGO"))});
}

Wishes wishes_of(const Mesh& mesh, int rank) { return std::bit_cast<Wishes>(mesh.card(rank).note); }

void refuse_shared_devices(Mesh& mesh) {
  std::map<std::uint64_t, int> users;
  for (int rank = 0; rank < mesh.size(); ++rank) {
    const auto [first, is_new] = users.emplace(wishes_of(mesh, rank).device, rank);
    if (is_new) continue;
    throw JobError(Cause::kUsage, fmt::format("{} and {} are on the same device; give each rank its own",
                                              mesh.name_of(first->second), mesh.name_of(rank)));
  }
}

// Ranks must choose alike, so rank 0's setting holds for all.
Planner planner_for(Mesh& mesh) {
  std::vector<std::uint64_t> fabrics;
  bool has_fast_path = true;
  for (int rank = 0; rank < mesh.size(); ++rank) {
    fabrics.push_back(mesh.card(rank).lane.place.fabric);
    has_fast_path &= mesh.card(rank).lane.place.inbox != link::Welcome::kNoInbox;
  }
  return {fabrics, has_fast_path, mesh.rank(), wishes_of(mesh, 0).algorithms};
}

}  // namespace

Communicator::Communicator(const JobId& job, int rank, int size, Device& device,
                           std::uint64_t device_identity, const std::stop_token& stop)
    : rank_(rank),
      size_(size),
      patience_(patience()),
      mesh_(job, rank, size, &device, note_for(device_identity), stop),
      planner_(planner_for(mesh_)),
      executor_(mesh_, rank, size, mesh_.card(0).nonce) {
  refuse_shared_devices(mesh_);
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
  // As in NCCL, floats are scaled before they are added, and integers are divided afterwards.
  const bool averages = signature.op == Operator::kAverage,
             divides = averages && is_integer(signature.element);
  if (averages && !divides) operation.factor = reciprocal(signature.element, size_);
  if (signature.op >= Operator::kAverage && !divides) {
    const Bytes input(operation.input, signature.input_bytes(rank_, size_));
    scaled_input_.resize(input.size());
    scale(signature.element, scaled_input_.data(), input, operation.factor.data());
    operation.input = scaled_input_.data();
  }
  executor_.start(planner_.plan(operation), &operation);
  drive(signature);
  if (divides) divide(signature.element, {operation.output, signature.output_bytes(rank_, size_)}, size_);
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
