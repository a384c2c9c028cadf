#pragma once

#include "predict/network/fifo.h"
#include "predict/network/units.h"

namespace cnuas::predict {

// What a sender has in flight, in the order of sending, and what it has to send again. Every transmission has
// a number of its own, which the answer repeats, so that no answer is taken for that of another copy.
class SendLog {
 public:
  struct Entry {
    Nanos sent_at = 0;
    std::uint32_t sequence = 0;
    bool answered = false;

    void archive(Archive& archive) { archive(sent_at, sequence, answered); }
  };

  std::uint32_t in_flight() const { return in_flight_; }
  Fifo<std::uint32_t>& to_resend() { return to_resend_; }

  // Gives the transmission's number.
  std::uint32_t add(std::uint32_t sequence, Nanos now) {
    ++in_flight_;
    entries_.push({now, sequence});
    return first_number_ + entries_.size() - 1;
  }

  // Null if it was no longer in flight. The entry stays valid until the next `add`.
  const Entry* answer(std::uint32_t number) {
    if (number - first_number_ >= entries_.size()) return nullptr;
    Entry& entry = entries_[number - first_number_];
    entry.answered = true;
    --in_flight_;
    return &entry;
  }

  // Stops waiting for the oldest transmissions, for as long as `is_over(entry)` says so.
  template <typename IsOver>
  void close_oldest(IsOver is_over) {
    for (; !entries_.empty(); entries_.pop(), ++first_number_) {
      if (entries_.front().answered) continue;
      if (!is_over(entries_.front())) return;
      --in_flight_;
    }
  }

  void archive(Archive& archive) { archive(entries_, to_resend_, first_number_, in_flight_); }

 private:
  Fifo<Entry> entries_;
  Fifo<std::uint32_t> to_resend_;  // sequence numbers
  std::uint32_t first_number_ = 0;
  std::uint32_t in_flight_ = 0;
};

}  // namespace cnuas::predict
