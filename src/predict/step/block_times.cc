#include "predict/step/block_times.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace cnuas::predict::step {
namespace {

// Transformer Engine cuts a product that feeds a reduce-scatter into this many pieces.
constexpr double kScatterPieces = 4;
// DeepEP sends a scale of 32 bits with each 128 values of 8.
constexpr double kFp8DispatchBytes = 1 + 4.0 / 128;
// Megatron's bucket grows with the group, so that each rank's share stays large.
constexpr double kLeastBucketWeights = 40e6;
constexpr double kBucketWeightsPerRank = 1e6;

double real(std::int64_t count) { return static_cast<double>(count); }

// That none of `marked` things among `all` is drawn in `draws` tries, without putting back.
double chance_of_missing(double all, double marked, std::int64_t draws) {
  double chance = 1;
  for (std::int64_t draw = 0; draw < draws; ++draw) chance *= std::max(0.0, 1 - marked / (all - real(draw)));
  return chance;
}

}  // namespace

Spent& Spent::operator+=(const Spent& more) {
  return *this = {compute + more.compute, tp + more.tp, cp + more.cp,     ep + more.ep,
                  dp + more.dp,           pp + more.pp, host + more.host, stragglers + more.stragglers};
}

// Groups are chosen by their best experts, so each chosen group has one of the token's; the rest fall at
// random.
double places_reached(const Transformer& model, std::int64_t places) {
  const double groups = real(model.expert_groups);
  const double share = 1 / real(places);
  if (model.topk_groups == model.expert_groups)
    return real(places) *
           (1 - chance_of_missing(real(model.experts), real(model.experts) * share, model.topk));
  const std::int64_t chosen = std::min(model.topk_groups, model.topk);
  if (places <= model.expert_groups)
    return real(places) * (1 - chance_of_missing(groups, groups * share, chosen));
  const double others = real(model.experts) / groups * real(chosen) - real(chosen);
  const double missed =
      (1 - groups * share) * chance_of_missing(others, real(model.experts) * share, model.topk - chosen);
  return real(places) * real(chosen) / groups * (1 - missed);
}

double BlockTimer::transfer(std::string_view purpose, Pattern pattern, std::int64_t members,
                            std::int64_t stride, double bytes, bool between_stages) const {
  if (members == 1 || bytes == 0) return 0;
  if (bytes > kMaxCollectiveBytes)
    throw InputError("a {} collective of this model is past the limit of {}; split it further", purpose,
                     format_bytes(kMaxCollectiveBytes));
  return time_transfer_({purpose, pattern, members, stride,
                         std::llround(std::ceil(bytes / real(members))) * members, between_stages});
}

double BlockTimer::between_stages(std::string_view purpose, Pattern pattern, double bytes) const {
  return layout_.pp == 1 ? 0 : transfer(purpose, pattern, 2, layout_.gpus / layout_.pp, bytes, true);
}

double BlockTimer::exchange_weights(Pattern pattern, double weights, bool of_experts,
                                    double weights_of_gpu) const {
  if (weights == 0) return 0;
  const std::int64_t members = of_experts ? layout_.expert_copies() : layout_.copies();
  const double bucket =
      std::min(weights_of_gpu, std::max(kLeastBucketWeights, kBucketWeightsPerRank * real(members)));
  return weights / bucket *
         transfer(of_experts ? "expert DP" : "DP", pattern, members,
                  layout_.tp * (of_experts ? layout_.ep : 1),
                  bucket * (pattern == Pattern::kAllGather ? kValueBytes : kGradientBytes));
}

double BlockTimer::held_up(double compute, double communication, double lead, double tail) const {
  const double beside = std::min(communication - tail, compute - lead);
  return std::max(beside * kernels_.overlap_cost() + tail, communication + lead - compute);
}

void BlockTimer::add_linear(const Linear& linear, BlockTime& time) const {
  const Precision precision = linear.takes_fp8 ? layout_.precision : Precision::kBf16;
  const auto [forward, input_gradient, weight_gradient] = kernels_.linear(linear, precision);
  time.forward.compute += forward;
  time.backward.compute += input_gradient + weight_gradient;
  const bool redone = layout_.recompute == Recompute::kSelective && linear.is_cheap_to_redo;
  if (redone) time.backward.compute += forward;
  if (linear.split == Linear::Split::kNone) return;

  const bool by_columns = linear.split == Linear::Split::kColumns;
  const double values = linear.count * linear.rows * (by_columns ? linear.inputs : linear.outputs);
  const auto over_tp = [&](Pattern pattern, double value_bytes) {
    return transfer("TP", pattern, layout_.tp, 1, values * value_bytes);
  };
  if (!layout_.sequence_parallel) {
    const double reduce = over_tp(Pattern::kAllReduce, kValueBytes);
    if (by_columns) time.backward.tp += held_up(weight_gradient, reduce);
    if (!by_columns) time.forward.tp += reduce;
    return;
  }

  // Pipelined, a product starts on the rank's own piece of its input while the others come round.
  const double gather = over_tp(Pattern::kAllGather, precision == Precision::kFp8 ? 1 : kValueBytes);
  const double scatter = over_tp(Pattern::kReduceScatter, kValueBytes);
  const bool pipelined = layout_.tp_overlap && !linear.is_expert;
  const auto gathering_for = [&](double product) {
    return pipelined ? held_up(product, gather, product / real(layout_.tp)) : gather;
  };
  if (by_columns) {
    time.forward.tp += gathering_for(forward);
    // The input is gathered again, for the weight's gradient. Megatron overlaps these two in any case.
    time.backward.tp += held_up(input_gradient, gather) + held_up(weight_gradient, scatter);
  } else {
    time.forward.tp +=
        pipelined ? held_up(forward, scatter, forward / kScatterPieces, scatter / kScatterPieces) : scatter;
    time.backward.tp += gathering_for(input_gradient);
  }
}

// Keys and values go round the ring while each piece is attended to. Going backward, so do their gradients.
void BlockTimer::add_attention(const Attention& attention, BlockTime& time) const {
  const double pieces = real(layout_.cp);
  Attention piece = attention;
  piece.keys /= pieces;
  const double forward = pieces * kernels_.attention(piece, false);
  const double backward = pieces * kernels_.attention(piece, true);
  const auto over_cp = [&](Pattern pattern) {
    return transfer("CP", pattern, layout_.cp, layout_.tp, attention.key_value_bytes);
  };
  time.forward +=
      {.compute = forward, .cp = held_up(forward, over_cp(Pattern::kAllGather), forward / pieces)};
  const double scatter = over_cp(Pattern::kReduceScatter);
  time.backward +=
      {.compute = backward,
       .cp = held_up(backward, over_cp(Pattern::kAllGather) + scatter, backward / pieces, scatter / pieces)};
}

// DeepEP sends a token once to each server that needs it, along its rail, and NVLink takes it on from there
// as it arrives. So the slower of the two sets the pace.
double BlockTimer::routed(std::string_view purpose, double tokens, double token_bytes) const {
  const auto all_to_all = [&](std::int64_t members, std::int64_t stride, double copies) {
    return transfer(purpose, Pattern::kAllToAll, members, stride, tokens * copies * token_bytes);
  };
  if (layout_.dispatch == Dispatch::kAllToAll) return all_to_all(layout_.ep, layout_.tp, real(model_.topk));
  const std::int64_t in_server = std::clamp<std::int64_t>(domain_gpus_ / layout_.tp, 1, layout_.ep);
  const std::int64_t servers = layout_.ep / in_server;
  return std::max(all_to_all(servers, layout_.tp * in_server, places_reached(model_, servers)),
                  all_to_all(in_server, layout_.tp, places_reached(model_, layout_.ep)));
}

ExpertExchange BlockTimer::expert_exchange(double tokens) const {
  const bool narrow = layout_.dispatch == Dispatch::kDeepEp && layout_.precision == Precision::kFp8;
  return {routed("dispatch", tokens, real(model_.hidden) * (narrow ? kFp8DispatchBytes : kValueBytes)),
          routed("combine", tokens, real(model_.hidden) * kValueBytes)};
}

BlockTime BlockTimer::time_of(const Block& block) const {
  BlockTime time;
  for (const Linear& linear : block.linears) add_linear(linear, time);
  if (block.attention) add_attention(*block.attention, time);
  for (const Elementwise& kernel : block.elementwise) {
    const double forward = kernels_.stream(kernel.forward_bytes);
    const bool redone = layout_.recompute == Recompute::kSelective && kernel.is_cheap_to_redo;
    time.forward.compute += forward;
    time.backward.compute += kernels_.stream(kernel.backward_bytes) + (redone ? forward : 0);
  }
  if (block.routed_tokens > 0) {
    const ExpertExchange exchange = expert_exchange(block.routed_tokens);
    time.forward.ep = time.backward.ep = exchange.dispatch + exchange.combine;
  }
  for (Spent* pass : {&time.forward, &time.backward}) {
    pass->stragglers = pass->compute * kernels_.straggling(layout_.gpus);
    const double launching = kernels_.layer_launch_time() * (pass == &time.forward ? 1 : 2) / 3;
    if (block.attention) pass->host = std::max(0.0, launching - pass->total());
  }
  if (layout_.recompute == Recompute::kFull && block.attention) time.backward += time.forward;
  return time;
}

}  // namespace cnuas::predict::step
