#pragma once

#include <fmt/core.h>

#include "base/output_file.h"
#include "cli/kit/command.h"
#include "os/program.h"

namespace cnuas::cli {

using MakeText = std::function<std::string()>;

// Steps for write_each(). The first fills the file that the option names, if it was given.
inline std::function<void()> to_file_if_asked(const Arguments& arguments, const std::string& option,
                                              MakeText make_text) {
  return [path = arguments.text(option), make_text = std::move(make_text)] {
    if (path) write_file(*path, make_text());
  };
}

inline std::function<void()> to_standard_output(MakeText make_text) {
  return [make_text = std::move(make_text)] {
    fmt::print("{}", make_text());
    os::flush_standard_output();
  };
}

}  // namespace cnuas::cli
