#include "predict/step/parameters.h"

#include <algorithm>
#include <numeric>

#include "base/spelling.h"
#include "predict/network/word_reader.h"
#include "predict/step/layouts.h"
#include "predict/step/models.h"

namespace cnuas::predict::step {
namespace {

constexpr std::int64_t kMaxLayers = 10'000;
constexpr std::int64_t kMaxWidth = 1 << 22;
constexpr std::int64_t kMaxHeads = 1 << 14;
constexpr std::int64_t kUsualHeadSize = 128;

class Values {
 public:
  void add(const std::vector<Setting>& settings) {
    for (const Setting& setting : settings) by_name_[setting.name] = setting;
  }

  const Setting* find(const std::string& name) const {
    const auto found = by_name_.find(name);
    return found == by_name_.end() ? nullptr : &found->second;
  }

  // Without a fallback, the value is required.
  std::int64_t count(const std::string& name, std::int64_t max, std::optional<std::int64_t> fallback = {},
                     std::int64_t min = 1) const {
    const Setting* setting = find(name);
    if (setting != nullptr) return whole_number(setting->value, *setting, min, max);
    if (fallback) return *fallback;
    throw InputError("--{} is missing; give it{}", name, name == "gpus" ? "" : ", or --model");
  }

  std::vector<std::int64_t> counts(const std::string& name, std::int64_t max) const {
    std::vector<std::int64_t> list;
    if (const Setting* setting = find(name)) {
      std::string words = setting->value;
      std::ranges::replace(words, ',', ' ');
      WordReader reader(words, setting->place, false);
      do list.push_back(whole_number(reader.word("a count"), *setting, 0, max));
      while (!reader.at_end());
    }
    return list;
  }

  template <typename Choice>
  std::optional<Choice> choice(const std::string& name, const std::vector<std::string_view>& words) const {
    const Setting* setting = find(name);
    if (setting == nullptr) return std::nullopt;
    const auto found = std::ranges::find(words, setting->value);
    if (found != words.end()) return static_cast<Choice>(found - words.begin());
    throw InputError("{}: {} is not known; {}", setting->place, quote_word(setting->value),
                     suggest_spelling(setting->value, words));
  }

  bool is_on(const std::string& name, bool usually) const {
    return choice<bool>(name, {"false", "true"}).value_or(usually);
  }

  void refuse_without(const std::string& needed, std::initializer_list<const char*> names) const {
    for (const char* name : names) {
      if (const Setting* stray = find(name); stray != nullptr && find(needed) == nullptr)
        throw InputError("{} needs --{}", stray->place, needed);
    }
  }

 private:
  static std::int64_t whole_number(std::string_view text, const Setting& setting, std::int64_t min,
                                   std::int64_t max) {
    const auto number = parse_whole_number(text);
    if (number && *number >= min && *number <= max) return *number;
    throw InputError("{}: must be a whole number from {} to {}, not {}", setting.place, min, max,
                     quote_word(text));
  }

  std::map<std::string, Setting> by_name_;
};

void read_attention(const Values& values, Transformer& model) {
  values.refuse_without("kv-rank", {"q-rank", "rotary-size"});
  if (values.find("heads") == nullptr && model.hidden % kUsualHeadSize != 0)
    throw InputError("--heads is needed, because --hidden ({}) is no multiple of {}", model.hidden,
                     kUsualHeadSize);
  model.heads = values.count("heads", kMaxHeads, model.hidden / kUsualHeadSize);
  if (values.find("head-size") == nullptr && model.hidden % model.heads != 0)
    throw InputError("--hidden ({}) must be a multiple of --heads ({}), unless --head-size is given",
                     model.hidden, model.heads);
  model.kv_heads = values.count("kv-heads", model.heads, model.heads);
  if (model.heads % model.kv_heads != 0)
    throw InputError("--heads ({}) must be a multiple of --kv-heads ({})", model.heads, model.kv_heads);
  model.head_size = values.count("head-size", kMaxWidth, model.hidden / model.heads);
  model.value_size = values.count("value-size", kMaxWidth, model.head_size);
  model.kv_rank = values.count("kv-rank", kMaxWidth, 0);
  if (model.kv_rank == 0) return;
  if (model.kv_heads != model.heads)
    throw InputError("latent attention (--kv-rank) has no --kv-heads; give one of them");
  model.q_rank = values.count("q-rank", kMaxWidth, 0, 0);
  model.rotary_size = values.count("rotary-size", kMaxWidth, 64, 0);
  model.head_size += model.rotary_size;
}

void read_experts(const Values& values, Transformer& model) {
  values.refuse_without("experts", {"topk", "shared-experts", "dense-layers", "expert-groups", "dispatch"});
  values.refuse_without("dense-layers", {"dense-ffn"});
  values.refuse_without("expert-groups", {"topk-groups"});
  model.experts = values.count("experts", kMaxExperts, 0);
  if (model.experts == 0) return;
  model.expert_groups = values.count("expert-groups", model.experts, 1);
  if (model.experts % model.expert_groups != 0)
    throw InputError("--experts ({}) must be a multiple of --expert-groups ({})", model.experts,
                     model.expert_groups);
  model.topk_groups = values.count("topk-groups", model.expert_groups, model.expert_groups);
  model.topk = values.count("topk", kMaxExperts, 2);
  if (const std::int64_t reach = model.experts / model.expert_groups * model.topk_groups; model.topk > reach)
    throw InputError("--topk ({}) cannot be above the {} experts that a token may choose from", model.topk,
                     reach);
  model.shared_experts = values.count("shared-experts", kMaxExperts, 0, 0);
  model.dense_layers = values.count("dense-layers", model.layers - 1, 0, 0);
  model.dense_ffn = values.count("dense-ffn", kMaxWidth, 4 * model.hidden);
}

Transformer read_model(const Values& values) {
  Transformer model{.layers = values.count("layers", kMaxLayers), .hidden = values.count("hidden", 1 << 20)};
  model.ffn = values.count("ffn", kMaxWidth, 4 * model.hidden);
  model.vocabulary = values.count("vocabulary", 1 << 24, 32'000);
  model.gated = values.is_on("gated", false);
  model.tied_embeddings = values.is_on("tied-embeddings", false);
  read_attention(values, model);
  read_experts(values, model);
  return model;
}

void read_stages(const Values& values, const Transformer& model, Layout& layout) {
  if (values.find("interleave") != nullptr) layout.interleave = values.count("interleave", kMaxLayers);
  layout.chunk_layers = values.counts("stage-layers", model.layers);
  if (layout.chunk_layers.empty()) return;
  const std::int64_t chunks = std::ssize(layout.chunk_layers);
  const std::int64_t interleave = layout.interleave.value_or(std::max<std::int64_t>(1, chunks / layout.pp));
  if (chunks != layout.pp * interleave)
    throw InputError("--stage-layers has {} counts; give one for each of the --pp x --interleave = {} chunks",
                     chunks, layout.pp * interleave);
  const auto sum = std::accumulate(layout.chunk_layers.begin(), layout.chunk_layers.end(), std::int64_t{0});
  if (sum != model.layers)
    throw InputError("--stage-layers adds up to {}, and the model has {} layers", sum, model.layers);
  layout.interleave = interleave;
}

void check_dp(const Values& values, const Layout& layout) {
  const std::int64_t dp = values.count("dp", kMaxGpus, 0);
  const std::int64_t gpus = dp * layout.tp * layout.cp * layout.pp;
  if (dp > 0 && gpus != layout.gpus)
    throw InputError(
        "{}: DP is derived, as --gpus / (--tp x --cp x --pp); leave it out, or for a DP of {} give --gpus {}",
        values.find("dp")->place, dp, gpus);
}

Layout read_layout(const Values& values, const Transformer& model) {
  Layout layout{.gpus = values.count("gpus", kMaxGpus),
                .tp = values.count("tp", kMaxGpus, 1),
                .cp = values.count("cp", kMaxGpus, 1),
                .pp = values.count("pp", kMaxStages, 1),
                .ep = values.count("ep", kMaxGpus, 1),
                .sequence = values.count("sequence", 1 << 24, 4096),
                .micro_batch = values.count("micro-batch", 1 << 16, 1),
                .global_batch = values.count("global-batch", 1 << 24, 0),
                .gpus_per_domain = values.count("gpus-per-domain", kMaxGpus, 0),
                .recompute = values.choice<Recompute>("recompute", kRecomputes),
                .precision = values.choice<Precision>("precision", kPrecisions).value_or(Precision::kBf16),
                .dispatch = values.choice<Dispatch>("dispatch", kDispatches).value_or(Dispatch::kAllToAll),
                .sequence_parallel = values.is_on("sequence-parallel", true),
                .tp_overlap = values.is_on("tp-overlap", true),
                .dp_overlap = values.is_on("dp-overlap", true),
                .fsdp = values.is_on("fsdp", false)};
  read_stages(values, model, layout);
  check_dp(values, layout);
  if (model.experts == 0 && layout.ep > 1) throw InputError("--ep needs --experts");
  if (model.experts > 0 && !layout.sequence_parallel && layout.tp > 1)
    throw InputError("a model with experts needs sequence parallelism when --tp is above 1");
  return layout;
}

}  // namespace

const std::vector<Parameter>& job_parameters() {
  using Kind = Parameter::Kind;
  static const std::vector<Parameter> kParameters = {
      {"model", "llama3-8b, llama3-70b, llama3-405b, deepseek-v3, or a Hugging Face config.json", "NAME"},
      {"layers", "Transformer layers"},
      {"hidden", "The hidden size"},
      {"ffn", "The inner size of the MLP, or of each expert (4 x hidden)"},
      {"gated", "The MLP has three matrices, as with SwiGLU", "", Kind::kSwitchUsuallyOff},
      {"vocabulary", "Tokens in the vocabulary (32000)"},
      {"tied-embeddings", "The head uses the embedding's weights", "", Kind::kSwitchUsuallyOff},
      {"heads", "Attention heads (hidden / 128)"},
      {"kv-heads", "Heads of keys and values, for grouped-query attention (heads)"},
      {"head-size", "Of a query or key (hidden / heads)"},
      {"value-size", "Of a value (the head size)"},
      {"kv-rank", "Latent attention: the size that keys and values are compressed to"},
      {"q-rank", "Latent attention: the size that queries are compressed to (none)"},
      {"rotary-size", "Latent attention: what rotary position adds to the head size (64)"},
      {"experts", "Experts in each layer (none: a dense model)"},
      {"topk", "Experts that each token goes to (2)"},
      {"shared-experts", "Experts that every token goes to (0)"},
      {"expert-groups", "Groups that the experts are in (1)"},
      {"topk-groups", "Groups that a token's experts may come from (all)"},
      {"dense-layers", "Layers at the start that have no experts (0)"},
      {"dense-ffn", "The inner size of their MLP (4 x hidden)"},
      {"gpus", "The world size"},
      {"tp", "The tensor-parallel size (1)"},
      {"cp", "The context-parallel size (1)"},
      {"pp", "Pipeline stages (1)"},
      {"ep", "The expert-parallel size (1)"},
      {"dp", "Only checked: the data-parallel size is derived, as gpus / (tp x cp x pp)"},
      {"gpus-per-domain", "GPUs to use in each NVLink domain (as many as keep TP, EP and CP groups whole)"},
      {"sequence", "Tokens in a sequence (4096, or the preset's)"},
      {"micro-batch", "Sequences in a micro-batch (1)"},
      {"global-batch",
       "Sequences in a step (for each replica, one micro-batch, or four for each stage of a pipeline)"},
      {"interleave", "Chunks of the model on each stage (the fastest above 1, unless the bubble is small)"},
      {"stage-layers", "The layers of each stage or chunk, as in 7,8,8,7 (as even as can be)", "LIST"},
      {"recompute", "none, selective or full (none if that fits, or else selective)", "NAME"},
      {"precision", "Of the layers' matrix products: bf16 (the default) or fp8", "NAME"},
      {"dispatch", "How tokens reach their experts: alltoall (the default) or deepep", "NAME"},
      {"fsdp", "Shard weights and gradients too, and not only the optimizer", "", Kind::kSwitchUsuallyOff},
      {"sequence-parallel", "All-reduce in place of all-gather and reduce-scatter", "",
       Kind::kSwitchUsuallyOn},
      {"tp-overlap", "Do not pipeline TP collectives with their matrix products", "", Kind::kSwitchUsuallyOn},
      {"dp-overlap", "Exchange weights and gradients only while nothing computes", "",
       Kind::kSwitchUsuallyOn},
      {"tflops", "One rate for all compute, in place of each kernel's; 0 leaves compute out", "X"},
  };
  return kParameters;
}

Job read_job(const std::vector<Setting>& settings, Notes& notes) {
  Values values;
  values.add(settings);
  ModelDescription description;
  if (const Setting* model = values.find("model")) description = describe_model(*model);
  values.add(description.settings);
  values.add(settings);
  notes.insert(notes.end(), description.notes.begin(), description.notes.end());

  Job job{.model = read_model(values)};
  job.layout = read_layout(values, job.model);
  if (description.window && job.layout.sequence > *description.window)
    throw InputError(
        "{0}: has a sliding window of {1} tokens, which is not modelled; give a --sequence up to {1}",
        values.find("model")->value, *description.window);
  if (const Setting* rate = values.find("tflops")) {
    job.flat_tflops = parse_number(rate->value).value_or(-1);
    if (*job.flat_tflops != 0 && (*job.flat_tflops < 1e-3 || *job.flat_tflops > 1e9))
      throw InputError("{}: must be 0 or a number from 0.001 to 1e9, not {}", rate->place,
                       quote_word(rate->value));
  }
  return job;
}

}  // namespace cnuas::predict::step
