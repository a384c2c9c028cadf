#include "manage/modbus/segment.h"

#include <algorithm>

#include "manage/modbus/rtu.h"

namespace cnuas::manage::modbus {
namespace {

// The silence between frames: 3.5 characters.
const Duration kGap = time_on_wire(7) / 2;

Frame take_front(Frame& bytes, std::size_t size) {
  const auto end = bytes.begin() + static_cast<std::ptrdiff_t>(size);
  Frame front(bytes.begin(), end);
  bytes.erase(bytes.begin(), end);
  return front;
}

}  // namespace

Duration time_on_wire(std::size_t characters) {
  return Duration(std::chrono::seconds(characters * kBitsPerCharacter)) / kBaudRate;
}

Segment::Master::Master(Segment& segment, Receiver receiver)
    : segment_(segment),
      receiver_(std::move(receiver)),
      silence_(segment.scheduler_, [this] { end_frame(unfinished_.size()); }) {}

// What it has sent still goes out: a script may write a request and close at once.
Segment::Master::~Master() {
  if (!unfinished_.empty()) end_frame(unfinished_.size());
  for (auto& [master, frame] : segment_.waiting_) {
    if (master == this) master = nullptr;
  }
  if (segment_.asker_ == this) segment_.asker_ = nullptr;
}

void Segment::Master::send(Bytes bytes) {
  for (const std::uint8_t byte : bytes) {
    unfinished_.push_back(byte);
    const std::size_t size = unfinished_.size();
    const bool whole = size == request_size(unfinished_.data(), size) && is_sealed(unfinished_.data(), size);
    if (whole || size == kLongestFrame) end_frame(size);
  }
  unfinished_.empty() ? silence_.cancel() : silence_.arm_after(kEndOfFrame);
}

void Segment::Master::end_frame(std::size_t size) { segment_.submit(*this, take_front(unfinished_, size)); }

Segment::Segment(Scheduler& scheduler)
    : scheduler_(scheduler), phase_end_(scheduler, [this] { end_phase(); }) {}

void Segment::submit(Master& master, Frame frame) {
  constexpr std::size_t kMostInAll = 256;  // masters that come and go are bounded too
  if (master.waiting_ == kMostFramesWaiting || waiting_.size() == kMostInAll) {
    ++counters_.overruns;
    return;
  }
  ++master.waiting_;
  waiting_.emplace_back(&master, std::move(frame));
  if (phase_ == Phase::kIdle) begin_request();
  if (phase_ == Phase::kTurnaround && asker_ == &master) give_up();
}

void Segment::enter(Phase phase, Duration length) {
  phase_ = phase;
  phase_began_ = scheduler_.now();
  phase_end_.arm_after(length);
}

void Segment::end_phase() {
  switch (phase_) {
    case Phase::kRequest: return deliver_request();
    case Phase::kTurnaround: return give_up();
    case Phase::kReply: return deliver_reply();
    case Phase::kGap:
    case Phase::kIdle: return begin_request();
  }
}

void Segment::begin_request() {
  phase_ = Phase::kIdle;
  if (waiting_.empty()) return;
  std::tie(asker_, request_) = std::move(waiting_.front());
  waiting_.pop_front();
  if (asker_ != nullptr) --asker_->waiting_;
  enter(Phase::kRequest, time_on_wire(request_.size()));
}

void Segment::deliver_request() {
  const bool sound = is_sealed(request_.data(), request_.size());
  const bool answerable = sound && nodes_.contains(request_.front());
  ++(sound ? counters_.requests : counters_.garbled);
  if (sound && !answerable && request_.front() != kBroadcast) ++counters_.unanswered;
  // A node may find a request at the end of a garbled frame, so it is given a moment.
  enter(Phase::kTurnaround, answerable ? kLongestTurnaround : 3 * kEndOfFrame);
  if (sound && !answerable) {
    asker_ = nullptr;
    enter(Phase::kGap, kGap);
  }
  for (auto& [address, node] : nodes_) node.receiver(request_);
}

void Segment::give_up() {
  if (is_sealed(request_.data(), request_.size())) ++counters_.unanswered;
  asker_ = nullptr;
  enter(Phase::kGap, kGap);
}

void Segment::detach_node(std::uint8_t address) {
  nodes_.erase(address);
  if (phase_ == Phase::kTurnaround && request_.front() == address) give_up();
}

void Segment::send_from_node(std::uint8_t address, Bytes bytes) {
  Frame& unfinished = nodes_.at(address).unfinished;
  unfinished.insert(unfinished.end(), bytes.begin(), bytes.end());
  for (std::size_t size = 0;
       (size = reply_size(unfinished.data(), unfinished.size())) <= unfinished.size();) {
    take_reply(take_front(unfinished, size));
  }
}

// One that comes after its master has moved on would collide with the next request, and is lost.
void Segment::take_reply(Frame reply) {
  if (phase_ != Phase::kTurnaround) return;
  if (is_sealed(request_.data(), request_.size()) && reply.front() != request_.front()) return;
  reply_ = std::move(reply);
  // The time that the node took to think counts towards the wire's, as its UART is infinitely fast.
  const Duration left = phase_began_ + kGap + time_on_wire(reply_.size()) - scheduler_.now();
  enter(Phase::kReply, std::max(left, Duration::zero()));
}

void Segment::deliver_reply() {
  ++counters_.replies;
  enter(Phase::kGap, kGap);
  exchanges_.notify(request_, reply_);
  Master* asker = std::exchange(asker_, nullptr);
  if (asker != nullptr && asker->waiting_ == 0) asker->receiver_(reply_);
}

}  // namespace cnuas::manage::modbus
