// The options that make a command one task of several, shared by `up`, `run`, `sim sweep` and cnuas-hostd.
#pragma once

#include "cli/kit/command.h"
#include "mesh/task.h"

namespace cnuas::cli {

// --split and those that go with it, then `more`.
std::vector<Option> split_options_and(const std::vector<Option>& more);
// Nothing without --split, whatever launcher has started us.
std::optional<mesh::Task> read_task(const Arguments& arguments);
// The same again as words, for cnuas-hostd's command line.
std::vector<std::string> repeat_task(const mesh::Task& task);

}  // namespace cnuas::cli
