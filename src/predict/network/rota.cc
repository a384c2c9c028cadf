#include "predict/network/rota.h"

#include <algorithm>

namespace cnuas::predict {

void Rota::add(FlowId flow, Sender& sender) {
  sender.position = static_cast<std::uint32_t>(flows_.size());
  flows_.push_back(flow);
  bits_.resize(sender.position / 64 + 1);
  update(sender);
}

void Rota::end(Sender& sender) {
  set_ready(sender.position, false);
  bits_[sender.position / 64].over |= bit_of(sender.position);
  ++over_;
}

// Flows of one rate come due in the order in which they sent. Of others, the fast ones send most and belong
// near the front, where each release has left room.
[[gnu::noinline]] void Rota::insert_held(Held item) {
  Held* const first = held_.data() + first_held_;
  Held* place = first;
  std::size_t left = held_.size() - first_held_;
  for (; left > 1; left -= left / 2) place += place[left / 2 - 1].until <= item.until ? left / 2 : 0;
  if (first_held_ != 0 && place - first < held_.data() + held_.size() - place) {
    *std::copy(first, place, first - 1) = item;
    --first_held_;
  } else {
    const std::ptrdiff_t ahead = place - first;
    if (held_.size() == held_.capacity()) forget_released();
    held_.insert(held_.begin() + first_held_ + ahead, item);
  }
}

[[gnu::noinline]] void Rota::forget_released() {
  held_.erase(held_.begin(), held_.begin() + std::exchange(first_held_, 0));
  if (2 * held_.size() > held_.capacity()) held_.reserve(2 * held_.capacity());
}

// The search went round from `from` to `picked`, or all the way. From the lowest place at which it passed a
// flow that is over, all such flows go.
void Rota::remove_those_passed(FlowTable& table, std::uint32_t from, std::uint32_t& picked,
                               std::vector<FlowId>& released) {
  const bool wrapped = picked == kNone || picked < from;
  std::uint32_t first = first_from<&Bits::over>(wrapped ? 0 : from);
  if (first > picked) first = wrapped ? first_from<&Bits::over>(from) : kNone;
  if (first == kNone) return;

  if (next_release_ != kNoTime) {
    const auto goes = [&](const Held& held) {
      const Sender& sender = table.senders[held.flow];
      return sender.over() && sender.position >= first;
    };
    bool any_is_held = false;
    for (std::uint32_t position = first; position != kNone;
         position = position + 1 < flows_.size() ? first_from<&Bits::over>(position + 1) : kNone)
      any_is_held |= table.senders[flows_[position]].held_back;
    if (any_is_held) {
      held_.erase(std::remove_if(held_.begin() + first_held_, held_.end(), goes), held_.end());
      next_release_ = first_held_ == held_.size() ? kNoTime : held_[first_held_].until;
    }
  }

  std::uint32_t kept = first;
  const std::uint32_t picked_before = picked;
  for (std::uint32_t position = first; position < flows_.size(); ++position) {
    const FlowId flow = flows_[position];
    Bits& bits = bits_[position / 64];
    const std::uint64_t ready = bits.ready >> position % 64 & 1;
    const bool over = (bits.over & bit_of(position)) != 0;
    bits.ready &= ~bit_of(position);
    bits.over &= ~bit_of(position);
    if (over) {
      --over_;
      Sender& sender = table.senders[flow];
      sender.left_its_rota = true;
      if (!sender.rewound && sender.acks_due == 0) released.push_back(flow);
      continue;
    }
    if (position == picked_before) picked = kept;
    bits_[kept / 64].ready |= ready << kept % 64;
    table.senders[flow].position = kept;
    flows_[kept++] = flow;
  }
  flows_.resize(kept);
  bits_.resize((kept + 63) / 64);
}

void Rota::rebuild(FlowTable& table) {
  bits_.assign((flows_.size() + 63) / 64, {});
  held_.clear();
  next_release_ = kNoTime;
  ready_ = over_ = first_held_ = 0;
  for (std::uint32_t position = 0; position < flows_.size(); ++position) {
    Sender& sender = table.senders[flows_[position]];
    sender.position = position;
    if (sender.held_back) hold_back(flows_[position], sender, sender.next_allowed);
    sender.over() ? end(sender) : update(sender);
  }
}

}  // namespace cnuas::predict
