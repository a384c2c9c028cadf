#pragma once

#include "base/output_file.h"
#include "cli/command.h"

namespace cnuas::cli {

// If the option was given, fills the file that it names and gives true.
inline bool write_if_asked(const Arguments& arguments, const std::string& option,
                           const std::function<std::string()>& make_text) {
  const std::optional<std::string> path = arguments.text(option);
  if (path) write_file(*path, make_text());
  return path.has_value();
}

}  // namespace cnuas::cli
