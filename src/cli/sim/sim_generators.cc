#include <algorithm>

#include "base/output_file.h"
#include "base/spelling.h"
#include "cli/kit/quantity_option.h"
#include "cli/sim/sim_request.h"
#include "predict/network/fabric_design.h"
#include "predict/step/parameters.h"
#include "predict/step/step_run.h"
#include "predict/step/trace_shape.h"

namespace cnuas::cli {
namespace {

using namespace predict;
using Kind = Option::Kind;

void write_output(const Arguments& arguments, std::string_view text) {
  if (const auto path = arguments.text("--output")) return write_file(*path, text);
  fmt::print("{}", text);
}

int write_topology(const Arguments& arguments) {
  const std::vector<std::string_view> families = {"Spectrum-X", "AlibabaHPN", "DCN+"};
  const std::string name = arguments.text("--family").value_or("Spectrum-X");
  const auto family = std::find(families.begin(), families.end(), name);
  if (family == families.end())
    throw InputError("--family: {} is not known; {}", quote_word(name), suggest_spelling(name, families));

  FabricDesign design = FabricDesign::defaults(static_cast<FabricDesign::Family>(family - families.begin()),
                                               arguments.has("--dual-tor"));
  design.dual_plane = arguments.has("--dual-plane");
  design.gpu_type = arguments.text("--gpu-type").value_or(design.gpu_type);
  design.gpus = static_cast<std::uint32_t>(arguments.integer("--gpus", 1, kMaxGpus).value_or(design.gpus));
  for (const auto& [option, count] : {std::pair{"--gpus-per-server", &design.gpus_per_server},
                                      {"--nics-per-asw", &design.nics_per_asw},
                                      {"--psws", &design.psws}})
    *count = static_cast<std::uint32_t>(arguments.integer(option, 1, kMaxPortsPerSwitch).value_or(*count));
  for (const auto& [option, rate] : {std::pair{"--nic-rate", &design.nic_rate},
                                     {"--uplink-rate", &design.uplink_rate},
                                     {"--nvlink-rate", &design.nvlink_rate}})
    *rate = quantity_of<BitRate>(arguments, option, {kMinRate, kMaxRate}).value_or(*rate);
  for (const auto& [option, delay] :
       {std::pair{"--link-delay", &design.link_delay}, {"--nvlink-delay", &design.nvlink_delay}})
    *delay = quantity_of<Duration>(arguments, option, {1ns, kMaxLinkDelay}).value_or(*delay);
  write_output(arguments, render_topology(build_topology(design, "sim topology")));
  return 0;
}

struct Size {
  std::string option;
  std::string help;
  std::int64_t ModelShape::*field;
  std::int64_t max;
  std::optional<std::int64_t> fallback;  // without one, the option or --model is required
};

const std::vector<Size> kSizes = {
    {"--layers", "Transformer layers", &ModelShape::layers, 10'000, {}},
    {"--hidden", "The hidden size", &ModelShape::hidden, 1 << 20, {}},
    {"--ffn", "The inner size of the MLP, or of each expert (4 x hidden)", &ModelShape::ffn, 1 << 22, 0},
    {"--sequence", "Tokens in a sequence (4096)", &ModelShape::sequence, 1 << 24, 4096},
    {"--vocabulary", "Tokens in the vocabulary (32000)", &ModelShape::vocabulary, 1 << 24, 32'000},
    {"--experts", "Experts in each layer (none: a dense model)", &ModelShape::experts, kMaxExperts, 0},
    {"--topk", "Experts that each token goes to (2)", &ModelShape::topk, kMaxExperts, 2},
    {"--gpus", "The world size", &ModelShape::gpus, kMaxGpus, {}},
    {"--tp", "The tensor-parallel size (1)", &ModelShape::tp, kMaxGpus, 1},
    {"--pp", "Pipeline stages (1)", &ModelShape::pp, kMaxGpus, 1},
    {"--interleave", "Chunks on each stage (the most that leave each 10 ms of compute)",
     &ModelShape::interleave, 10'000, 0},
    {"--ep", "The expert-parallel size (1)", &ModelShape::ep, kMaxGpus, 1},
    {"--micro-batch", "Sequences in a micro-batch (1)", &ModelShape::micro_batch, 1 << 16, 1},
    {"--global-batch", "Sequences in an iteration (one micro-batch for each replica)",
     &ModelShape::global_batch, 1 << 24, 0},
};

ModelShape shape_from_options(const Arguments& arguments) {
  ModelShape model{.gated = arguments.has("--gated"),
                   .sequence_parallel = !arguments.has("--no-sequence-parallel")};
  for (const Size& size : kSizes) {
    if (!size.fallback && !arguments.has(size.option))
      throw InputError("{} is required, or else --model", size.option);
    model.*size.field = arguments.integer(size.option, 1, size.max).value_or(size.fallback.value_or(0));
  }
  if (arguments.has("--topk") && model.experts == 0) throw InputError("--topk needs --experts");
  if (model.ffn == 0) model.ffn = 4 * model.hidden;
  return model;
}

// The other options change what the model gives, as they do for a step.
ModelShape shape_from_model(const Arguments& arguments, Notes& notes) {
  std::vector<Setting> settings{{"model", arguments.text("--model").value(), "--model"}};
  if (const auto output = arguments.text("--output"))
    refuse_overwriting(predict::step::input_files(settings), {{"--output", *output}});
  for (const Size& size : kSizes) {
    if (const auto value = arguments.text(size.option))
      settings.push_back({size.option.substr(2), *value, size.option});
  }
  if (arguments.has("--gated")) settings.push_back({"gated", "true", "--gated"});
  if (arguments.has("--no-sequence-parallel"))
    settings.push_back({"sequence-parallel", "false", "--no-sequence-parallel"});
  return predict::step::trace_shape(predict::step::read_job(settings, notes), notes);
}

int write_trace(const Arguments& arguments) {
  Notes notes;
  ModelShape model =
      arguments.has("--model") ? shape_from_model(arguments, notes) : shape_from_options(arguments);
  model.tflops = arguments.number("--tflops", 0, 1e9).value_or(400);
  const Trace trace = trace_for_model(model);
  if (model.pp > 1 && model.global_batch == 0)
    notes.emplace_back(
        "without --global-batch a replica has one micro-batch, so only one stage works at a time");
  print_notes(notes);
  write_output(arguments, render_trace(trace));
  return 0;
}

const Option kOutput{"-o,--output", "The file to write; the default is standard output", Kind::kValue, false,
                     "FILE"};

}  // namespace

Command sim_topology_command() {
  return {"sim topology",
          "Write a SimAI topology file; the defaults are those of SimAI's generator",
          {{"--family", "Spectrum-X (the default), AlibabaHPN or DCN+", Kind::kValue, false, "NAME"},
           {"-g,--gpus", "GPUs in all", Kind::kValue, false, "N"},
           {"--gpus-per-server", "GPUs on each NVSwitch (8)", Kind::kValue, false, "N"},
           {"--gpu-type", "H100 (the default) and H800 allow NVLS", Kind::kValue, false, "NAME"},
           {"--nics-per-asw", "NICs on each leaf switch", Kind::kValue, false, "N"},
           {"--psws", "Spine switches", Kind::kValue, false, "N"},
           {"--dual-tor", "Link each GPU to two leaves, as AlibabaHPN always does", Kind::kFlag},
           {"--dual-plane", "Give each set of leaves half of the spines", Kind::kFlag},
           {"--nic-rate", "From a GPU to its leaf (400Gbps; 200Gbps with two leaves)", Kind::kValue, false,
            "RATE"},
           {"--uplink-rate", "From a leaf to a spine (400Gbps)", Kind::kValue, false, "RATE"},
           {"--nvlink-rate", "From a GPU to its NVSwitch (2880Gbps)", Kind::kValue, false, "RATE"},
           {"--link-delay", "Of the fabric's links (500ns)", Kind::kValue, false, "TIME"},
           {"--nvlink-delay", "Of NVLink (25ns)", Kind::kValue, false, "TIME"},
           kOutput},
          write_topology};
}

Command sim_trace_command() {
  Command command{"sim trace",
                  "Write an AICB trace for a dense or MoE transformer",
                  {{"--model", "A preset or a config.json, as for sim step; other options change it",
                    Kind::kValue, false, "NAME"}},
                  write_trace};
  for (const Size& size : kSizes)
    command.options.push_back({size.option, size.help, Kind::kValue, size.option == "--gpus", "N"});
  command.options.insert(
      command.options.end(),
      {{"--gated", "The MLP has three matrices, as with SwiGLU", Kind::kFlag},
       {"--no-sequence-parallel", "All-reduce in place of all-gather and reduce-scatter", Kind::kFlag},
       {"--tflops", "What a GPU sustains (400); 0 leaves compute out", Kind::kValue, false, "X"},
       kOutput});
  return command;
}

}  // namespace cnuas::cli
