// What one GPU computes and keeps for one micro-batch, in each kind of layer. Time, memory, the count of
// parameters and the count of operations all come from this one description.
#pragma once

#include <array>

#include "predict/step/job.h"

namespace cnuas::predict::step {

inline constexpr double kValueBytes = 2;     // activations and weights are 16-bit
inline constexpr double kGradientBytes = 4;  // gradients are summed and reduced in 32 bits

// `count` products of rows x inputs by inputs x outputs, each with a weight of its own.
struct Linear {
  // A matrix split by columns gathers its input over the TP group; one split by rows reduces its output.
  enum class Split : std::uint8_t { kNone, kColumns, kRows };

  Split split = Split::kNone;
  double rows = 0;
  double outputs = 0;
  double inputs = 0;
  double count = 1;
  bool is_expert = false;
  bool takes_fp8 = true;
  bool is_cheap_to_redo = false;

  double weights() const { return count * outputs * inputs; }
};

// Causal attention.
struct Attention {
  double heads = 0;  // over all the sequences of a micro-batch
  double queries = 0;
  double keys = 0;
  double head_size = 0;
  double value_size = 0;
  double key_value_bytes = 0;  // of the whole sequences, which context parallelism has to bring together

  // Forward, as if nothing were masked.
  double operations() const { return 2 * heads * queries * keys * (head_size + value_size); }
};

// A kernel that only streams through memory: a norm, an activation, a residual sum.
struct Elementwise {
  double forward_bytes = 0;
  double backward_bytes = 0;
  bool is_cheap_to_redo = false;
};

struct Block {
  std::vector<Linear> linears;
  std::optional<Attention> attention;
  std::vector<Elementwise> elementwise;
  double table_weights = 0;  // of an embedding
  double routed_tokens = 0;  // that this GPU sends to experts

  // Kept from the forward pass for the backward one, by Recompute.
  std::array<double, 3> kept_bytes{};

  double weights(bool of_experts) const;
  double weights() const { return weights(false) + weights(true); }
  // Its share among the GPUs that hold the same weights.
  double owned_weights(const Layout& layout) const;
};

enum BlockKind : std::uint8_t { kEmbedding, kDenseLayer, kExpertLayer, kHead };
inline constexpr std::size_t kBlockKinds = 4;
using Blocks = std::array<Block, kBlockKinds>;

Blocks blocks_of(const Transformer& model, const Layout& layout);
BlockKind kind_of_layer(const Transformer& model, std::int64_t layer);
// What one GPU passes to the next layer, or to the next stage.
double boundary_bytes(const Transformer& model, const Layout& layout);

double parameters_of(const Transformer& model);
// PaLM's definition of MFU and Megatron's table count the masked half of attention, which kernels skip.
enum class Masked : std::uint8_t { kCounted, kLeftOut };
// Forward and backward, with nothing that is recomputed.
double operations_per_token(const Transformer& model, std::int64_t sequence,
                            Masked masked = Masked::kCounted);

}  // namespace cnuas::predict::step
