#include "cli/lab_commands.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text_file.h"
#include "cli/guest_commands.h"
#include "cli/lab_options.h"
#include "cli/management_wait.h"
#include "lab/client.h"
#include "lab/descriptions.h"
#include "lab/ibnetdiscover.h"
#include "lab/service.h"

namespace cnuas::cli {
namespace {

using lab::LabDirectory;
using lab::Parameter;
using nlohmann::json;

int report(const Arguments& arguments, const json& result,
           const std::function<std::string(const json&)>& render) {
  fmt::print("{}", arguments.has("--json") ? lab::json_text(result, 2) + "\n" : render(result));
  return 0;
}

Option option_for(const Parameter& parameter) {
  std::string name = parameter.name;
  if (parameter.use != Parameter::Use::kNamed) {
    for (char& letter : name) letter = static_cast<char>(std::toupper(letter));
    return {.names = name, .help = parameter.help, .required = parameter.use == Parameter::Use::kRequired};
  }
  std::replace(name.begin(), name.end(), '_', '-');
  if (parameter.kind == Parameter::Kind::kBoolean) return {"--" + name, parameter.help, Option::Kind::kFlag};
  return {.names = "--" + name,
          .help = parameter.help,
          .value_name = parameter.kind == Parameter::Kind::kText ? "TEXT" : "N"};
}

int run_operation(const lab::Operation& operation, const Arguments& arguments) {
  json given = json::object();
  for (const Parameter& parameter : operation.parameters) {
    const std::string name = option_for(parameter).names;
    if (!arguments.has(name)) continue;
    switch (parameter.kind) {
      case Parameter::Kind::kText: given[parameter.name] = *arguments.text(name); break;
      case Parameter::Kind::kInteger: given[parameter.name] = *arguments.integer(name, 0, UINT32_MAX); break;
      case Parameter::Kind::kNumber: given[parameter.name] = *arguments.number(name, 0, UINT32_MAX); break;
      case Parameter::Kind::kBoolean: given[parameter.name] = true; break;
    }
  }
  return report(arguments, lab::call(LabDirectory::from_environment(), operation.name, given),
                operation.render);
}

Command command_for(const lab::Operation& operation) {
  Command command{
      .path = operation.name, .summary = operation.summary, .run = [&operation](const Arguments& arguments) {
        return run_operation(operation, arguments);
      }};
  for (const Parameter& parameter : operation.parameters) command.options.push_back(option_for(parameter));
  command.options.push_back(kJsonOption);
  return command;
}

int up(const Arguments& arguments) {
  read_lab_options(arguments);
  const LabDirectory directory = LabDirectory::from_environment();
  const int status = lab::start_daemon(directory, repeat_lab_options(arguments)).exit_status;
  if (status != 0) return status;
  boot_guests(directory, false);
  await_management(directory, false);
  return report(arguments, lab::call(directory, "status", json::object()), [](const json& result) {
    return fmt::format("The lab is up: {}, in {}.\nTry: cnuas exec {} -- ibv_devinfo\n",
                       lab::summarise(result), lab::cell_text(result["subnet"]),
                       lab::cell_text(result["blades"][0]["name"]));
  });
}

int down(const Arguments& arguments) {
  const bool was_up = lab::stop_daemon(LabDirectory::from_environment(), false);
  return report(arguments, {{"was_up", was_up}},
                [&](const json&) { return was_up ? "The lab is down.\n" : "No lab was up.\n"; });
}

std::string render_plan(const json& plan) {
  json adapters = json::array();
  for (const json& blade : plan["blades"]) {
    for (json adapter : blade["adapters"]) {
      adapter["blade"] = blade["name"];
      adapters.push_back(std::move(adapter));
    }
  }
  const auto table = [&](const char* name, const std::vector<std::string>& members) {
    return plan[name].empty() ? "" : lab::render_rows(plan[name], members) + "\n";
  };
  return fmt::format(
      "{}\n{}\n{}The lab has {}.\n",
      lab::render_rows(adapters, {"blade", "device", "link_layer", "mtu", "mac", "switch", "port"}),
      lab::render_rows(plan["switches"], {"switch", "ports", "console_port", "port_mode"}),
      table("links", {"from", "to"}) +
          table("dcb", {"at", "rate", "queue_kib", "pfc", "ets", "ecn", "dcqcn"}) +
          table("faults", {"blade", "device", "options"}),
      lab::summarise(plan));
}

int check(const Arguments& arguments) {
  const lab::LabPlan plan = lab::load_plan(read_lab_options(arguments));
  for (const std::string& warning : lab::warnings_about(plan))
    fmt::print(stderr, "cnuas: warning: {}\n", warning);
  return report(arguments, lab::describe_plan(plan), render_plan);
}

int import_fabric(const Arguments& arguments) {
  const std::string file = arguments.text("FILE") == "-" ? "/dev/stdin" : *arguments.text("FILE");
  const lab::ImportedLab imported =
      lab::import_ibnetdiscover(read_text_file(file, lab::kMaxTopologyBytes), file);
  for (const std::string& what : imported.left_out) fmt::print(stderr, "cnuas: left out: {}\n", what);
  fmt::print("{}", imported.lab_file);
  if (std::fflush(stdout) != 0) os::throw_errno("write the lab file");
  return 0;
}

}  // namespace

void add_lab_commands(std::vector<Command>& commands) {
  commands.push_back({"up", "Start a lab, and return when it is ready", lab_options_and({kJsonOption}), up});
  commands.push_back({"down", "End the lab", {kJsonOption}, down});
  for (const lab::Operation& operation : lab::operations()) {
    if (operation.render) commands.push_back(command_for(operation));
  }
  commands.push_back({"lab", "Check or make a lab file"});
  commands.push_back({"lab check", "Show what a lab file describes, without starting it",
                      lab_options_and({kJsonOption}), check});
  commands.push_back(
      {"lab import",
       "Print a lab file for a real InfiniBand fabric",
       {{.names = "FILE", .help = "The output of ibnetdiscover, or - for standard input", .required = true}},
       import_fabric});
}

}  // namespace cnuas::cli
