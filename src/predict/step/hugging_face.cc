// The config.json of a model in Hugging Face's transformers.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/spelling.h"
#include "predict/formats/escape.h"
#include "predict/step/models.h"

namespace cnuas::predict::step {
namespace {

using Json = nlohmann::json;

constexpr int kMaxDepth = 32;

// What the file leaves to the code of its model_type.
struct Family {
  std::string_view type;
  bool gated;
  bool tied;
};

constexpr auto kFamilies = std::to_array<Family>({
    {"llama", true, false},      {"mistral", true, false},     {"mixtral", true, false},
    {"qwen2", true, false},      {"qwen2_moe", true, false},   {"qwen3", true, false},
    {"qwen3_moe", true, false},  {"deepseek_v2", true, false}, {"deepseek_v3", true, false},
    {"kimi_k2", true, false},    {"glm4_moe", true, false},    {"gemma", true, true},
    {"gemma2", true, true},      {"phi3", true, false},        {"olmo", true, false},
    {"olmo2", true, false},      {"olmoe", true, false},       {"granite", true, false},
    {"gpt2", false, true},       {"gpt_neox", false, false},   {"gptj", false, false},
    {"opt", false, true},        {"bloom", false, true},       {"phi", false, false},
    {"starcoder2", false, true}, {"nemotron", false, false},
});

class ConfigReader {
 public:
  ConfigReader(std::string_view text, const std::string& file) : file_(file) {
    try {
      config_ = Json::parse(text, [&](int depth, Json::parse_event_t, const Json&) {
        if (depth > kMaxDepth) throw InputError("{}: is nested past the limit of {} levels", file, kMaxDepth);
        return true;
      });
    } catch (const Json::exception& error) {
      const std::string_view words = error.what();
      throw InputError("{}: is not JSON: {}", file, printable(words.substr(words.find("] ") + 2, 200)));
    }
    if (!config_.is_object())
      throw InputError("{}: must be one JSON object, as a model's config.json is", file);
  }

  ModelDescription read() {
    const Family& family = read_family();
    require("layers", {"num_hidden_layers", "n_layer"});
    require("hidden", {"hidden_size", "n_embd", "n_embed"});
    require("heads", {"num_attention_heads", "n_head"});
    require("vocabulary", {"vocab_size"});
    set("gated", family.gated ? "true" : "false", "model_type");
    const Json* tied = find("tie_word_embeddings");
    set("tied-embeddings",
        tied != nullptr ? tied->dump()
        : family.tied   ? "true"
                        : "false",
        "tie_word_embeddings");
    read_attention();
    if (copy("experts", {"n_routed_experts", "num_local_experts", "num_experts"})) {
      read_experts();
    } else if (family.gated) {
      require("ffn", {"intermediate_size"});
    } else {
      copy("ffn", {"intermediate_size", "n_inner", "ffn_dim"});
    }
    if (count("num_nextn_predict_layers") > 0)
      model_.notes.push_back(file_ + ": num_nextn_predict_layers is left out; the step predicts one token");
    return std::move(model_);
  }

 private:
  // A null is how these files say that a value is the usual one.
  const Json* find(std::string_view key) const {
    const auto found = config_.find(key);
    return found == config_.end() || found->is_null() ? nullptr : &*found;
  }

  std::int64_t count(std::string_view key, std::int64_t fallback = 0) const {
    const Json* value = find(key);
    const auto number = value == nullptr ? fallback : parse_whole_number(value->dump());
    if (!number || *number < 0) throw InputError("{}: {}: must be a whole number", file_, key);
    return *number;
  }

  void set(std::string name, std::string value, std::string_view key) {
    model_.settings.push_back({std::move(name), std::move(value), fmt::format("{}: {}", file_, key)});
  }

  // From the first of the keys that the file has.
  bool copy(const std::string& name, std::initializer_list<std::string_view> keys) {
    const auto* key = std::ranges::find_if(keys, [&](std::string_view one) { return count(one) > 0; });
    if (key != keys.end()) set(name, std::to_string(count(*key)), *key);
    return key != keys.end();
  }

  void require(const std::string& name, std::initializer_list<std::string_view> keys) {
    if (!copy(name, keys)) throw InputError("{}: needs {}, a number above 0", file_, *keys.begin());
  }

  const Family& read_family() const {
    const Json* type = find("model_type");
    if (type == nullptr || !type->is_string())
      throw InputError("{}: has no model_type; add one, such as \"model_type\": \"llama\"", file_);
    const auto& name = type->get_ref<const std::string&>();
    const auto* family = std::ranges::find(kFamilies, name, &Family::type);
    if (family != kFamilies.end()) return *family;
    std::vector<std::string_view> types(kFamilies.size());
    std::ranges::transform(kFamilies, types.begin(), &Family::type);
    throw InputError(
        "{}: the layers of model_type {} are not known, so give the shape with --layers and the like; {}",
        file_, quote_word(name), suggest_spelling(name, types));
  }

  void read_attention() {
    if (copy("kv-rank", {"kv_lora_rank"})) {
      copy("q-rank", {"q_lora_rank"});
      require("head-size", {"qk_nope_head_dim"});
      require("rotary-size", {"qk_rope_head_dim"});
      require("value-size", {"v_head_dim"});
    } else {
      copy("kv-heads", {"num_key_value_heads"});
      copy("head-size", {"head_dim"});
    }
    const Json* slides = find("use_sliding_window");
    if (count("sliding_window") > 0 && (slides == nullptr || *slides != false))
      model_.window = count("sliding_window");
  }

  void read_experts() {
    require("topk", {"num_experts_per_tok"});
    require("ffn", {"moe_intermediate_size", "intermediate_size"});
    if (copy("dense-layers", {"first_k_dense_replace"})) require("dense-ffn", {"intermediate_size"});
    if (count("topk_group") > 0 && copy("expert-groups", {"n_group"})) copy("topk-groups", {"topk_group"});
    copy("shared-experts", {"n_shared_experts"});
    if (const std::int64_t shared = count("shared_expert_intermediate_size"); shared > 0) {
      const std::int64_t each = count("moe_intermediate_size");
      if (each == 0 || shared % each != 0)
        throw InputError("{}: shared_expert_intermediate_size must be a multiple of moe_intermediate_size",
                         file_);
      set("shared-experts", std::to_string(shared / each), "shared_expert_intermediate_size");
    }
    const Json* dense = find("mlp_only_layers");
    if (count("moe_layer_freq", 1) != 1 || count("decoder_sparse_step", 1) != 1 ||
        (dense != nullptr && !dense->empty()))
      throw InputError(
          "{}: has dense layers between those with experts, and only dense layers at the start are modelled; "
          "give the shape with --layers, --dense-layers and the like",
          file_);
  }

  const std::string& file_;
  Json config_;
  ModelDescription model_;
};

}  // namespace

ModelDescription parse_hugging_face_config(std::string_view text, const std::string& file) {
  return ConfigReader(text, file).read();
}

}  // namespace cnuas::predict::step
