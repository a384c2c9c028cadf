#include "predict/step/models.h"

#include <algorithm>
#include <filesystem>

#include "base/spelling.h"
#include "base/text_file.h"
#include "predict/network/word_reader.h"

namespace cnuas::predict::step {
namespace {

// The published shapes, with the sequence, precision and dispatch that they were trained with. A test holds
// each to its published count of parameters.
const std::map<std::string_view, std::string_view> kPresets = {
    {"llama3-8b",
     "layers 32 hidden 4096 ffn 14336 heads 32 kv-heads 8 vocabulary 128256 gated true sequence 8192"},
    {"llama3-70b",
     "layers 80 hidden 8192 ffn 28672 heads 64 kv-heads 8 vocabulary 128256 gated true sequence 8192"},
    {"llama3-405b",
     "layers 126 hidden 16384 ffn 53248 heads 128 kv-heads 8 vocabulary 128256 gated true sequence 8192"},
    {"deepseek-v3",
     "layers 61 hidden 7168 heads 128 head-size 128 rotary-size 64 value-size 128 q-rank 1536 kv-rank 512 "
     "vocabulary 129280 gated true experts 256 topk 8 ffn 2048 shared-experts 1 expert-groups 8 topk-groups "
     "4 "
     "dense-layers 3 dense-ffn 18432 sequence 4096 precision fp8 dispatch deepep"},
};

}  // namespace

std::optional<std::string> config_path(const std::string& model) {
  if (kPresets.contains(model)) return std::nullopt;
  std::error_code absent;
  return std::filesystem::is_directory(model, absent) ? model + "/config.json" : model;
}

ModelDescription describe_model(const Setting& model) {
  if (const auto path = config_path(model.value)) {
    std::error_code absent;
    if (std::filesystem::exists(model.value, absent) || absent)
      return parse_hugging_face_config(read_text_file(*path, kMaxConfigBytes), *path);
    std::vector<std::string_view> names;
    names.reserve(kPresets.size());
    for (const auto& [name, values] : kPresets) names.push_back(name);
    throw InputError("{}: {} is neither a file nor a preset; {}{}", model.place, quote_word(model.value),
                     suggest_spelling(model.value, names),
                     model.value.find('/') == std::string::npos
                         ? ""
                         : ". For a model on Hugging Face, download its config.json and give that");
  }
  ModelDescription description;
  for (WordReader words(kPresets.at(model.value), model.value); !words.at_end();) {
    const std::string name(words.word("a name"));
    description.settings.push_back({name, std::string(words.word("a value")), model.value + "'s " + name});
  }
  return description;
}

}  // namespace cnuas::predict::step
