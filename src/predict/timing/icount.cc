#include "predict/timing/icount.h"

#include <algorithm>

#include "base/error.h"
#include "base/spelling.h"

namespace cnuas::predict::timing {

Icount::Icount(const Component& processor, std::optional<int> shift) : processor_(processor) {
  if (!processor.has_rate(kInstructions)) {
    throw InputError("the component {} has no rate for instructions; name a processor with --component",
                     quote_word(processor.name));
  }
  double slowest = 0;
  for (const Costs& part : processor.parts) slowest = std::max(slowest, part.variable_time({1}));
  time_of_one_instruction_ = slowest * processor.calibration.value_or(Calibration{}).scale;
  const auto nearest = static_cast<int>(std::lround(std::log2(time_of_one_instruction_ / 1000)));
  shift_ = shift.value_or(std::clamp(nearest, 0, kMaxShift));
}

// One thread runs the guest; an idle guest's clock jumps to its next timer without waiting for the host's;
// and the date and the random numbers do not come from the host.
std::vector<std::string> Icount::qemu_arguments() const {
  return {"-accel",  "tcg,thread=single",
          "-icount", fmt::format("shift={},align=off,sleep=off", shift_),
          "-rtc",    "base=2000-01-01T00:00:00,clock=vm",
          "-seed",   "1"};
}

Picos Icount::guest_clock(std::int64_t instructions) const {
  const Picos each = Picos(1000 << shift_);
  if (instructions > kMaxPicos / each)
    throw InputError("the time of {} instructions {}", instructions, kOverflow);
  return instructions * each;
}

Picos Icount::modelled_time(std::int64_t instructions) const {
  const std::optional<Picos> time = to_picos(processor_.predicted_time({instructions}));
  if (!time) throw InputError("the time of {} instructions {}", instructions, kOverflow);
  return *time;
}

}  // namespace cnuas::predict::timing
