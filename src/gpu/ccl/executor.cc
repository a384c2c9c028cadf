#include "gpu/ccl/executor.h"

#include <fmt/core.h>

#include "gpu/ccl/job_error.h"
#include "gpu/link/arithmetic.h"

namespace cnuas::gpu::ccl {
namespace {

using link::FieldReader;
using link::Fields;
using link::FrameType;
using link::GpuId;
using link::kMaxPieceBytes;
using link::Purpose;

// A frame costs its data and this, so that tiny ones are bounded too.
constexpr std::size_t kFrameCost = 2048;
// Less than an inbox holds, so that a ring does not find its neighbour's full.
constexpr std::size_t kWindow = 12 * (kMaxPieceBytes + kFrameCost);
constexpr std::size_t kCreditBatch = kWindow / 3;
constexpr std::size_t kOffloadedPiecesInFlight = 12;
// This aligns the data in a frame.
constexpr std::size_t kPadding = 5;

}  // namespace

Executor::Executor(link::Carrier& carrier, int rank, int ranks, std::uint64_t group)
    : carrier_(carrier), rank_(rank), ranks_(ranks), group_(group), pipes_(ranks * kChannels) {}

void Executor::start(Schedule schedule, const Operation* collective) {
  collective_ = collective != nullptr ? *collective : Operation{};
  collectives_ += collective != nullptr ? 1 : 0;
  steps_ = std::move(schedule.steps);
  progress_.assign(steps_.size(), {});
  unfinished_ = steps_.size();
  active_pipes_.clear();
  for (int index = 0; index < std::ssize(steps_); ++index) {
    Pipe& pipe = pipe_to(steps_[index].peer, steps_[index].channel);
    if (pipe.sends.empty() && pipe.receives.empty()) active_pipes_.push_back(&pipe - pipes_.data());
    (steps_[index].sends ? pipe.sends : pipe.receives).push_back(index);
  }
  offload_bytes_ = schedule.offloaded ? collective_.signature.bytes() : 0;
  offload_sent_ = offload_received_ = 0;
}

bool Executor::is_done() const {
  return unfinished_ == 0 && offload_received_ == offload_bytes_ &&
         std::none_of(active_pipes_.begin(), active_pipes_.end(),
                      [&](std::size_t index) { return pipes_[index].credit_owed >= kCreditBatch; });
}

std::vector<int> Executor::awaited() const {
  std::vector<int> peers;
  for (const std::size_t index : active_pipes_) {
    if (!pipes_[index].sends.empty() || !pipes_[index].receives.empty())
      peers.push_back(static_cast<int>(index / kChannels));
  }
  return peers;
}

bool Executor::advance() {
  bool moved = false;
  for (const std::size_t index : active_pipes_) {
    Pipe& pipe = pipes_[index];
    for (; !pipe.early.empty() && take_piece(pipe, pipe.early.front()); moved = true) pipe.early.pop_front();
    while (send_piece(pipe)) moved = true;
    moved |= return_credit(index);
  }
  while (contribute()) moved = true;
  return moved || carrier_.poll([this](const link::Frame& frame) { receive(frame); });
}

// A send and its receive need agree only on the bytes.
Signature Executor::signature_of(const Step& step) const {
  return step.channel == Channel::kDirect ? Signature{.kind = Kind::kSend, .count = step.bytes}
                                          : collective_.signature;
}

std::size_t Executor::next_piece(int step) const {
  return std::min(steps_[step].bytes - progress_[step].bytes, kMaxPieceBytes);
}

bool Executor::may_move(int step) const {
  const int after = steps_[step].after;
  if (after == Step::kNone || progress_[after].finished) return true;
  return progress_[after].bytes != 0 && progress_[after].bytes >= progress_[step].bytes + next_piece(step);
}

void Executor::note_piece(std::deque<int>& steps) {
  Progress& progress = progress_[steps.front()];
  progress.bytes += next_piece(steps.front());
  if (progress.bytes < steps_[steps.front()].bytes) return;
  progress.finished = true;
  steps.pop_front();
  --unfinished_;
}

bool Executor::send_piece(Pipe& pipe) {
  if (pipe.sends.empty() || pipe.unacknowledged >= kWindow || !may_move(pipe.sends.front())) return false;
  const Step& step = steps_[pipe.sends.front()];
  const Bytes data(step.from + progress_[pipe.sends.front()].bytes, next_piece(pipe.sends.front()));
  const Signature signature = signature_of(step);
  Fields fields;
  fields.put<1>(Purpose::kMessage).put<1>(step.channel).put<1>(signature.kind).put<1>(signature.element);
  fields.put<1>(signature.op).put<2>(signature.root).put<8>(signature.count).put<kPadding>(0);
  if (!carrier_.try_send(static_cast<GpuId>(step.peer), FrameType::kData, fields.bytes(), data)) return false;
  pipe.unacknowledged += data.size() + kFrameCost;
  note_piece(pipe.sends);
  return true;
}

bool Executor::return_credit(std::size_t index) {
  std::size_t& owed = pipes_[index].credit_owed;
  if (owed < kCreditBatch) return false;
  const Fields fields = Fields().put<1>(Purpose::kCredit).put<1>(index % kChannels).put<4>(owed);
  if (!carrier_.try_send(static_cast<GpuId>(index / kChannels), FrameType::kDoorbell, fields.bytes(), {}))
    return false;
  owed = 0;
  return true;
}

void Executor::receive(const link::Frame& frame) {
  if (frame.source == link::kTheSwitch) return take_result(frame.payload);
  FieldReader fields(frame.payload);
  const auto purpose = fields.take<Purpose>();
  const auto channel = fields.take<Channel>();
  if (channel > Channel::kDirect) return;
  Pipe& pipe = pipe_to(frame.source, channel);
  if (purpose == Purpose::kCredit) {
    pipe.unacknowledged -= fields.take<std::uint32_t>();
  } else if (!pipe.early.empty() || !take_piece(pipe, fields.rest())) {
    pipe.early.emplace_back(fields.rest().begin(), fields.rest().end());
  }
}

bool Executor::take_piece(Pipe& pipe, Bytes payload) {
  if (pipe.receives.empty() || !may_move(pipe.receives.front())) return false;
  const Step& step = steps_[pipe.receives.front()];
  FieldReader fields(payload);
  const Signature theirs{fields.take<Kind>(), fields.take<link::Element>(), fields.take<Operator>(),
                         fields.take<std::uint16_t>(), fields.take<std::uint64_t>()};
  fields.skip(kPadding);
  const Bytes data = fields.rest();
  if (theirs != signature_of(step) || data.size() != next_piece(pipe.receives.front()))
    disagree(step, theirs);
  const std::size_t at = progress_[pipe.receives.front()].bytes;
  if (step.from != nullptr) {
    combine(theirs.element, theirs.reduction(), step.to + at, step.from + at, data.data(), data.size());
  } else {
    std::copy(data.begin(), data.end(), step.to + at);
  }
  pipe.credit_owed += data.size() + kFrameCost;
  note_piece(pipe.receives);
  return true;
}

void Executor::disagree(const Step& step, const Signature& theirs) const {
  if (step.channel == Channel::kDirect) {
    throw JobError(JobError::Cause::kUsage,
                   fmt::format("the ranks disagree: rank {} sends {} bytes, but rank {} receives {}",
                               step.peer, theirs.count, rank_, step.bytes));
  }
  throw JobError(JobError::Cause::kUsage,
                 fmt::format("the ranks disagree on collective {}: rank {} called {}, but rank {} called {}",
                             collectives_, rank_, collective_.signature.text(), step.peer, theirs.text()));
}

// All the members' pieces of a gather must fit in one frame.
std::size_t Executor::offload_piece() const {
  return kMaxPieceBytes / (collective_.signature.kind == Kind::kAllGather ? ranks_ : 1);
}

bool Executor::contribute() {
  const std::size_t bytes = std::min(offload_bytes_ - offload_sent_, offload_piece());
  if (bytes == 0 || offload_sent_ - offload_received_ >= kOffloadedPiecesInFlight * offload_piece())
    return false;
  const Signature& signature = collective_.signature;
  const link::Contribution terms{group_,
                                 offload_sequence_,
                                 static_cast<std::uint16_t>(ranks_),
                                 static_cast<std::uint16_t>(rank_),
                                 signature.element,
                                 signature.reduction()};
  if (!carrier_.try_send(link::kTheSwitch,
                         signature.kind == Kind::kAllGather ? FrameType::kGather : FrameType::kReduce,
                         terms.fields().bytes(), {collective_.input + offload_sent_, bytes})) {
    return false;
  }
  offload_sent_ += bytes;
  ++offload_sequence_;
  return true;
}

void Executor::take_result(Bytes payload) {
  FieldReader fields(payload);
  const std::size_t bytes = std::min(offload_bytes_ - offload_received_, offload_piece());
  const std::size_t parts = collective_.signature.kind == Kind::kAllGather ? ranks_ : 1;
  // If the switch has found that we disagree, the tree is about to say how.
  if (link::Contribution::read(fields).outcome != link::Contribution::Outcome::kDone ||
      fields.rest().size() != bytes * parts)
    return;
  for (std::size_t part = 0; part < parts; ++part)
    std::copy_n(&fields.rest()[part * bytes], bytes,
                collective_.output + part * offload_bytes_ + offload_received_);
  offload_received_ += bytes;
}

}  // namespace cnuas::gpu::ccl
