// The order in which a pipeline's stage works: Megatron's 1F1B, plain or interleaved.
#pragma once

#include <cstdint>

namespace cnuas::predict {

// One micro-batch through one chunk of the model. Chunk c is on stage c % stages.
struct Pass {
  bool forward = true;
  std::int64_t chunk = 0;
  std::int64_t micro_batch = 0;
};

class PassOrder {
 public:
  // `interleave` is the chunks on each stage. Above 1, it needs at least as many micro-batches as stages.
  PassOrder(std::int64_t stages, std::int64_t interleave, std::int64_t micro_batches);

  std::int64_t passes_per_stage() const { return 2 * micro_batches_ * interleave_; }
  Pass pass(std::int64_t stage, std::int64_t index) const;
  // From this pass on, a stage holds nothing that it has not held before.
  std::int64_t passes_until_steady(std::int64_t stage) const;

 private:
  std::int64_t warm_up(std::int64_t stage) const;

  std::int64_t stages_;
  std::int64_t interleave_;
  std::int64_t micro_batches_;
  std::int64_t round_;  // the micro-batches that go through a chunk before the stage turns to its next one
};

}  // namespace cnuas::predict
