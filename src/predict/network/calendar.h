#pragma once

#include <algorithm>
#include <bit>
#include <queue>
#include <utility>
#include <vector>

#include "predict/network/units.h"

namespace cnuas::predict {

// A set of (time, key) that gives them back in ascending order, whatever order they were added in.
// The near future is a wheel with a bit for each nanosecond and key, so that adding is two ORs and
// nothing is ever sorted. The few events beyond the wheel wait in a heap.
class Calendar {
 public:
  // Keys are below `keys`. Most events should be less than `reach` ahead.
  Calendar(std::uint32_t keys, Nanos reach)
      : slot_shift_(std::countr_zero(std::bit_ceil((keys + 63) / 64))),
        slots_(std::max<Nanos>(64,
                               static_cast<Nanos>(std::min(std::bit_ceil(static_cast<std::size_t>(reach) + 1),
                                                           kMaxWords >> slot_shift_)))) {}

  Nanos now() const { return now_; }
  Nanos next_event() const { return next_; }
  Nanos last_event() const { return last_; }
  std::uint64_t instants() const { return instants_; }  // a measure of the work done so far

  // From inside `run`, the time must be later than now. Adding an event twice is the same as once.
  void add(Nanos time, std::uint32_t key) {
    next_ = std::min(next_, time);
    if (time - now_ >= reach_) [[unlikely]]
      return add_beyond_wheel(time, key);
    const std::size_t word = first_word(time) + key / 64;
    occupied_ += ~summary_[word / 64] >> word % 64 & 1;
    words_[word] |= std::uint64_t{1} << key % 64;
    summary_[word / 64] |= std::uint64_t{1} << word % 64;
  }

  // Calls `handle(key)` for each event before `until`, and leaves the time there.
  template <typename Handler>
  void run(Nanos until, Handler handle) {
    std::size_t word = first_word(now_);
    while (next_ < until) {
      Nanos time = kNoTime;
      if (occupied_ != 0) {
        word = next_occupied(word);
        time = now_ + ((static_cast<Nanos>(word >> slot_shift_) - now_) & (slots_ - 1));
      }
      if (std::min(time, next_far_) >= until) {
        next_ = std::min(time, next_far_);
      } else if (next_far_ <= time) [[unlikely]] {
        bring_onto_wheel();
        word = first_word(now_);
      } else {
        last_ = now_ = time;
        ++instants_;
        --occupied_;
        summary_[word / 64] &= ~(std::uint64_t{1} << word % 64);
        const auto first_key = static_cast<std::uint32_t>(word & ((std::size_t{1} << slot_shift_) - 1)) * 64;
        for (std::uint64_t bits = std::exchange(words_[word], 0); bits != 0; bits &= bits - 1)
          handle(first_key + std::countr_zero(bits));
      }
    }
    now_ = until;
  }

  void prefetch() const {
    constexpr std::size_t kWordsPerCacheLine = 8;
    for (std::size_t word = 0; word < words_.size(); word += kWordsPerCacheLine)
      __builtin_prefetch(&words_[word], 1);
  }

  // Forgets every event and sets the time.
  void reset(Nanos now) {
    for (std::size_t word = 0; occupied_ != 0; --occupied_) {
      word = next_occupied(word);
      words_[word] = 0;
      summary_[word / 64] &= ~(std::uint64_t{1} << word % 64);
    }
    far_ = {};
    next_ = next_far_ = kNoTime;
    now_ = now;
  }

 private:
  using Event = std::pair<Nanos, std::uint32_t>;
  static constexpr std::size_t kMaxWords = 1 << 15;

  std::size_t first_word(Nanos time) const {
    return static_cast<std::size_t>(time & (slots_ - 1)) << slot_shift_;
  }

  std::size_t next_occupied(std::size_t word) const {
    std::size_t index = word / 64;
    std::uint64_t bits = summary_[index] & ~std::uint64_t{0} << word % 64;
    while (bits == 0) {
      index = (index + 1) & (summary_.size() - 1);
      bits = summary_[index];
    }
    return index * 64 + std::countr_zero(bits);
  }

  [[gnu::noinline]] void add_beyond_wheel(Nanos time, std::uint32_t key) {
    far_.emplace(time, key);
    next_far_ = far_.top().first;
  }

  [[gnu::noinline]] void bring_onto_wheel() {
    // The wheel is made at first use, because most switches of a large fabric may never see a packet.
    if (reach_ == 0) {
      reach_ = slots_;
      words_.resize(static_cast<std::size_t>(slots_) << slot_shift_);
      summary_.resize(words_.size() / 64);
    }
    now_ = next_far_;
    for (; !far_.empty() && far_.top().first - now_ < reach_; far_.pop())
      add(far_.top().first, far_.top().second);
    next_far_ = far_.empty() ? kNoTime : far_.top().first;
  }

  int slot_shift_;  // a nanosecond takes 2^slot_shift_ words
  Nanos slots_;
  Nanos reach_ = 0;
  Nanos now_ = 0;
  Nanos last_ = 0;
  Nanos next_ = kNoTime;  // exact outside `run`
  Nanos next_far_ = kNoTime;
  std::size_t occupied_ = 0;
  std::uint64_t instants_ = 0;
  std::vector<std::uint64_t> words_;
  std::vector<std::uint64_t> summary_;  // a bit for each word that is not zero
  std::priority_queue<Event, std::vector<Event>, std::greater<>> far_;
};

}  // namespace cnuas::predict
