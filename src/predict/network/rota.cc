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
  bits_[sender.position / 64].ready &= ~bit_of(sender.position);
  bits_[sender.position / 64].over |= bit_of(sender.position);
  ++over_;
}

// The search went round from `from` to `picked`, or all the way. From the lowest place at which it passed a
// flow that is over, all such flows go.
void Rota::remove_those_passed(FlowTable& table, std::uint32_t from, std::uint32_t& picked,
                               std::vector<FlowId>& released) {
  const bool wrapped = picked == kNone || picked < from;
  std::uint32_t first = first_from<&Bits::over>(wrapped ? 0 : from);
  if (first > picked) first = wrapped ? first_from<&Bits::over>(from) : kNone;
  if (first == kNone) return;

  if (!held_.empty()) {
    const auto goes = [&](const Held& held) {
      const Sender& sender = table.senders[held.flow];
      return sender.over() && sender.position >= first;
    };
    bool any_is_held = false;
    for (std::uint32_t position = first; position != kNone;
         position = position + 1 < flows_.size() ? first_from<&Bits::over>(position + 1) : kNone)
      any_is_held |= table.senders[flows_[position]].held_back;
    if (any_is_held && std::erase_if(held_, goes) != 0)
      std::make_heap(held_.begin(), held_.end(),
                     [](const Held& a, const Held& b) { return a.until > b.until; });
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
  over_ = 0;
  for (std::uint32_t position = 0; position < flows_.size(); ++position) {
    Sender& sender = table.senders[flows_[position]];
    sender.position = position;
    if (sender.held_back) hold_back(flows_[position], sender, sender.next_allowed);
    sender.over() ? end(sender) : update(sender);
  }
}

}  // namespace cnuas::predict
