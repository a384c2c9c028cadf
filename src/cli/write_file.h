#pragma once

#include "base/output_file.h"
#include "cli/command.h"

namespace cnuas::cli {

// If the option was given, fills the file that it names and gives true.
inline bool write_file(const Arguments& arguments, const std::string& option,
                       const std::function<std::string()>& make_text) {
  if (!arguments.has(option)) return false;
  OutputFile file(*arguments.text(option));
  file.write(make_text());
  file.commit();
  return true;
}

}  // namespace cnuas::cli
