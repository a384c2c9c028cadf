// Models by name or by file, as the settings that they stand for.
#pragma once

#include "predict/scenario/scenario.h"

namespace cnuas::predict::step {

inline constexpr std::size_t kMaxConfigBytes = 4 << 20;

struct ModelDescription {
  std::vector<Setting> settings;
  // Attention looks no further back than this in some layers, which is not modelled.
  std::optional<std::int64_t> window;
  Notes notes;
};

// A preset's name, a Hugging Face config.json, or a folder that holds one.
ModelDescription describe_model(const Setting& model);
// The file that describe_model would read, if any.
std::optional<std::string> config_path(const std::string& model);

ModelDescription parse_hugging_face_config(std::string_view text, const std::string& file);

}  // namespace cnuas::predict::step
