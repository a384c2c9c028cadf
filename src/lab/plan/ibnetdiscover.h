// Turns what `ibnetdiscover` prints about a real fabric into a lab file with the same switches and cables.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace cnuas::lab {

inline constexpr std::size_t kMaxTopologyBytes = 32 << 20;

struct ImportedLab {
  std::string lab_file;
  std::vector<std::string> left_out;  // what a lab cannot have, such as routers, in words
};

// `file` is only for messages. Throws InputError with the line.
ImportedLab import_ibnetdiscover(std::string_view text, const std::string& file);

}  // namespace cnuas::lab
