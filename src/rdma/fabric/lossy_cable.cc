#include "rdma/fabric/lossy_cable.h"

namespace cnuas::rdma {

LossyCable::LossyCable(Scheduler& scheduler, Port& one, Port& other, std::uint64_t seed)
    : scheduler_(scheduler),
      random_(seed),
      ends_{Port(scheduler, [this](std::vector<Frame>& frames) { carry(frames, ends_[1]); }),
            Port(scheduler, [this](std::vector<Frame>& frames) { carry(frames, ends_[0]); })},
      release_(scheduler, [this] { release_held(); }) {
  ends_[0].plug_into(one);
  ends_[1].plug_into(other);
}

void LossyCable::carry(std::vector<Frame>& frames, Port& exit) {
  for (Frame& frame : frames) {
    if ((drop_if_ && drop_if_(frame.bytes())) || random_.chance(impairments_.loss)) continue;
    if (random_.chance(impairments_.duplication)) pass_on(frame.clone(), exit);
    pass_on(std::move(frame), exit);
  }
}

void LossyCable::pass_on(Frame frame, Port& exit) {
  if (frame.size() > 0 && random_.chance(impairments_.corruption)) {
    const std::uint64_t bit = random_.below(frame.size() * 8);
    frame.bytes()[bit / 8] ^= static_cast<std::uint8_t>(1 << bit % 8);
  }
  if (!random_.chance(impairments_.reordering)) {
    exit.send(std::move(frame));
    return;
  }
  const Duration delay(1 + random_.below(impairments_.max_delay.count()));
  frame.escort() = {};
  held_.emplace(scheduler_.now() + delay, std::pair(std::move(frame), &exit));
  release_.arm_at(held_.begin()->first);
}

void LossyCable::release_held() {
  auto [frame, exit] = std::move(held_.extract(held_.begin()).mapped());
  exit->send(std::move(frame));
  if (!held_.empty()) release_.arm_at(held_.begin()->first);
}

}  // namespace cnuas::rdma
