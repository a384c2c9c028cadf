#pragma once

#include <bit>
#include <vector>

#include "predict/network/transport/transport.h"

namespace cnuas::predict {

// The flows of one class on one port, which take turns. It is SimAI's round robin, with its quirk: a flow
// that is over stays in the list until a search passes one, and the place of the last turn is not corrected
// when the list then shrinks. A bit for each flow and a heap of the paced ones save looking at every flow.
class alignas(64) Rota {
 public:
  const std::vector<FlowId>& flows() const { return flows_; }
  std::uint32_t last_served() const { return last_served_; }
  void set_last_served(std::uint32_t position) { last_served_ = position; }
  // When pacing next lets a flow go.
  Nanos next_release() const { return held_.empty() ? kNoTime : held_.front().until; }
  bool all_are_held_back() const { return held_.size() == flows_.size(); }

  void add(FlowId flow, Sender& sender);
  void end(Sender& sender);
  // After anything that may change what `may_send` says.
  void update(const Sender& sender) {
    std::uint64_t& word = bits_[sender.position / 64].ready;
    const std::uint64_t ready = static_cast<std::uint64_t>(!sender.held_back) & transport::may_send(sender);
    word = (word & ~bit_of(sender.position)) | ready << sender.position % 64;
  }
  void hold_back(FlowId flow, Sender& sender, Nanos until) {
    sender.held_back = true;
    sender.next_allowed = until;
    held_.emplace_back();
    lift(held_.size() - 1, {until, flow});
  }

  // The flow whose turn it is, or kNoFlow. Those that it will not touch again are added to `released`.
  FlowId pick(FlowTable& table, Nanos now, bool paused, std::vector<FlowId>& released) {
    while (next_release() <= now) {
      Sender& sender = table.senders[release_first()];
      sender.held_back = false;
      if (!sender.over()) update(sender);
    }
    const auto count = static_cast<std::uint32_t>(flows_.size());
    const std::uint32_t after = (last_served_ < count ? last_served_ : last_served_ % count) + 1;
    const std::uint32_t from = after == count ? 0 : after;
    std::uint32_t picked = kNone;
    while (!paused && (picked = next_ready(from)) != kNone) {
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
    if (picked + 2 < flows_.size()) __builtin_prefetch(&table.senders[flows_[picked + 2]]);
    return flows_[picked];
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

  void lift(std::size_t hole, Held item) {
    for (; hole > 0 && item.until < held_[(hole - 1) / 2].until; hole = (hole - 1) / 2)
      held_[hole] = held_[(hole - 1) / 2];
    held_[hole] = item;
  }
  // The hole sinks to the bottom with no branch that the times decide.
  FlowId release_first() {
    const FlowId first = held_.front().flow;
    const std::size_t left = held_.size() - 1;
    std::size_t hole = 0;
    for (std::size_t child = 1; child < left; child = 2 * hole + 1) {
      child += held_[child + 1].until < held_[child].until ? 1 : 0;
      held_[hole] = held_[child];
      hole = child;
    }
    lift(hole, held_.back());
    held_.pop_back();
    return first;
  }

  void remove_those_passed(FlowTable& table, std::uint32_t from, std::uint32_t& picked,
                           std::vector<FlowId>& released);

  std::vector<FlowId> flows_;  // in the order of their starts
  std::vector<Bits> bits_;
  std::uint32_t last_served_ = 0;
  std::uint32_t over_ = 0;
  std::vector<Held> held_;  // a heap
};

}  // namespace cnuas::predict
