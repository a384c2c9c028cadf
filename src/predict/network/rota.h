#pragma once

#include <bit>
#include <vector>

#include "predict/network/transport/transport.h"

namespace cnuas::predict {

// The flows of one class on one port, which take turns. It is SimAI's round robin, with its quirk: a flow
// that is over stays in the list until a search passes one, and the place of the last turn is not corrected
// when the list then shrinks. A bit for each flow and a sorted list of the paced ones save looking at every
// flow.
class alignas(64) Rota {
 public:
  const Array<FlowId>& flows() const { return flows_; }
  std::uint32_t last_served() const { return last_served_; }
  void set_last_served(std::uint32_t position) { last_served_ = position; }
  // When pacing next lets a flow go.
  Nanos next_release() const { return next_release_; }
  bool all_are_held_back() const { return held_.size() - first_held_ == flows_.size(); }

  void add(FlowId flow, Sender& sender);
  void end(Sender& sender);
  // After anything that may change what `may_send` says.
  void update(const Sender& sender) {
    set_ready(sender.position, !sender.held_back & transport::may_send(sender));
  }
  void hold_back(FlowId flow, Sender& sender, Nanos until) {
    sender.held_back = true;
    sender.next_allowed = until;
    if (next_release_ != kNoTime && until < held_.back().until) {
      insert_held({until, flow});
    } else {
      if (held_.size() == held_.capacity()) [[unlikely]]
        forget_released();
      held_.push_back({until, flow});
    }
    next_release_ = std::min(next_release_, until);
  }

  // The flow whose turn it is, or kNoFlow. Those that it will not touch again are added to `released`.
  FlowId pick(FlowTable& table, Nanos now, bool paused, std::vector<FlowId>& released) {
    while (next_release_ <= now) {
      Sender& sender = table.senders[held_[first_held_++].flow];
      next_release_ = first_held_ == held_.size() ? kNoTime : held_[first_held_].until;
      sender.held_back = false;
      if (!sender.over()) update(sender);
    }
    if ((ready_ | over_) == 0) return kNoFlow;
    const auto count = static_cast<std::uint32_t>(flows_.size());
    const std::uint32_t after = (last_served_ < count ? last_served_ : last_served_ % count) + 1;
    const std::uint32_t from = after == count ? 0 : after;
    std::uint32_t picked = kNone;
    for (; !paused && ready_ != 0; picked = kNone) {
      picked = next_ready(from);
      Sender& sender = table.senders[flows_[picked]];
      if (sender.rate_changes_at > now) [[likely]]
        break;
      transport::update_rate(sender, table.transports[sender.transport], now);
      update(sender);
    }
    if (over_ != 0) [[unlikely]]
      remove_those_passed(table, from, picked, released);
    if (picked == kNone) return kNoFlow;
    last_served_ = picked;
    return flows_[picked];
  }

  // The second needs the first to have had time.
  void prefetch_lists() const {
    prefetch(flows_.data(), last_served_);
    prefetch(flows_.data(), last_served_ + kCacheLine / sizeof(FlowId));
    prefetch(bits_.data());
    if (next_release_ == kNoTime) return;
    for (std::size_t i = 0; i < 4; ++i) prefetch(held_.data(), first_held_ + i * kCacheLine / sizeof(Held));
    prefetch(held_.data(), held_.size());
  }
  void prefetch_senders(const FlowTable& table, std::uint32_t count, bool rate_limited) const {
    if (flows_.empty()) return;
    const auto fetch = [&](FlowId flow) {
      prefetch(&table.senders[flow]);
      if (rate_limited || next_release_ != kNoTime) prefetch(&table.senders[flow].next_allowed);
    };
    for (std::size_t i = first_held_; i < std::min<std::size_t>(first_held_ + count, held_.size()); ++i)
      fetch(held_[i].flow);
    if (ready_ == 0) return;
    for (std::uint32_t position = last_served_, left = std::min(count, ready_); left > 0; --left) {
      position = next_ready(position + 1 < flows_.size() ? position + 1 : 0);
      fetch(flows_[position]);
    }
  }

  // Derives the rest from the list and its senders.
  void rebuild(FlowTable& table);
  void archive(Archive& archive) { archive(flows_, last_served_); }

 private:
  static constexpr std::uint32_t kNone = 0xFFFF'FFFF;

  struct Bits {
    std::uint64_t ready = 0;
    std::uint64_t over = 0;
  };
  struct Held {
    Nanos until = 0;
    FlowId flow = 0;
  };

  static std::uint64_t bit_of(std::uint32_t position) { return std::uint64_t{1} << position % 64; }

  template <std::uint64_t Bits::*kField>
  std::uint32_t first_from(std::uint32_t from) const {
    std::uint64_t word = bits_[from / 64].*kField & ~(bit_of(from) - 1);
    std::size_t index = from / 64;
    for (; word == 0; word = bits_[index].*kField) {
      if (++index == bits_.size()) return kNone;
    }
    return static_cast<std::uint32_t>(64 * index + std::countr_zero(word));
  }
  std::uint32_t next_ready(std::uint32_t from) const {
    const std::uint32_t found = first_from<&Bits::ready>(from);
    return found != kNone ? found : first_from<&Bits::ready>(0);
  }

  void set_ready(std::uint32_t position, bool ready) {
    std::uint64_t& word = bits_[position / 64].ready;
    if (((word >> position % 64 & 1) != 0) == ready) return;
    word ^= bit_of(position);
    ready_ += ready ? 1 : -1;
  }
  void insert_held(Held item);
  void forget_released();
  void remove_those_passed(FlowTable& table, std::uint32_t from, std::uint32_t& picked,
                           std::vector<FlowId>& released);

  Nanos next_release_ = kNoTime;
  std::uint32_t ready_ = 0;  // these two count bits
  std::uint32_t over_ = 0;
  Array<FlowId> flows_;  // in the order of their starts
  Array<Bits> bits_;
  std::uint32_t last_served_ = 0;
  std::uint32_t first_held_ = 0;
  Array<Held> held_;  // by time, from `first_held_` on
};

}  // namespace cnuas::predict
