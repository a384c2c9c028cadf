#include "predict/step/step.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "predict/step/pipeline.h"
#include "predict/step/placement.h"

namespace cnuas::predict::step {
namespace {

// Memory traffic of Megatron's distributed optimizer. Each gradient that a GPU holds is zeroed (4), checked
// (4) and scaled (8). For each that it owns come the norm (4), clipping (8), Adam (28) and the 16-bit copy
// (6).
constexpr double kTrafficPerHeldWeight = 16;
constexpr double kTrafficPerOwnedWeight = 46;
constexpr double kNotYet = -1;

// One replica's pipeline. Each stage has a stream that computes, and one for its data-parallel collectives.
class Timeline {
 public:
  Timeline(const Transformer& model, const Layout& layout, const Kernels& kernels, const BlockTimer& timer)
      : model_(model),
        layout_(layout),
        kernels_(kernels),
        timer_(timer),
        blocks_(blocks_of(model, layout)),
        pipeline_(model, layout),
        chunks_(pipeline_.chunks().size()),
        stages_(layout.pp),
        send_(timer.between_stages("PP", Pattern::kSendRecv, boundary_bytes(model, layout))) {
    price_blocks();
    for (std::size_t number = 0; number < chunks_.size(); ++number) {
      Chunk& chunk = chunks_[number];
      for (std::vector<double>& ends : chunk.ends) ends.assign(layout.micro_batches(), kNotYet);
      for (const BlockKind kind : pipeline_.chunks()[number]) {
        chunk.time.forward += prices_[kind].time.forward;
        chunk.time.backward += prices_[kind].time.backward;
        chunk.gather += prices_[kind].gather;
        chunk.scatter += prices_[kind].scatter;
      }
    }
  }

  StepPrediction play() {
    if (!layout_.fsdp) gather_weights();
    for (bool moved = true; moved;) {
      moved = false;
      for (std::int64_t stage = 0; stage < layout_.pp; ++stage) {
        while (run_next_pass(stage)) moved = true;
      }
    }
    return finish();
  }

 private:
  struct Price {
    BlockTime time;
    double gather = 0;   // of its weights
    double scatter = 0;  // of its gradients
  };
  struct Chunk : Price {
    std::array<std::vector<double>, 2> ends;  // backward and forward, by micro-batch
    double gather_begins = 0;
  };
  struct Stage {
    std::int64_t passes_done = 0;
    double now = 0;
    double exchanging_until = 0;
    Spent spent;
  };

  void price_blocks() {
    std::array<double, 2> weights_of_gpu{};
    std::array<bool, kBlockKinds> used{};
    for (const std::vector<BlockKind>& chunk : pipeline_.chunks()) {
      for (const BlockKind kind : chunk) {
        used[kind] = true;
        for (const bool of_experts : {false, true})
          weights_of_gpu[of_experts] += blocks_[kind].weights(of_experts) / static_cast<double>(layout_.pp);
      }
    }
    for (std::size_t kind = 0; kind < kBlockKinds; ++kind) {
      if (!used[kind]) continue;
      Price& price = prices_[kind];
      price.time = timer_.time_of(blocks_[kind]);
      for (const bool of_experts : {false, true}) {
        const double weights = blocks_[kind].weights(of_experts);
        price.gather +=
            timer_.exchange_weights(Pattern::kAllGather, weights, of_experts, weights_of_gpu[of_experts]);
        price.scatter +=
            timer_.exchange_weights(Pattern::kReduceScatter, weights, of_experts, weights_of_gpu[of_experts]);
      }
    }
  }

  // The distributed optimizer left each weight on one GPU. They are gathered in the order of their use.
  void gather_weights() {
    for (std::size_t number = 0; number < chunks_.size(); ++number) {
      Stage& stage = stages_[number % stages_.size()];
      chunks_[number].gather_begins = stage.exchanging_until;
      stage.exchanging_until += chunks_[number].gather;
    }
    if (layout_.dp_overlap) return;
    for (Stage& stage : stages_) wait_for_exchange(stage, stage.exchanging_until);
  }

  static void wait_for_exchange(Stage& stage, double until) {
    stage.spent.dp += std::max(0.0, until - stage.now);
    stage.now = std::max(stage.now, until);
  }

  // Gives when it will be over.
  double start_exchange(Stage& stage, double duration) const {
    stage.exchanging_until = std::max(stage.exchanging_until, stage.now) + duration;
    if (!layout_.dp_overlap) wait_for_exchange(stage, stage.exchanging_until);
    return stage.exchanging_until;
  }

  void compute(Stage& stage, Spent work) const {
    work.dp += kernels_.overlap_cost() * std::clamp(stage.exchanging_until - stage.now, 0.0, work.total());
    stage.spent += work;
    stage.now += work.total();
  }

  double input_arrives(const Pass& pass) const {
    const std::int64_t from = pass.chunk + (pass.forward ? -1 : 1);
    if (from < 0 || from == std::ssize(chunks_)) return 0;
    const double sent = chunks_[from].ends[pass.forward][pass.micro_batch];
    return sent == kNotYet ? kNotYet : sent + send_;
  }

  bool run_next_pass(std::int64_t number) {
    Stage& stage = stages_[number];
    if (stage.passes_done == pipeline_.passes_per_stage()) return false;
    const Pass pass = pipeline_.pass(number, stage.passes_done);
    const double arrival = input_arrives(pass);
    if (arrival == kNotYet) return false;
    stage.now = std::max(stage.now, arrival);

    Chunk& chunk = chunks_[pass.chunk];
    if (layout_.fsdp) {
      run_sharded(stage, pass);
    } else if (pass.forward && pass.micro_batch == 0) {
      run_first_forward(stage, pass);
    } else if (!pass.forward && pass.micro_batch == layout_.micro_batches() - 1 && layout_.dp_overlap) {
      run_last_backward(stage, pass);
    } else {
      compute(stage, pass.forward ? chunk.time.forward : chunk.time.backward);
    }
    chunk.ends[pass.forward][pass.micro_batch] = stage.now;
    // Plain 1F1B waits for every send. Interleaved, Megatron waits for a forward one, to free its
    // activations, and a backward one runs beside the next pass.
    const bool sends = pass.chunk != (pass.forward ? std::ssize(chunks_) - 1 : 0);
    if (sends) stage.now += send_ * (pass.forward || layout_.interleave == 1 ? 1 : kernels_.overlap_cost());
    ++stage.passes_done;
    return true;
  }

  // Megatron has buckets only in the model's first chunk. Every other chunk's weights travel as one.
  void run_first_forward(Stage& stage, const Pass& pass) const {
    const Chunk& chunk = chunks_[pass.chunk];
    double gathered = chunk.gather_begins;
    if (pass.chunk != 0) wait_for_exchange(stage, gathered + chunk.gather);
    for (const BlockKind kind : pipeline_.chunks()[pass.chunk]) {
      wait_for_exchange(stage, gathered += prices_[kind].gather);
      compute(stage, prices_[kind].time.forward);
    }
  }

  void run_last_backward(Stage& stage, const Pass& pass) const {
    const std::vector<BlockKind>& kinds = pipeline_.chunks()[pass.chunk];
    for (auto kind = kinds.rbegin(); kind != kinds.rend(); ++kind) {
      compute(stage, prices_[*kind].time.backward);
      if (pass.chunk == 0) start_exchange(stage, prices_[*kind].scatter);
    }
    if (pass.chunk != 0) start_exchange(stage, chunks_[pass.chunk].scatter);
  }

  // FSDP gathers a block's weights for each pass, one block ahead, and scatters its gradients after each.
  void run_sharded(Stage& stage, const Pass& pass) const {
    const std::vector<BlockKind>& kinds = pipeline_.chunks()[pass.chunk];
    const auto price_at = [&](std::size_t turn) -> const Price& {
      return prices_[kinds[pass.forward ? turn : kinds.size() - 1 - turn]];
    };
    double gathered = kinds.empty() ? 0 : start_exchange(stage, price_at(0).gather);
    for (std::size_t turn = 0; turn < kinds.size(); ++turn) {
      wait_for_exchange(stage, gathered);
      if (turn + 1 < kinds.size()) gathered = start_exchange(stage, price_at(turn + 1).gather);
      compute(stage, pass.forward ? price_at(turn).time.forward : price_at(turn).time.backward);
      if (!pass.forward) start_exchange(stage, price_at(turn).scatter);
    }
  }

  double optimizer_time(std::int64_t stage) const {
    double traffic = 0;
    for (std::int64_t chunk = stage; chunk < std::ssize(chunks_); chunk += layout_.pp) {
      for (const BlockKind kind : pipeline_.chunks()[chunk]) {
        const double owned = blocks_[kind].owned_weights(layout_);
        traffic += kTrafficPerHeldWeight * (layout_.fsdp ? owned : blocks_[kind].weights()) +
                   kTrafficPerOwnedWeight * owned;
      }
    }
    return kernels_.stream(traffic);
  }

  // Clipping needs the norm of all gradients, so no stage updates until every stage has its own.
  StepPrediction finish() {
    StepPrediction step{.layout = layout_, .memory = peak_memory(model_, layout_)};
    for (std::size_t number = 0; number < chunks_.size() && !layout_.dp_overlap && !layout_.fsdp; ++number)
      start_exchange(stages_[number % stages_.size()], chunks_[number].scatter);
    for (std::int64_t number = 0; number < layout_.pp; ++number) {
      Stage& stage = stages_[number];
      CNUAS_CHECK(stage.passes_done == pipeline_.passes_per_stage());
      wait_for_exchange(stage, stage.exchanging_until);
      step.time = std::max(step.time, stage.now);
      step.optimizer = std::max(step.optimizer, optimizer_time(number));
      if (stage.spent.compute >= step.spent.compute) step.spent = stage.spent;
    }
    if (model_.tied_embeddings)
      step.time += timer_.between_stages("tied embeddings", Pattern::kAllReduce,
                                         blocks_[kEmbedding].weights() * kGradientBytes);
    step.spent.pp += std::max(0.0, step.time - step.spent.total());
    step.time += step.optimizer;
    if (model_.experts > 0)
      step.expert_exchange = timer_.expert_exchange(blocks_[kExpertLayer].routed_tokens);
    return step;
  }

  const Transformer& model_;
  const Layout& layout_;
  const Kernels& kernels_;
  const BlockTimer& timer_;
  const Blocks blocks_;
  const Pipeline pipeline_;
  std::array<Price, kBlockKinds> prices_;
  std::vector<Chunk> chunks_;
  std::vector<Stage> stages_;
  double send_;  // between two stages
};

}  // namespace

StepPrediction predict_step(const Job& job, const Kernels& kernels, const Room& room,
                            const TransferTimer& time_transfer) {
  std::map<Transfer, double> transfers;
  const TransferTimer time_once = [&](const Transfer& transfer) {
    const auto known = transfers.find(transfer);
    return known != transfers.end() ? known->second : transfers[transfer] = time_transfer(transfer);
  };
  std::optional<StepPrediction> fastest;
  for (const Layout& layout : complete_layout(job.model, job.layout, room)) {
    const BlockTimer timer(job.model, layout, kernels, gpus_used_per_domain(layout, room.domain_gpus),
                           time_once);
    StepPrediction step = Timeline(job.model, layout, kernels, timer).play();
    if (!fastest || step.time < fastest->time) fastest = std::move(step);
  }
  if (fastest.value().time > kMaxDuration)
    throw InputError("the step would take longer than the limit of {}", format_time(kMaxDuration));
  fastest->transfers = std::move(transfers);
  return *fastest;
}

}  // namespace cnuas::predict::step
