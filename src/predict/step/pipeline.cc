#include "predict/step/pipeline.h"

namespace cnuas::predict::step {

std::vector<std::int64_t> layers_by_chunk(const Transformer& model, const Layout& layout) {
  if (!layout.chunk_layers.empty()) return layout.chunk_layers;
  const std::int64_t layers = model.layers;
  const std::int64_t chunks = layout.pp * layout.interleave.value();
  std::vector<std::int64_t> split(chunks, layers / chunks);
  const std::int64_t left = layers % chunks;
  const std::int64_t first = left == chunks - 1 ? 0 : 1;
  for (std::int64_t chunk = first; chunk < first + left; ++chunk) ++split[chunk];
  return split;
}

Pipeline::Pipeline(const Transformer& model, const Layout& layout)
    : PassOrder(layout.pp, layout.interleave.value(), layout.micro_batches()) {
  std::int64_t layer = 0;
  for (const std::int64_t count : layers_by_chunk(model, layout)) {
    std::vector<BlockKind>& chunk = chunks_.emplace_back();
    if (chunks_.size() == 1) chunk.push_back(kEmbedding);
    for (const std::int64_t end = layer + count; layer < end; ++layer)
      chunk.push_back(kind_of_layer(model, layer));
  }
  chunks_.back().push_back(kHead);
}

}  // namespace cnuas::predict::step
