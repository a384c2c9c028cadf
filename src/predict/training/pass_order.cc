#include "predict/training/pass_order.h"

#include <algorithm>

namespace cnuas::predict {

PassOrder::PassOrder(std::int64_t stages, std::int64_t interleave, std::int64_t micro_batches)
    : stages_(stages), interleave_(interleave), micro_batches_(micro_batches), round_(stages) {
  // A last round shorter than the pipeline would leave each stage waiting for the other.
  while (interleave_ > 1 && micro_batches_ % round_ != 0 && micro_batches_ % round_ < stages_) ++round_;
}

std::int64_t PassOrder::warm_up(std::int64_t stage) const {
  const std::int64_t later_stages = stages_ - stage - 1;
  return std::min(interleave_ == 1 ? later_stages : 2 * later_stages + (interleave_ - 1) * round_,
                  micro_batches_ * interleave_);
}

std::int64_t PassOrder::passes_until_steady(std::int64_t stage) const {
  return std::min(passes_per_stage(), warm_up(stage) + 2 * round_ * interleave_);
}

// Some forward passes, then one forward and one backward in turn, and then the backward ones that are left.
Pass PassOrder::pass(std::int64_t stage, std::int64_t index) const {
  const std::int64_t each_way = micro_batches_ * interleave_;
  const std::int64_t early = warm_up(stage);
  const bool cooling = index >= 2 * each_way - early;
  const bool forward = index < early || (!cooling && (index - early) % 2 == 0);
  const std::int64_t number = index < early ? index
                              : cooling     ? index - each_way
                                            : (index - early) / 2 + (forward ? early : 0);

  const std::int64_t first = number / (round_ * interleave_) * round_;
  const std::int64_t size = std::min(round_, micro_batches_ - first);
  const std::int64_t place = number - first * interleave_;
  const std::int64_t turn = forward ? place / size : interleave_ - 1 - place / size;
  return {forward, turn * stages_ + stage, first + place % size};
}

}  // namespace cnuas::predict
