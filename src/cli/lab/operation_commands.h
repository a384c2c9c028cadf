// The commands that are made from a lab's operations.
#pragma once

#include <fmt/core.h>

#include "base/json.h"
#include "cli/kit/command.h"

namespace cnuas::cli {

void add_operation_commands(std::vector<Command>& commands);

// For a hand-written command: prints the result if --json was given, and otherwise the text.
template <typename Result>
void report(const Arguments& arguments, const Result& result, const std::string& text) {
  fmt::print("{}", arguments.has("--json") ? to_json(result, JsonLayout::kIndented) + "\n" : text);
}

}  // namespace cnuas::cli
