#include "cli/sim/sim_step.h"

#include <algorithm>

#include "predict/step/parameters.h"
#include "predict/step/step_report.h"

namespace cnuas::cli {
namespace {

using predict::step::Parameter;

std::string option_for(const Parameter& parameter) {
  return fmt::format("--{}{}", parameter.kind == Parameter::Kind::kSwitchUsuallyOn ? "no-" : "",
                     parameter.name);
}

int step(const Arguments& arguments) {
  const predict::step::StepRun run =
      predict::step::run_step(read_step_request(arguments), arguments.has("--estimate"));
  print_notes(run.notes);
  fmt::print("{}", arguments.has("--json") ? step_json(run) : step_summary(run));
  return 0;
}

}  // namespace

bool sweeps_steps(const Arguments& arguments) {
  const auto is_given = [&](const Parameter& parameter) {
    const auto varies_it = [&](const std::string& text) {
      return text.starts_with(std::string(parameter.name) + '=');
    };
    return parameter.name != "gpus" &&
           (arguments.has(option_for(parameter)) || std::ranges::any_of(arguments.list("--vary"), varies_it));
  };
  const auto given = std::ranges::find_if(predict::step::job_parameters(), is_given);
  if (given == predict::step::job_parameters().end()) return false;
  for (const char* option : {"SCENARIO", "--trace", "--chakra", "--topology", "--conf", "--fidelity",
                             "--duration", "--no-shortcuts"}) {
    if (arguments.has(option))
      throw InputError("{} is for a model's step, which takes no {}; leave one of the two out", given->name,
                       option);
  }
  return true;
}

std::vector<Option> with_job_options(std::vector<Option> options) {
  for (const Parameter& parameter : predict::step::job_parameters()) {
    if (std::ranges::any_of(
            options, [&](const Option& option) { return option.names.ends_with(option_for(parameter)); }))
      continue;
    options.push_back({option_for(parameter), std::string(parameter.help),
                       parameter.kind == Parameter::Kind::kValue ? Option::Kind::kValue : Option::Kind::kFlag,
                       false, std::string(parameter.value_name)});
  }
  return options;
}

predict::Request read_step_request(const Arguments& arguments) {
  std::vector<predict::Setting> settings;
  for (const std::string name : {"system", "lab", "seed"}) {
    if (const auto value = arguments.text("--" + name)) settings.push_back({name, *value, "--" + name});
  }
  for (const Parameter& parameter : predict::step::job_parameters()) {
    const std::string option = option_for(parameter);
    if (!arguments.has(option)) continue;
    settings.push_back({std::string(parameter.name),
                        parameter.kind == Parameter::Kind::kValue ? arguments.text(option).value()
                        : parameter.kind == Parameter::Kind::kSwitchUsuallyOff ? "true"
                                                                               : "false",
                        option});
  }
  for (const std::string& text : arguments.list("--set"))
    settings.push_back(predict::parse_setting(text, "--set", predict::step::setting_names()));
  return {.settings = std::move(settings), .read_lab = read_cabling};
}

Command sim_step_command() {
  using Kind = Option::Kind;
  return {
      "sim step", "Predict a model's training step on a system: time, throughput and memory",
      with_job_options(
          {{"--system", "a100, h100, h200, b200, gb200-nvl72, or a system file", Kind::kValue, true, "NAME"},
           {"-g,--gpus", "The world size", Kind::kValue, true, "N"},
           {"--lab", "A lab file, whose cables replace the system's fabric", Kind::kValue, false, "FILE"},
           {"--set", "Change a key of the system, as in fabric.oversubscription=2", Kind::kList, false,
            "NAME=VALUE"},
           {"--seed", "Of the switches' hashes and ECN marking", Kind::kValue, false, "N"},
           estimate_option(),
           {"--json", "Print the result as one JSON object", Kind::kFlag}}),
      step};
}

}  // namespace cnuas::cli
