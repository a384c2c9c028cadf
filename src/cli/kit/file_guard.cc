#include "cli/kit/file_guard.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/error.h"

namespace cnuas::cli {
namespace {

// A device or a pipe, such as /dev/null, holds nothing that could be lost.
bool same_file(const std::string& one, const std::string& other) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (fs::exists(one, error)) return fs::is_regular_file(one, error) && fs::equivalent(one, other, error);
  const auto resolved = [&](const std::string& path) {
    return fs::weakly_canonical(fs::absolute(path, error), error);
  };
  return !resolved(one).empty() && resolved(one) == resolved(other);
}

void check_files(const Arguments& arguments, const std::vector<Option>& options,
                 const std::vector<std::string>& output_options) {
  std::vector<std::string> inputs;
  std::vector<std::string> profiles;
  std::vector<NamedPath> outputs;
  for (const Option& option : options) {
    const std::string name = option.names.substr(option.names.rfind(',') + 1);
    for (const std::string& value : arguments.list(name)) {
      if (!name.starts_with('-')) inputs.push_back(value);
      if (name == "--profile") profiles.push_back(value);
      if (std::ranges::count(output_options, name) != 0) outputs.push_back({name, value});
    }
  }
  std::set<std::filesystem::path> seen;
  for (const std::string& input : inputs) {
    std::error_code missing;
    const std::filesystem::path file = std::filesystem::canonical(input, missing);
    if (!missing && !seen.insert(file).second)
      throw InputError("{}: is given twice, and would count twice; name it once", input);
  }
  refuse_overwriting(inputs, outputs);
  // --output may replace the profile with a new one.
  std::erase_if(outputs, [](const NamedPath& output) { return output.option == "--output"; });
  refuse_overwriting(profiles, outputs);
}

}  // namespace

void refuse_overwriting(const std::vector<std::string>& inputs, const std::vector<NamedPath>& outputs) {
  for (auto output = outputs.begin(); output != outputs.end(); ++output) {
    for (const std::string& input : inputs) {
      if (same_file(output->path, input))
        throw InputError("{}: would overwrite {}, which is an input; choose another name", output->option,
                         input);
    }
    for (auto earlier = outputs.begin(); earlier != output; ++earlier) {
      if (same_file(output->path, earlier->path))
        throw InputError("{}: {} writes {} too; choose another name", output->option, earlier->option,
                         output->path);
    }
  }
}

std::vector<Command> guarding_files(std::vector<Command> commands, const std::vector<std::string>& outputs) {
  for (Command& command : commands) {
    if (!command.run) continue;
    command.run = [run = command.run, options = command.options, outputs](const Arguments& arguments) {
      check_files(arguments, options, outputs);
      return run(arguments);
    };
  }
  return commands;
}

}  // namespace cnuas::cli
