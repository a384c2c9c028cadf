// The order in which a rank goes through a trace's records.
#include "predict/training/lowering.h"

#include <algorithm>

#include "base/error.h"
#include "base/spelling.h"
#include "predict/training/pass_order.h"

namespace cnuas::predict {
namespace {

constexpr std::uint32_t kDataQueue = 0;
constexpr Nanos kTick = 1;
constexpr std::size_t kMaxSteps = 20'000'000;

// A pipelined trace is a prologue, one block of records for each micro-batch, and a tail.
struct Blocks {
  std::size_t prologue = 0;
  std::size_t length = 0;
  std::size_t count = 1;

  std::size_t start(std::size_t block) const { return prologue + block * length; }
};

bool is_prologue(const Trace::Record& record) {
  constexpr std::array<std::string_view, 8> kNames = {"grad_norm",   "moe_grad_norm1",  "moe_grad_norm2",
                                                      "grad_gather", "grad_param_comm", "grad_param_compute",
                                                      "layernorm",   "embedding_grads"};
  return std::find(kNames.begin(), kNames.end(), record.name) != kNames.end();
}

bool is_tail(const Trace::Record& record) {
  const std::string_view stem =
      std::string_view(record.name).substr(0, record.name.find_last_not_of("0123456789") + 1);
  return stem == "cross_entropy" || stem == "optimizer";
}

Blocks find_blocks(const Trace& trace, Fidelity fidelity) {
  const auto& records = trace.records;
  const auto first = std::find_if_not(records.begin(), records.end(), is_prologue);
  const auto end = std::find_if_not(records.rbegin(), std::make_reverse_iterator(first), is_tail).base();
  const auto between = static_cast<std::size_t>(end - first);
  if (trace.ga == 0 || between == 0 || between % trace.ga != 0) {
    throw InputError(
        "{}:1: a pipeline needs ga = {} equal blocks between the gradient records and the loss and "
        "optimizer records, but {} records are there; correct ga",
        trace.file, trace.ga, between);
  }
  const Blocks blocks{static_cast<std::size_t>(first - records.begin()), between / trace.ga, trace.ga};
  if (fidelity == Fidelity::kNccl) return blocks;
  for (std::size_t index = blocks.start(1); index < blocks.start(blocks.count); ++index) {
    const Trace::Record& earlier = records[index - blocks.length];
    if (records[index].name != earlier.name || records[index].columns != earlier.columns) {
      throw InputError(
          "{}: record {} differs from line {}, its place in the micro-batch before; a pipeline needs "
          "ga = {} identical blocks",
          trace.place_of(records[index]), quote_word(records[index].name), earlier.line, trace.ga);
    }
  }
  return blocks;
}

Parallelism parallelism_of(const Trace& trace, const Topology& topology, Fidelity fidelity) {
  const Parallelism parallelism{topology.gpus, trace.tp, trace.ep,
                                fidelity == Fidelity::kSimai ? 1 : trace.pp};
  if (parallelism.gpus % (std::uint64_t{parallelism.tp} * parallelism.ep * parallelism.stages) != 0) {
    const bool made_for_another = trace.all_gpus != 0 && trace.all_gpus != topology.gpus;
    throw InputError("{}:1: TP {} x EP {}{} does not divide the topology's {} GPUs; {}", trace.file, trace.tp,
                     trace.ep, parallelism.stages > 1 ? fmt::format(" x PP {}", trace.pp) : "", topology.gpus,
                     made_for_another
                         ? fmt::format("the trace is for {}, and 'cnuas sim topology -g N' writes a topology",
                                       trace.all_gpus)
                         : "correct the header, or use a topology whose GPU count they divide");
  }
  if (parallelism.stages > 1 && trace.pp_bytes == 0)
    throw InputError("{}:1: pp is {}, but pp_comm is 0 or missing; give the bytes of a pipeline transfer",
                     trace.file, trace.pp);
  if (parallelism.stages * trace.records.size() * 10 > kMaxSteps)
    throw InputError("{}:1: pp times the record count is past the limit of {}", trace.file, kMaxSteps / 10);
  return parallelism;
}

// Writes one stage's program, in the order of SimAI's loop.
class StageWriter {
 public:
  StageWriter(const Trace& trace, const OperationsByRecord& operations)
      : trace_(trace), operations_(operations) {}

  void forward(std::size_t first, std::size_t end) {
    for (std::size_t record = first; record < end; ++record) column(record, kForward);
  }
  void backward(std::size_t first, std::size_t end) {
    for (std::size_t record = end; record-- > first;) {
      column(record, kInputGradient);
      column(record, kWeightGradient);
    }
  }
  void transfer(std::uint32_t operation) { then({.activity = Activity::kPp, .operation = operation}); }
  void send_in_background(std::uint32_t operation) {
    program_.add({.activity = Activity::kPp, .in_background = true, .operation = operation}, last_);
  }
  Program take() { return std::move(program_); }

 private:
  void then(Step step) { last_ = program_.add(std::move(step), last_); }

  void column(std::size_t index, Phase phase) {
    const Trace::Record& record = trace_.records[index];
    const auto label = static_cast<std::uint32_t>(index);
    then({.activity = Activity::kCompute,
          .phase = phase,
          .label = label,
          .duration = record.columns[phase].compute});
    if (const std::uint32_t operation = operations_[index][phase]; operation != Step::kNone) {
      const bool background = phase == kWeightGradient;
      Step collective{record.columns[phase].group, phase, background, Step::kNone, label};
      Step processing = collective;
      collective.operation = operation;
      if (background) collective.stream = kDataQueue;
      processing.duration = record.process_time;
      const std::uint32_t done = program_.add(processing, program_.add(collective, last_));
      if (!background) last_ = done;
    }
    then({.duration = kTick});
  }

  const Trace& trace_;
  const OperationsByRecord& operations_;
  Program program_;
  std::uint32_t last_ = Step::kNone;
};

// The send-receive operations between neighbouring chunks of the model, by boundary, direction and
// micro-batch.
class Transfers {
 public:
  Transfers(const Trace& trace, const Parallelism& parallelism, const Blocks& blocks, std::uint32_t chunks,
            Plan& plan)
      : first_(plan.operations.size()), blocks_(blocks.count) {
    for (std::uint32_t boundary = 0; boundary + 1 < chunks; ++boundary) {
      const std::uint32_t before = boundary % parallelism.stages;
      const std::uint32_t after = (boundary + 1) % parallelism.stages;
      for (const auto& [from, to] : {std::pair{before, after}, std::pair{after, before}}) {
        for (std::size_t block = 0; block < blocks.count; ++block) {
          plan.operations.push_back(
              {.name = fmt::format("micro-batch {} from stage {} to {}", block, from, to),
               .place = trace.place_of(trace.records[blocks.start(block)]),
               .pattern = Pattern::kSendRecv,
               .grouping = static_cast<std::uint32_t>(plan.groupings.size()),
               .bytes = trace.pp_bytes});
        }
        plan.groupings.push_back(pair_stages(parallelism, from, to));
      }
    }
  }

  std::uint32_t at(std::uint32_t boundary, bool backward, std::size_t block) const {
    return static_cast<std::uint32_t>(first_ + (2 * boundary + (backward ? 1 : 0)) * blocks_ + block);
  }

 private:
  std::size_t first_;
  std::size_t blocks_;
};

Program write_stage(StageWriter writer, std::uint32_t stage, std::uint32_t stages, const Blocks& blocks,
                    std::size_t records, const Transfers& transfers, PipelineSchedule schedule) {
  const auto forward = [&](std::size_t block) {
    if (stage > 0) writer.transfer(transfers.at(stage - 1, false, block));
    writer.forward(blocks.start(block), blocks.start(block + 1));
    if (stage + 1 < stages) writer.transfer(transfers.at(stage, false, block));
    if (block + 1 < blocks.count) return;
    writer.forward(blocks.start(blocks.count), records);
    writer.backward(blocks.start(blocks.count), records);
  };
  const auto backward = [&](std::size_t block) {
    if (stage + 1 < stages) writer.transfer(transfers.at(stage, true, block));
    writer.backward(blocks.start(block), blocks.start(block + 1));
    if (stage > 0) writer.transfer(transfers.at(stage - 1, true, block));
  };

  writer.forward(0, blocks.prologue);
  // 1F1B runs only as many forward passes ahead as there are stages from here on; GPipe runs them all.
  const bool gpipe = schedule == PipelineSchedule::kGpipe;
  const std::size_t ahead = gpipe ? blocks.count : stages - stage;
  for (std::size_t forwards = 0, backwards = 0; backwards < blocks.count; ++backwards) {
    while (forwards < std::min(blocks.count, backwards + ahead)) forward(forwards++);
    backward(gpipe ? blocks.count - 1 - backwards : backwards);
  }
  writer.backward(0, blocks.prologue);
  return writer.take();
}

// A block is cut into equal chunks, but for its first and last record, which are the embedding and the head.
Program write_interleaved_stage(StageWriter writer, std::uint32_t stage, std::uint32_t stages,
                                const Blocks& blocks, const Trace& trace, const Transfers& transfers) {
  const PassOrder order(stages, trace.interleave, static_cast<std::int64_t>(blocks.count));
  const std::uint32_t last_chunk = stages * trace.interleave - 1;
  const auto cut = [&](std::size_t block, std::size_t turn) {
    if (turn == trace.interleave) return blocks.start(block + 1);
    return blocks.start(block) + (turn == 0 ? 0 : 1 + turn * (blocks.length - 2) / trace.interleave);
  };
  writer.forward(0, blocks.prologue);
  for (std::int64_t index = 0; index < order.passes_per_stage(); ++index) {
    const Pass pass = order.pass(stage, index);
    const auto chunk = static_cast<std::uint32_t>(pass.chunk);
    const auto block = static_cast<std::size_t>(pass.micro_batch);
    const std::size_t first = cut(block, chunk / stages);
    const std::size_t end = cut(block, chunk / stages + 1);
    if (pass.forward) {
      if (chunk > 0) writer.transfer(transfers.at(chunk - 1, false, block));
      writer.forward(first, end);
      if (chunk < last_chunk) writer.send_in_background(transfers.at(chunk, false, block));
      if (end != blocks.start(blocks.count)) continue;
      writer.forward(end, trace.records.size());
      writer.backward(end, trace.records.size());
    } else {
      if (chunk < last_chunk) writer.transfer(transfers.at(chunk, true, block));
      writer.backward(first, end);
      if (chunk > 0) writer.send_in_background(transfers.at(chunk - 1, true, block));
    }
  }
  writer.backward(0, blocks.prologue);
  return writer.take();
}

// Only the fidelity nccl interleaves, and only under 1F1B.
bool is_interleaved(const Trace& trace, const Blocks& blocks, const LoweringOptions& options) {
  if (trace.interleave == 1 || options.fidelity != Fidelity::kNccl ||
      options.schedule == PipelineSchedule::kGpipe)
    return false;
  if (trace.pp == 1 || blocks.count < trace.pp || blocks.length < std::size_t{trace.interleave} + 2)
    throw InputError(
        "{}:1: interleave needs pp above 1, ga of at least pp, and a record for each chunk besides a "
        "micro-batch's first and last; remove it",
        trace.file);
  return true;
}

}  // namespace

Plan lower_trace(const Trace& trace, const Topology& topology, const Transport& transport,
                 const LoweringOptions& options, LoweringCounts& counts, Notes& notes) {
  const Parallelism parallelism = parallelism_of(trace, topology, options.fidelity);
  const bool pipelined = parallelism.stages > 1 || options.schedule != PipelineSchedule::kGpipe;
  const Blocks blocks =
      pipelined ? find_blocks(trace, options.fidelity) : Blocks{.length = trace.records.size()};

  if (trace.pp != parallelism.stages) {
    notes.push_back(fmt::format(
        "{}:1: pp is {}, but SimAI runs no pipeline: there are no stages or transfers, and data parallelism "
        "takes their ranks; the default fidelity runs them",
        trace.file, trace.pp));
  }

  Plan plan{.newest_first = options.newest_first};
  for (const Trace::Record& record : trace.records) plan.labels.push_back(record.name);
  const OperationsByRecord operations =
      add_collectives(trace, topology, transport, parallelism, options, plan, counts, notes);
  const bool interleaved = is_interleaved(trace, blocks, options);
  const Transfers transfers(trace, parallelism, blocks,
                            parallelism.stages * (interleaved ? trace.interleave : 1), plan);
  for (std::uint32_t stage = 0; stage < parallelism.stages; ++stage) {
    const StageWriter writer(trace, operations);
    plan.programs.push_back(
        interleaved ? write_interleaved_stage(writer, stage, parallelism.stages, blocks, trace, transfers)
                    : write_stage(writer, stage, parallelism.stages, blocks, trace.records.size(), transfers,
                                  options.schedule));
    plan.program_of_rank.insert(plan.program_of_rank.end(), parallelism.ranks_per_stage(), stage);
  }
  return plan;
}

}  // namespace cnuas::predict
