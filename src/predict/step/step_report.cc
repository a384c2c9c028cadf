#include "predict/step/step_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text_table.h"
#include "predict/estimate/interval.h"
#include "predict/formats/escape.h"
#include "predict/step/pipeline.h"

namespace cnuas::predict::step {
namespace {

struct Figure {
  std::string_view name;
  int decimals;
  double (*of)(const StepRun&);
};

using Run = const StepRun&;
const std::vector<Figure> kFigures = {
    {"step_ns", 0, [](Run r) { return r.prediction.time; }},
    {"tflops_per_gpu", 2, [](Run r) { return r.flops_per_gpu(Masked::kCounted) / 1e12; }},
    {"mfu", 4, [](Run r) { return r.mfu(Masked::kCounted); }},
    {"unmasked_tflops_per_gpu", 2, [](Run r) { return r.flops_per_gpu(Masked::kLeftOut) / 1e12; }},
    {"unmasked_mfu", 4, [](Run r) { return r.mfu(Masked::kLeftOut); }},
    {"tokens_per_second", 1, [](Run r) { return r.tokens_per_second(); }},
    {"memory_bytes_per_gpu", 0, [](Run r) { return r.prediction.memory.total(); }},
    {"compute_ns", 0, [](Run r) { return r.prediction.spent.compute; }},
    {"exposed_tp_ns", 0, [](Run r) { return r.prediction.spent.tp; }},
    {"exposed_cp_ns", 0, [](Run r) { return r.prediction.spent.cp; }},
    {"exposed_ep_ns", 0, [](Run r) { return r.prediction.spent.ep; }},
    {"exposed_dp_ns", 0, [](Run r) { return r.prediction.spent.dp; }},
    {"exposed_pp_ns", 0, [](Run r) { return r.prediction.spent.pp; }},
    {"host_ns", 0, [](Run r) { return r.prediction.spent.host; }},
    {"stragglers_ns", 0, [](Run r) { return r.prediction.spent.stragglers; }},
    {"optimizer_ns", 0, [](Run r) { return r.prediction.optimizer; }},
    {"dispatch_ns", 0, [](Run r) { return r.prediction.expert_exchange.dispatch; }},
    {"combine_ns", 0, [](Run r) { return r.prediction.expert_exchange.combine; }},
    {"weight_bytes", 0, [](Run r) { return r.prediction.memory.weights; }},
    {"gradient_bytes", 0, [](Run r) { return r.prediction.memory.gradients; }},
    {"optimizer_bytes", 0, [](Run r) { return r.prediction.memory.optimizer; }},
    {"activation_bytes", 0, [](Run r) { return r.prediction.memory.activations; }},
    {"parameters", 0, [](Run r) { return parameters_of(r.job.model); }},
    {"dp", 0, [](Run r) { return static_cast<double>(r.prediction.layout.dp()); }},
    {"ranks_per_domain", 0,
     [](Run r) { return static_cast<double>(std::min(r.site.ranks, r.site.ranks_per_domain)); }},
    {"sequences", 0, [](Run r) { return static_cast<double>(r.prediction.layout.sequences()); }},
    {"micro_batches", 0, [](Run r) { return static_cast<double>(r.prediction.layout.micro_batches()); }},
    {"chunks_per_stage", 0,
     [](Run r) { return static_cast<double>(r.prediction.layout.interleave.value()); }},
};

std::string_view recomputation(const StepRun& run) {
  return kRecomputes[static_cast<std::size_t>(run.prediction.layout.recompute.value())];
}

std::vector<std::int64_t> layers_by_stage(const StepRun& run) {
  const Layout& layout = run.prediction.layout;
  std::vector<std::int64_t> layers(layout.pp);
  const std::vector<std::int64_t> chunks = layers_by_chunk(run.job.model, layout);
  for (std::size_t chunk = 0; chunk < chunks.size(); ++chunk) layers[chunk % layers.size()] += chunks[chunk];
  return layers;
}

std::string time_text(double time) { return format_time(std::llround(time)); }
std::string bytes_text(double bytes) { return format_bytes(std::llround(bytes)); }

std::string rate_text(const StepRun& run, Masked masked) {
  return fmt::format("{:.1f} TFLOP/s a GPU, MFU {:.1f}%", run.flops_per_gpu(masked) / 1e12,
                     100 * run.mfu(masked));
}

std::string placement_text(const Site& site) {
  const std::int64_t used = std::min(site.ranks, site.ranks_per_domain);
  const std::int64_t domains = (site.ranks + used - 1) / used;
  return fmt::format("{} of the {} GPUs in {}", used, site.domain_gpus(),
                     domains == 1 ? "one NVLink domain" : fmt::format("each of {} NVLink domains", domains));
}

std::string step_text(const StepRun& run) {
  const Nanos time = std::llround(run.prediction.time);
  return format_time(time) + (run.estimate ? ", an estimate: " + describe(*run.estimate, time) : "");
}

std::string headline(const StepRun& run) {
  const Layout& layout = run.prediction.layout;
  const Memory& memory = run.prediction.memory;
  const std::vector<std::int64_t> layers = layers_by_stage(run);
  const auto [fewest, most] = std::ranges::minmax(layers);
  return format_table(
      {{"Step", step_text(run)},
       {"Throughput",
        fmt::format("{}, {:.0f} tokens a second", rate_text(run, Masked::kCounted), run.tokens_per_second())},
       {"Unmasked", rate_text(run, Masked::kLeftOut) + ", without the half of attention that kernels skip"},
       {"Memory a GPU",
        fmt::format("{} of {}: weights {}, gradients {}, optimizer {}, activations {}",
                    bytes_text(memory.total()), format_bytes(run.site.system.gpu.memory_bytes),
                    bytes_text(memory.weights), bytes_text(memory.gradients), bytes_text(memory.optimizer),
                    bytes_text(memory.activations))},
       {"Model",
        fmt::format("{:.4g} billion parameters, {}, recompute {}", parameters_of(run.job.model) / 1e9,
                    kPrecisions[static_cast<std::size_t>(layout.precision)], recomputation(run))},
       {"Layout", fmt::format("{} x {}: TP {}, CP {}, DP {}, PP {}, EP {}", layout.gpus,
                              printable(run.site.system.gpu.name), layout.tp, layout.cp, layout.dp(),
                              layout.pp, layout.ep)},
       {"Placement", placement_text(run.site)},
       {"Pipeline",
        fmt::format("micro-batches {}, interleave {}, layers a stage {}{}", layout.micro_batches(),
                    layout.interleave.value(), fewest, fewest == most ? "" : fmt::format(" to {}", most))}});
}

}  // namespace

std::vector<std::string> step_figure_names() {
  std::vector<std::string> names;
  names.reserve(kFigures.size());
  for (const Figure& figure : kFigures) names.emplace_back(figure.name);
  return names;
}

std::vector<std::string> step_figures(const StepRun& run) {
  std::vector<std::string> values;
  values.reserve(kFigures.size());
  for (const Figure& figure : kFigures)
    values.push_back(fmt::format("{:.{}f}", figure.of(run), figure.decimals));
  return values;
}

std::string step_json(const StepRun& run) {
  std::string text = "{\n";
  if (run.estimate)
    text += fmt::format("  {},\n", estimate_json(*run.estimate, std::llround(run.prediction.time)));
  const std::vector<std::string> values = step_figures(run);
  for (std::size_t index = 0; index < values.size(); ++index)
    text += fmt::format("  \"{}\": {},\n", kFigures[index].name, values[index]);
  std::vector<std::string> collectives;
  for (const auto& [transfer, time] : run.prediction.transfers) {
    collectives.push_back(fmt::format(R"(
    {{"purpose": "{}", "operation": "{}", "ranks": {}, "stride": {}, "bytes": {}, "time_ns": {:.0f}}})",
                                      transfer.purpose, name_of(transfer.pattern), transfer.members,
                                      transfer.stride, transfer.bytes, time));
  }
  return text +
         fmt::format(
             "  \"recomputation\": \"{}\",\n  \"stage_layers\": [{}],\n  \"collectives\": [{}\n  ]\n}}\n",
             recomputation(run), fmt::join(layers_by_stage(run), ", "), fmt::join(collectives, ","));
}

std::string step_summary(const StepRun& run) {
  const StepPrediction& step = run.prediction;
  std::vector<TableRow> parts{{"The busiest stage", "Time", "Share"}};
  for (const auto& [name, time] : {std::pair{"compute", step.spent.compute},
                                   {"exposed TP", step.spent.tp},
                                   {"exposed CP", step.spent.cp},
                                   {"exposed EP", step.spent.ep},
                                   {"exposed DP", step.spent.dp},
                                   {"pipeline", step.spent.pp},
                                   {"waiting for the host", step.spent.host},
                                   {"waiting for stragglers", step.spent.stragglers},
                                   {"optimizer", step.optimizer}}) {
    if (time >= 1) parts.push_back({name, time_text(time), fmt::format("{:.1f}%", 100 * time / step.time)});
  }
  std::vector<TableRow> collectives{{"Collective", "Ranks", "Size", "Time"}};
  for (const auto& [transfer, time] : step.transfers) {
    collectives.push_back({fmt::format("{} {}", transfer.purpose, name_of(transfer.pattern)),
                           std::to_string(transfer.members), format_bytes(transfer.bytes), time_text(time)});
  }
  return headline(run) + "\n" + format_table(parts) +
         (step.transfers.empty() ? "" : "\n" + format_table(collectives));
}

}  // namespace cnuas::predict::step
