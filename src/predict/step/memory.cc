#include "predict/step/memory.h"

#include <algorithm>

#include "predict/step/pipeline.h"

namespace cnuas::predict::step {
namespace {

constexpr double kOptimizerBytes = 12;  // a 32-bit weight, and Adam's two moments
constexpr double kFp8CopyBytes = 2;     // a weight and its transpose, beside the 16-bit one

Memory memory_of_stage(const Layout& layout, const Blocks& blocks, const Pipeline& pipeline,
                       std::int64_t stage) {
  const auto recompute = static_cast<std::size_t>(layout.recompute.value());
  double held = 0;
  double owned = 0;
  double largest_block = 0;
  double redone = 0;
  std::vector<double> kept_by_turn;
  for (std::int64_t chunk = stage; chunk < std::ssize(pipeline.chunks()); chunk += layout.pp) {
    double& kept = kept_by_turn.emplace_back();
    for (const BlockKind kind : pipeline.chunks()[chunk]) {
      const Block& block = blocks[kind];
      held += block.weights();
      owned += block.owned_weights(layout);
      largest_block = std::max(largest_block, block.weights());
      kept += block.kept_bytes[recompute];
      redone = std::max(redone, block.kept_bytes.front() - block.kept_bytes[recompute]);
    }
  }

  double kept = 0;
  double most_kept = 0;
  for (std::int64_t index = 0, end = pipeline.passes_until_steady(stage); index < end; ++index) {
    const Pass pass = pipeline.pass(stage, index);
    kept += (pass.forward ? 1 : -1) * kept_by_turn[pass.chunk / layout.pp];
    most_kept = std::max(most_kept, kept);
  }

  // FSDP has two blocks whole: the one that runs, and the one that is on its way.
  if (layout.fsdp) held = std::min(held, owned + 2 * largest_block);
  return {held * (kValueBytes + (layout.precision == Precision::kFp8 ? kFp8CopyBytes : 0)),
          held * kGradientBytes, owned * kOptimizerBytes, most_kept + redone};
}

}  // namespace

Memory peak_memory(const Transformer& model, const Layout& layout) {
  const Blocks blocks = blocks_of(model, layout);
  const Pipeline pipeline(model, layout);
  Memory fullest;
  for (std::int64_t stage = 0; stage < layout.pp; ++stage) {
    const Memory memory = memory_of_stage(layout, blocks, pipeline, stage);
    if (memory.total() > fullest.total()) fullest = memory;
  }
  return fullest;
}

}  // namespace cnuas::predict::step
