// Which layers each stage holds.
#pragma once

#include "predict/step/blocks.h"
#include "predict/training/pass_order.h"

namespace cnuas::predict::step {

class Pipeline : public PassOrder {
 public:
  // The layout must divide, and have its interleaving chosen.
  Pipeline(const Transformer& model, const Layout& layout);

  // The blocks of each chunk, in the model's order.
  const std::vector<std::vector<BlockKind>>& chunks() const { return chunks_; }

 private:
  std::vector<std::vector<BlockKind>> chunks_;
};

// As the layout says, or else as even as can be. The last chunk is the first to go short, since it has the
// head, and then the first.
std::vector<std::int64_t> layers_by_chunk(const Transformer& model, const Layout& layout);

}  // namespace cnuas::predict::step
