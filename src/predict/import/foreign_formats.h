// Telling other tools' files by their content.
#pragma once

#include <optional>
#include <string_view>

namespace cnuas::predict {

struct ForeignFormat {
  enum class Kind { kHpccTopology, kAstraTopology, kConnectionMatrix, kNotRead };

  Kind kind = Kind::kNotRead;
  std::string_view name;    // "an htsim connection matrix"
  std::string_view advice;  // where it goes, or what to give in its place
};

// Nothing for SimAI's files and our own.
std::optional<ForeignFormat> foreign_format_of(std::string_view bytes);

}  // namespace cnuas::predict
