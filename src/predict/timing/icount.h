// QEMU's instruction counting: a guest clock that moves by 2^shift ns for each instruction, whatever the host
// is doing.
#pragma once

#include "predict/timing/profile.h"

namespace cnuas::predict::timing {

class Icount {
 public:
  static constexpr int kMaxShift = 10;  // QEMU's own limit

  // Without a shift, takes the one nearest to the processor's speed. `processor` must outlive this.
  // Throws InputError if it has no rate for instructions.
  Icount(const Component& processor, std::optional<int> shift);

  int shift() const { return shift_; }
  std::vector<std::string> qemu_arguments() const;
  // By the profile, in picoseconds.
  double time_of_one_instruction() const { return time_of_one_instruction_; }

  // Both throw InputError if the time overflows.
  Picos guest_clock(std::int64_t instructions) const;
  Picos modelled_time(std::int64_t instructions) const;

 private:
  const Component& processor_;
  double time_of_one_instruction_;
  int shift_;
};

}  // namespace cnuas::predict::timing
