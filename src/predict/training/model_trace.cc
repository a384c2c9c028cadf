#include "predict/training/model_trace.h"

#include <cmath>

#include "base/error.h"

namespace cnuas::predict {
namespace {

constexpr double kValueBytes = 2;     // activations and weights are 16-bit
constexpr double kGradientBytes = 4;  // gradients are reduced in 32 bits
constexpr Nanos kProcessTime = 100;
// A chunk that is much shorter gains less in the bubble than its sends and its launching cost.
constexpr Nanos kLeastChunkTime = 10'000 * kMicrosecond;

void require_multiple(std::string_view what, std::int64_t value, std::string_view of, std::int64_t divisor) {
  if (value % divisor != 0)
    throw InputError("{} ({}) must be a multiple of {} ({})", what, value, of, divisor);
}

void check_fit(const ModelShape& model) {
  require_multiple("--gpus", model.gpus, "--tp x --pp x --ep", model.tp * model.pp * model.ep);
  if (model.layers % model.pp != 0)
    throw InputError(
        "--layers ({}) must be a multiple of --pp ({}), because a trace's stages are all alike; give "
        "--layers {}, or use cnuas sim "
        "step, which takes uneven ones",
        model.layers, model.pp, std::max(model.pp, (model.layers + model.pp / 2) / model.pp * model.pp));
  if (model.interleave > 0)
    require_multiple("--layers", model.layers, "--pp x --interleave", model.pp * model.interleave);
  require_multiple("--hidden", model.hidden, "--tp", model.tp);
  const std::int64_t unit = model.micro_batch * model.gpus / model.tp / model.pp;
  if (const std::int64_t below = model.global_batch / unit * unit; below != model.global_batch)
    throw InputError(
        "--global-batch ({}) must be a multiple of --micro-batch x the data-parallel size ({}); give {}{}",
        model.global_batch, unit, below > 0 ? fmt::format("{} or ", below) : "", below + unit);
  require_multiple("--experts", model.experts, "--ep", model.ep);
  if (model.experts == 0 && model.ep > 1) throw InputError("--ep needs --experts");
  if (model.experts > 0 && model.topk > model.experts) throw InputError("--topk cannot be above --experts");
  if (model.experts > 0 && !model.sequence_parallel && model.tp > 1)
    throw InputError("a model with experts needs sequence parallelism when --tp is above 1");
}

// Sizes are worked out in doubles, which cannot overflow, and checked as they become whole bytes.
class TraceWriter {
 public:
  explicit TraceWriter(const ModelShape& model)
      : model_(model),
        dp_(model.gpus / model.tp / model.pp),
        tp_(static_cast<double>(model.tp)),
        hidden_(static_cast<double>(model.hidden)),
        tokens_(static_cast<double>(model.sequence * model.micro_batch)),
        activations_(tokens_ * hidden_ * kValueBytes),
        mlp_matrix_(hidden_ * static_cast<double>(model.ffn) / tp_),
        mlp_inputs_(model.gated ? 2 : 1),
        embedding_(hidden_ * static_cast<double>(model.vocabulary) / tp_),
        attention_(model.attention.value_or(
            ModelShape::Attention{3 * hidden_ * hidden_, hidden_ * hidden_, 2 * hidden_})) {}

  Trace write() {
    const std::int64_t layers = model_.layers / model_.pp;
    const std::int64_t ga = std::max<std::int64_t>(1, model_.global_batch / (model_.micro_batch * dp_));
    if (ga * (layers * (model_.shared_experts > 0 ? 9 : 7) + 2) + 7 > kMaxRecords)
      throw InputError("this trace would be past the limit of {} records; lower --global-batch", kMaxRecords);
    const auto small = [](std::int64_t value) { return static_cast<std::uint32_t>(value); };
    trace_ = {.tp = small(model_.tp),
              .ep = small(model_.ep),
              .pp = small(model_.pp),
              .vpp = small(layers),
              .ga = small(ga),
              .all_gpus = small(model_.gpus)};
    if (model_.pp > 1) trace_.pp_bytes = whole_bytes(activations_ / (model_.sequence_parallel ? tp_ : 1));

    add_gradients(static_cast<double>(layers));
    for (std::int64_t batch = 0; batch < ga; ++batch) {
      add_row("embedding_layer", 0);
      for (std::int64_t layer = 0; layer < layers; ++layer) add_layer();
      add_column("final_column", embedding_);
    }
    for (int part = 1; part <= 3; ++part)
      add(fmt::format("cross_entropy{}", part), 0, on(Activity::kTp, Pattern::kAllReduce, tokens_ * 4), {});
    add("optimizer1", 0, on(Activity::kTp, Pattern::kAllReduce, 4), {});
    trace_.interleave = small(choose_interleave(layers, ga));
    return std::move(trace_);
  }

 private:
  static std::int64_t whole_bytes(double bytes) {
    if (bytes > kMaxCollectiveBytes)
      throw InputError("a collective of this model is past the limit of {}; split it further",
                       format_bytes(kMaxCollectiveBytes));
    return std::llround(bytes);
  }

  std::int64_t choose_interleave(std::int64_t layers, std::int64_t ga) const {
    if (model_.pp == 1 || ga < model_.pp) {
      if (model_.interleave > 1)
        throw InputError(
            "--interleave needs --pp above 1, and a micro-batch for each stage; raise --global-batch");
      return 1;
    }
    if (model_.interleave > 0) return model_.interleave;
    double stage_time = 0;
    for (const Trace::Record& record : trace_.records)
      stage_time += 3 * static_cast<double>(record.columns[kForward].compute) / static_cast<double>(ga);
    std::int64_t chunks = layers;
    while (chunks > 1 && (layers % chunks != 0 || stage_time < static_cast<double>(chunks * kLeastChunkTime)))
      --chunks;
    return chunks;
  }

  // A group of one rank has nothing to exchange.
  Trace::Column on(Activity group, Pattern pattern, double bytes) const {
    const std::int64_t size = group == Activity::kTp   ? model_.tp
                              : group == Activity::kEp ? model_.ep
                              : group == Activity::kDp ? dp_
                                                       : dp_ / model_.ep;
    if (size == 1 || bytes == 0) return {};
    return {.collective = pattern, .group = group, .bytes = whole_bytes(bytes)};
  }

  // Each of the three passes takes two operations for each weight and token.
  void add(std::string name, double weights, Trace::Column forward, Trace::Column input,
           Trace::Column weight = {}) {
    const double time = model_.tflops > 0 ? 2 * weights * tokens_ / (model_.tflops * 1e3) : 0;
    if (time > kMaxComputeTime)
      throw InputError("a layer would take longer than {}; raise --tflops", format_time(kMaxComputeTime));
    forward.compute = input.compute = weight.compute = std::llround(time);
    trace_.records.push_back({std::move(name), {forward, input, weight}, kProcessTime});
  }

  // The distributed optimizer reduce-scatters the gradients, and all-gathers the updated weights.
  // These records come first, so they are reached last going backward.
  void add_gradients(double layers) {
    const double mlp = layers * (mlp_inputs_ + 1) * mlp_matrix_;
    const double experts = static_cast<double>(model_.experts) / static_cast<double>(model_.ep);
    const double shared = layers * (attention_.input_weights + attention_.output_weights) / tp_ + embedding_ +
                          mlp * static_cast<double>(model_.experts == 0 ? 1 : model_.shared_experts);
    add("grad_gather", 0, {}, {}, on(Activity::kDp, Pattern::kAllGather, shared * kValueBytes));
    add("grad_param_comm", 0, {}, {}, on(Activity::kDp, Pattern::kReduceScatter, shared * kGradientBytes));
    if (model_.experts == 0) return;
    add("moe_grad_norm1", 0, {}, {}, on(Activity::kDpEp, Pattern::kAllGather, experts * mlp * kValueBytes));
    add("moe_grad_norm2", 0, {}, {},
        on(Activity::kDpEp, Pattern::kReduceScatter, experts * mlp * kGradientBytes));
  }

  // A matrix split by columns gathers its input; one split by rows reduces its output.
  void add_column(std::string name, double weights, double copies = 1) {
    const double bytes = activations_ * copies;
    if (!model_.sequence_parallel)
      return add(std::move(name), weights, {}, on(Activity::kTp, Pattern::kAllReduce, bytes));
    add(std::move(name), weights * copies, on(Activity::kTp, Pattern::kAllGather, bytes),
        on(Activity::kTp, Pattern::kReduceScatter, bytes));
  }
  void add_row(std::string name, double weights, double copies = 1) {
    const double bytes = activations_ * copies;
    if (!model_.sequence_parallel)
      return add(std::move(name), weights, on(Activity::kTp, Pattern::kAllReduce, bytes), {});
    add(std::move(name), weights * copies, on(Activity::kTp, Pattern::kReduceScatter, bytes),
        on(Activity::kTp, Pattern::kAllGather, bytes));
  }

  void add_layer() {
    // Attention's two products cost as much as a matrix of the sequence by its width.
    add_column("attention_column",
               (attention_.input_weights + static_cast<double>(model_.sequence) * attention_.width) / tp_);
    add_row("attention_row", attention_.output_weights / tp_);
    if (model_.shared_experts > 0) {
      const double matrix = mlp_matrix_ * static_cast<double>(model_.shared_experts);
      add_column("shared_expert_column", mlp_inputs_ * matrix);
      add_row("shared_expert_row", matrix);
    }
    const double copies = model_.experts > 0 ? static_cast<double>(model_.topk) : 1;
    const Trace::Column routed = on(Activity::kEp, Pattern::kAllToAll, activations_ * copies / tp_);
    if (model_.experts > 0) add("moe_dispatch", 0, routed, routed);
    add_column("mlp_column", mlp_inputs_ * mlp_matrix_, copies);
    add_row("mlp_row", mlp_matrix_, copies);
    if (model_.experts > 0) add("moe_combine", 0, routed, routed);
  }

  const ModelShape& model_;
  std::int64_t dp_;
  double tp_;
  double hidden_;
  double tokens_;       // in a micro-batch
  double activations_;  // the bytes of a micro-batch between two layers
  double mlp_matrix_;   // this and the embedding are weights on one GPU
  double mlp_inputs_;
  double embedding_;
  ModelShape::Attention attention_;
  Trace trace_;
};

}  // namespace

Trace trace_for_model(const ModelShape& model) {
  check_fit(model);
  return TraceWriter(model).write();
}

}  // namespace cnuas::predict
