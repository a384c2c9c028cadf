#include "cli/lab/operation_commands.h"

#include <algorithm>

#include "base/error.h"
#include "cli/lab/lab_commands.h"
#include "lab/control/client.h"
#include "lab/control/operation.h"

namespace cnuas::cli {
namespace {

Scalar value_of(const Parameter& parameter, const Arguments& arguments) {
  switch (parameter.kind) {
    case Parameter::Kind::kInteger: return *arguments.integer(parameter.spelling(), 0, UINT32_MAX);
    case Parameter::Kind::kNumber: return *arguments.number(parameter.spelling(), 0, UINT32_MAX);
    case Parameter::Kind::kFlag: return true;
    default: return *arguments.text(parameter.spelling());
  }
}

// The service quotes a parameter as REST and lab files spell it, 'delay_ms'. What the user gave is quoted
// too.
std::string with_flags_for_keys(std::string words, const lab::Operation& operation,
                                const NamedValues& given) {
  for (const Parameter& parameter : operation.parameters) {
    const std::string key = parameter.key();
    const auto is_the_key = [&](const auto& argument) { return argument.second.text == key; };
    if (parameter.is_positional() || std::any_of(given.begin(), given.end(), is_the_key)) continue;
    const std::string quoted = "'" + key + "'";
    for (std::size_t at = 0; (at = words.find(quoted, at)) != std::string::npos;)
      words.replace(at, quoted.size(), parameter.spelling());
  }
  return words;
}

int run_operation(const lab::Operation& operation, const Arguments& arguments) {
  NamedValues given;
  for (const Parameter& parameter : operation.parameters) {
    if (arguments.has(parameter.spelling())) given[parameter.key()] = value_of(parameter, arguments);
  }
  AnyValue result;
  try {
    result = lab::call(lab::LabDirectory::from_environment(), operation.name, given);
  } catch (const InputError& error) {
    throw InputError("{}", with_flags_for_keys(error.what(), operation, given));
  }
  if (arguments.has("--json")) {
    std::string text;
    operation.result.append_json(text, result, JsonLayout::kIndented);
    fmt::print("{}\n", text);
  } else {
    fmt::print("{}", operation.result.render(result));
  }
  return 0;
}

}  // namespace

void add_operation_commands(std::vector<Command>& commands) {
  for (const lab::Operation& operation : lab::operations()) {
    if (!operation.result.render) continue;
    std::vector<Parameter> options = operation.parameters;
    for (Parameter& option : options) {
      if (!option.is_positional() && option.kind != Parameter::Kind::kFlag && option.value_name.empty())
        option.value_name = option.kind == Parameter::Kind::kText ? "TEXT" : "N";
    }
    options.push_back(kJsonOption);
    commands.push_back(
        {operation.name, operation.summary, std::move(options),
         [&operation](const Arguments& arguments) { return run_operation(operation, arguments); }});
  }
}

}  // namespace cnuas::cli
