// A training job: a transformer's shape, and how it is laid over GPUs.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace cnuas::predict::step {

struct Transformer {
  std::int64_t layers = 0;
  std::int64_t hidden = 0;
  std::int64_t heads = 0;
  std::int64_t kv_heads = 0;
  std::int64_t head_size = 0;  // of a query or key; with latent attention, the rotary part included
  std::int64_t value_size = 0;
  std::int64_t ffn = 0;  // of the MLP, or of each expert
  std::int64_t vocabulary = 0;
  bool gated = false;  // the MLP has three matrices, as with SwiGLU
  bool tied_embeddings = false;

  // Latent attention, where `kv_rank` is not 0. A `q_rank` of 0 leaves the queries uncompressed.
  std::int64_t kv_rank = 0;
  std::int64_t q_rank = 0;
  std::int64_t rotary_size = 0;

  std::int64_t experts = 0;  // 0 for a dense model
  std::int64_t topk = 0;
  std::int64_t shared_experts = 0;
  std::int64_t dense_layers = 0;  // the first ones, which have an MLP of `dense_ffn` in place of experts
  std::int64_t dense_ffn = 0;
  // A token's experts come from at most `topk_groups` of these.
  std::int64_t expert_groups = 1;
  std::int64_t topk_groups = 1;
};

enum class Precision : std::uint8_t { kBf16, kFp8 };
enum class Dispatch : std::uint8_t { kAllToAll, kDeepEp };
enum class Recompute : std::uint8_t { kNone, kSelective, kFull };
inline const std::vector<std::string_view> kPrecisions = {"bf16", "fp8"};
inline const std::vector<std::string_view> kDispatches = {"alltoall", "deepep"};
inline const std::vector<std::string_view> kRecomputes = {"none", "selective", "full"};

// Ranks are numbered as in Megatron: TP fastest, then CP, then DP, then PP.
struct Layout {
  std::int64_t gpus = 0;
  std::int64_t tp = 1;
  std::int64_t cp = 1;
  std::int64_t pp = 1;
  std::int64_t ep = 1;
  std::int64_t sequence = 0;
  std::int64_t micro_batch = 1;
  std::int64_t global_batch = 0;     // 0 for the usual micro-batches on each replica
  std::int64_t gpus_per_domain = 0;  // that the job uses; 0 for as many as keep its groups whole

  // The two that are chosen if the user does not say.
  std::optional<std::int64_t> interleave;  // chunks of the model on each stage
  std::optional<Recompute> recompute;
  std::vector<std::int64_t> chunk_layers;  // in the model's order; empty for as even a split as there is

  Precision precision = Precision::kBf16;
  Dispatch dispatch = Dispatch::kAllToAll;
  bool sequence_parallel = true;
  bool tp_overlap = true;
  bool dp_overlap = true;
  bool fsdp = false;

  std::int64_t dp() const { return gpus / (tp * cp * pp); }
  // Four for each stage keep a pipeline's bubble under a fifth of the step.
  std::int64_t usual_micro_batches() const { return pp == 1 ? 1 : 4 * pp; }
  std::int64_t micro_batches() const {
    return global_batch == 0 ? usual_micro_batches() : global_batch / (micro_batch * dp());
  }
  std::int64_t sequences() const { return micro_batches() * micro_batch * dp(); }
  // How many GPUs hold the same weight.
  std::int64_t copies() const { return gpus / (tp * pp); }
  std::int64_t expert_copies() const { return copies() / ep; }
};

struct Job {
  Transformer model;
  Layout layout;
  std::optional<double> flat_tflops;  // in place of the time that each kernel's shape gives
};

}  // namespace cnuas::predict::step
