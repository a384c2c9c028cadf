// How long each block takes for one micro-batch, with the communication that it cannot hide.
#pragma once

#include "predict/step/blocks.h"
#include "predict/step/kernels.h"
#include "predict/step/transfer.h"

namespace cnuas::predict::step {

// In nanoseconds. Communication counts only for as long as it holds compute up.
struct Spent {
  double compute = 0;
  double tp = 0;
  double cp = 0;
  double ep = 0;
  double dp = 0;
  double pp = 0;
  double host = 0;  // waiting for it to launch kernels
  double stragglers = 0;

  double total() const { return compute + tp + cp + ep + dp + pp + host + stragglers; }
  Spent& operator+=(const Spent& more);
};

struct BlockTime {
  Spent forward;
  Spent backward;
};

// For a layer's tokens to reach their experts, and for the results to come back.
struct ExpertExchange {
  double dispatch = 0;
  double combine = 0;
};

// Of how many among `places` that share the experts evenly a token needs at least one expert, on average.
double places_reached(const Transformer& model, std::int64_t places);

class BlockTimer {
 public:
  // All of these must outlive the timer.
  BlockTimer(const Transformer& model, const Layout& layout, const Kernels& kernels, std::int64_t domain_gpus,
             const TransferTimer& time_transfer)
      : model_(model),
        layout_(layout),
        kernels_(kernels),
        domain_gpus_(domain_gpus),
        time_transfer_(time_transfer) {}

  BlockTime time_of(const Block& block) const;
  ExpertExchange expert_exchange(double tokens) const;
  // Nothing for a group of one.
  double transfer(std::string_view purpose, Pattern pattern, std::int64_t members, std::int64_t stride,
                  double bytes, bool between_stages = false) const;
  double between_stages(std::string_view purpose, Pattern pattern, double bytes) const;
  // Of `weights` among the GPUs that hold the same ones, in Megatron's buckets.
  double exchange_weights(Pattern pattern, double weights, bool of_experts, double weights_of_gpu) const;

 private:
  void add_linear(const Linear& linear, BlockTime& time) const;
  void add_attention(const Attention& attention, BlockTime& time) const;
  double routed(std::string_view purpose, double tokens, double token_bytes) const;
  // By how much `compute` is held up by `communication` beside it, where `lead` of the compute and `tail` of
  // the communication have nothing to overlap.
  double held_up(double compute, double communication, double lead = 0, double tail = 0) const;

  const Transformer& model_;
  const Layout& layout_;
  const Kernels& kernels_;
  std::int64_t domain_gpus_;
  const TransferTimer& time_transfer_;
};

}  // namespace cnuas::predict::step
