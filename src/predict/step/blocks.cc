#include "predict/step/blocks.h"

#include <cmath>

namespace cnuas::predict::step {
namespace {

using Split = Linear::Split;

double real(std::int64_t count) { return static_cast<double>(count); }

// Sizes are doubles, which cannot overflow.
class BlockWriter {
 public:
  BlockWriter(const Transformer& model, const Layout& layout)
      : model_(model),
        layout_(layout),
        tp_(real(layout.tp)),
        hidden_(real(model.hidden)),
        tokens_(real(layout.micro_batch) * real(layout.sequence) / real(layout.cp)),
        own_tokens_(layout.sequence_parallel ? tokens_ / tp_ : tokens_),
        words_(std::ceil(real(model.vocabulary) / tp_)),
        input_bytes_(layout.precision == Precision::kFp8 ? 1 : kValueBytes) {}

  Block write(BlockKind kind) {
    if (kind == kEmbedding) {
      add_embedding();
    } else if (kind == kHead) {
      add_head();
    } else {
      add_layer(kind);
    }
    return std::move(block_);
  }

 private:
  void keep(double bytes, bool is_cheap_to_redo = false) {
    block_.kept_bytes[static_cast<std::size_t>(Recompute::kNone)] += bytes;
    if (is_cheap_to_redo) return;
    block_.kept_bytes[static_cast<std::size_t>(Recompute::kSelective)] += bytes;
    block_.kept_bytes[static_cast<std::size_t>(Recompute::kFull)] += bytes;
  }

  // The counts are of values read and written for each element.
  void stream(double elements, double forward, double backward, bool is_cheap_to_redo = false) {
    block_.elementwise.push_back(
        {elements * forward * kValueBytes, elements * backward * kValueBytes, is_cheap_to_redo});
  }

  void add_norm(double width) {
    stream(own_tokens_ * width, 2, 3, true);
    keep(own_tokens_ * width * kValueBytes);
    keep(own_tokens_ * width * input_bytes_, true);
  }

  // The lookup's backward pass makes a dense gradient, which is then added to the sum.
  void add_embedding() {
    block_.table_weights = words_ * hidden_;
    block_.linears.push_back({Split::kRows, tokens_, hidden_, 0});
    stream(tokens_ * hidden_, 2, 2);
    block_.elementwise.push_back({0, block_.table_weights * 2 * (kValueBytes + kGradientBytes)});
  }

  // Megatron's cross-entropy widens the logits to 32 bits (6 bytes of traffic each), and makes a pass each
  // for the maximum (4), the difference (8), the exponential (8), the sum (4) and the quotient (8). Going
  // backward it scales them (8) and narrows them (6).
  void add_head() {
    add_norm(hidden_);
    block_.linears.push_back({Split::kColumns, tokens_, words_, hidden_, 1, false, false});
    block_.elementwise.push_back({tokens_ * words_ * 38, tokens_ * words_ * 14});
    keep(tokens_ * words_ * (4 + kValueBytes));
  }

  void add_layer(BlockKind kind) {
    add_norm(hidden_);
    add_attention();
    stream(own_tokens_ * hidden_, 3, 3);  // the residual sum
    add_norm(hidden_);
    if (kind == kExpertLayer) {
      add_experts();
    } else {
      add_mlp(real(model_.experts > 0 ? model_.dense_ffn : model_.ffn), tokens_);
    }
    stream(own_tokens_ * hidden_, 3, 3);
    block_.kept_bytes[static_cast<std::size_t>(Recompute::kFull)] = boundary_bytes(model_, layout_);
  }

  void add_attention() {
    const double heads = real(model_.heads) / tp_;
    const double kv_heads = real(model_.kv_heads) / tp_;
    const double queries = heads * real(model_.head_size);
    const double keys = kv_heads * real(model_.head_size);
    const double values = kv_heads * real(model_.value_size);
    const double attended = heads * real(model_.value_size);
    const bool latent = model_.kv_rank > 0;
    if (latent) {
      add_latent(real(model_.q_rank), 0, queries);
      add_latent(real(model_.kv_rank), real(model_.rotary_size),
                 keys - heads * real(model_.rotary_size) + values);
    } else {
      block_.linears.push_back({Split::kColumns, tokens_, queries + keys + values, hidden_});
    }
    stream(tokens_ * (queries + keys), 2, 2, latent);  // the rotary embedding
    keep(tokens_ * (queries + keys + values) * kValueBytes, latent);
    block_.attention = {heads * real(layout_.micro_batch),
                        real(layout_.sequence) / real(layout_.cp),
                        real(layout_.sequence),
                        real(model_.head_size),
                        real(model_.value_size),
                        tokens_ * real(layout_.cp) * (keys + values) * kValueBytes};
    keep(tokens_ * attended * kValueBytes);
    block_.linears.push_back({Split::kRows, tokens_, hidden_, attended});
  }

  // Down to `rank`, with `beside` more that go round the second product, and then up to `outputs`.
  void add_latent(double rank, double beside, double outputs) {
    if (rank == 0) return block_.linears.push_back({Split::kColumns, tokens_, outputs, hidden_});
    block_.linears.push_back({Split::kNone, own_tokens_, rank + beside, hidden_});
    add_norm(rank);
    block_.linears.push_back({Split::kColumns, tokens_, outputs, rank, 1, false, true, true});
  }

  void add_mlp(double ffn, double rows, double count = 1, bool is_expert = false) {
    const double inner = ffn / tp_;
    const double inputs = model_.gated ? 2 : 1;
    block_.linears.push_back({Split::kColumns, rows, inputs * inner, hidden_, count, is_expert});
    stream(count * rows * inner, inputs + 1, 2 * inputs + 1, true);
    keep(count * rows * inner * inputs * kValueBytes);
    keep(count * rows * inner * input_bytes_, true);
    block_.linears.push_back({Split::kRows, rows, hidden_, inner, count, is_expert});
  }

  // Routing is taken as balanced, so that a GPU gets as many copies of tokens as it sends.
  void add_experts() {
    const double local = real(model_.experts) / real(layout_.ep);
    const double copies = own_tokens_ * real(model_.topk);
    block_.routed_tokens = own_tokens_;
    block_.linears.push_back({Split::kNone, own_tokens_, real(model_.experts), hidden_, 1, false, false});
    stream(copies * hidden_, 2, 2);  // sorting the copies by expert
    keep(copies * hidden_ * input_bytes_);
    add_mlp(real(model_.ffn), tokens_ * real(model_.topk) / local, local, true);
    stream(copies * hidden_, 2, 2);  // and back
    if (model_.shared_experts > 0) add_mlp(real(model_.ffn) * real(model_.shared_experts), tokens_);
  }

  const Transformer& model_;
  const Layout& layout_;
  double tp_;
  double hidden_;
  double tokens_;       // of a micro-batch, on each GPU of a TP group
  double own_tokens_;   // between layers
  double words_;        // of the vocabulary
  double input_bytes_;  // of a value that only a matrix product will read
  Block block_;
};

// Of the whole model, on one GPU.
template <typename Measure>
double sum_over_blocks(const Transformer& model, std::int64_t sequence, Measure measure) {
  const Blocks blocks = blocks_of(model, {.gpus = 1, .sequence = sequence});
  double sum = measure(blocks[kEmbedding]) + measure(blocks[kHead]);
  for (std::int64_t layer = 0; layer < model.layers; ++layer)
    sum += measure(blocks[kind_of_layer(model, layer)]);
  return sum;
}

}  // namespace

double Block::weights(bool of_experts) const {
  double sum = of_experts ? 0 : table_weights;
  for (const Linear& linear : linears) sum += linear.is_expert == of_experts ? linear.weights() : 0;
  return sum;
}

double Block::owned_weights(const Layout& layout) const {
  return weights(false) / real(layout.copies()) + weights(true) / real(layout.expert_copies());
}

Blocks blocks_of(const Transformer& model, const Layout& layout) {
  Blocks blocks;
  for (const BlockKind kind : {kEmbedding, kDenseLayer, kExpertLayer, kHead}) {
    if (kind != kExpertLayer || model.experts > 0) blocks[kind] = BlockWriter(model, layout).write(kind);
  }
  // On one stage, the head's weights are the table.
  if (model.tied_embeddings && layout.pp == 1) blocks[kEmbedding].table_weights = 0;
  return blocks;
}

BlockKind kind_of_layer(const Transformer& model, std::int64_t layer) {
  return model.experts > 0 && layer >= model.dense_layers ? kExpertLayer : kDenseLayer;
}

double boundary_bytes(const Transformer& model, const Layout& layout) {
  return real(layout.micro_batch) * real(layout.sequence) * real(model.hidden) * kValueBytes /
         real(layout.cp * (layout.sequence_parallel ? layout.tp : 1));
}

double parameters_of(const Transformer& model) {
  return sum_over_blocks(model, 1, [](const Block& block) { return block.weights(); });
}

double operations_per_token(const Transformer& model, std::int64_t sequence, Masked masked) {
  const double share = masked == Masked::kCounted ? 1 : 0.5;
  const double forward = sum_over_blocks(model, sequence, [&](const Block& block) {
    double operations = block.attention ? share * block.attention->operations() : 0;
    for (const Linear& linear : block.linears) operations += 2 * linear.rows * linear.weights();
    return operations;
  });
  return 3 * forward / real(sequence);
}

}  // namespace cnuas::predict::step
