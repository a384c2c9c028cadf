#include "predict/step/trace_shape.h"

#include "predict/step/blocks.h"

namespace cnuas::predict::step {
namespace {

// A layer's first product that is split by rows is the one that ends its attention.
ModelShape::Attention attention_of(const Transformer& model) {
  ModelShape::Attention attention{
      .width = static_cast<double>(model.heads * (model.head_size + model.value_size))};
  const Blocks blocks = blocks_of(model, {.gpus = 1, .sequence = 1});
  for (const Linear& linear : blocks[kDenseLayer].linears) {
    if (linear.split == Linear::Split::kRows) {
      attention.output_weights = linear.weights();
      break;
    }
    attention.input_weights += linear.weights();
  }
  return attention;
}

}  // namespace

ModelShape trace_shape(const Job& job, Notes& notes) {
  const Transformer& model = job.model;
  const Layout& layout = job.layout;
  if (model.dense_layers > 0)
    notes.push_back(fmt::format("a trace's layers are all alike, so the {} dense ones have experts too",
                                model.dense_layers));
  if (layout.precision != Precision::kBf16 || layout.dispatch != Dispatch::kAllToAll)
    notes.emplace_back("a trace has 16-bit values and plain all-to-alls; cnuas sim step has FP8 and DeepEP");
  return {.layers = model.layers,
          .hidden = model.hidden,
          .ffn = model.ffn,
          .sequence = layout.sequence,
          .vocabulary = model.vocabulary,
          .experts = model.experts,
          .topk = model.topk,
          .shared_experts = model.shared_experts,
          .gated = model.gated,
          .attention = attention_of(model),
          .gpus = layout.gpus,
          .tp = layout.tp,
          .pp = layout.pp,
          .interleave = layout.interleave.value_or(0),
          .ep = layout.ep,
          .micro_batch = layout.micro_batch,
          .global_batch = layout.global_batch,
          .sequence_parallel = layout.sequence_parallel};
}

}  // namespace cnuas::predict::step
