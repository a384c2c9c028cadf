#include "cli/lab/lab_commands.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text_file.h"
#include "cli/kit/lab_options.h"
#include "cli/lab/guest_commands.h"
#include "cli/lab/host_task.h"
#include "cli/lab/management_wait.h"
#include "lab/control/client.h"
#include "lab/control/leftovers.h"
#include "lab/plan/ibnetdiscover.h"
#include "lab/service/descriptions.h"
#include "lab/service/service.h"
#include "os/program.h"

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

// The service quotes a parameter as REST and lab files spell it, 'delay_ms'. What the user gave is quoted
// too.
std::string with_flags_for_names(std::string words, const lab::Operation& operation, const json& given) {
  for (const Parameter& parameter : operation.parameters) {
    if (parameter.use != Parameter::Use::kNamed ||
        std::count(given.begin(), given.end(), parameter.name) != 0)
      continue;
    const std::string name = "'" + parameter.name + "'";
    for (std::size_t at = 0; (at = words.find(name, at)) != std::string::npos;)
      words.replace(at, name.size(), option_for(parameter).names);
  }
  return words;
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
  try {
    return report(arguments, lab::call(LabDirectory::from_environment(), operation.name, given),
                  operation.render);
  } catch (const InputError& error) {
    throw InputError("{}", with_flags_for_names(error.what(), operation, given));
  }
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

void warn_of_leftovers(const json& result) {
  if (const std::string words = lab::render_leftovers(result); !words.empty())
    fmt::print(stderr, "cnuas: {}", words);
}

int report_ready(const Arguments& arguments, const LabDirectory& directory) {
  warn_of_leftovers(lab::call(directory, "ps", json::object()));
  return report(arguments, lab::call(directory, "status", json::object()), [](const json& result) {
    const std::size_t hosts = result.value("hosts", json()).size();
    return fmt::format("The lab is up: {}, in {}{}.\nTry: cnuas exec {} -- ibv_devinfo\n",
                       lab::summarise(result), lab::cell_text(result["subnet"]),
                       hosts > 1 ? fmt::format(", over {} hosts", hosts) : "",
                       lab::cell_text(result["blades"][0]["name"]));
  });
}

// The first task on each machine has the usual directory, so that commands there find the lab.
int up_as_task(const Arguments& arguments, const mesh::Task& task) {
  LabDirectory directory = LabDirectory::from_environment();
  if (!task.seat.first_on_machine)
    directory = LabDirectory(fmt::format("{}-host{}", directory.path().native(), task.seat.host));
  lab::StartedDaemon daemon = start_host(directory, arguments, task, false);
  if (daemon.exit_status != 0) return daemon.exit_status;
  // Under a launcher, whose tasks share one output, once is enough.
  if (task.seat.host == 0 || arguments.has("--host")) report_ready(arguments, directory);
  os::flush_standard_output();
  return stay_with_host(directory, daemon);
}

int up(const Arguments& arguments) {
  read_lab_options(arguments);
  if (const auto task = read_task(arguments)) return up_as_task(arguments, *task);
  const LabDirectory directory = LabDirectory::from_environment();
  const int status = lab::start_daemon(directory, repeat_lab_options(arguments)).exit_status;
  if (status != 0) return status;
  boot_guests(directory, false);
  await_management(directory, false);
  return report_ready(arguments, directory);
}

int down(const Arguments& arguments) {
  const LabDirectory directory = LabDirectory::from_environment();
  const bool was_up = lab::stop_daemon(directory, false);
  warn_of_leftovers(lab::Leftovers(directory).added_to(json::object()));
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
          table("faults", {"blade", "device", "options"}) +
          (plan.contains("hosts") ? table("hosts", {"host", "switches"}) : ""),
      lab::summarise(plan));
}

int check(const Arguments& arguments) {
  lab::LabOptions options = read_lab_options(arguments);
  options.hosts = arguments.integer("--hosts", 1, mesh::kMaxHosts);
  const lab::LabPlan plan = lab::load_plan(options);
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
  return 0;
}

}  // namespace

void add_lab_commands(std::vector<Command>& commands) {
  commands.push_back({"up", "Start a lab, and return when it is ready",
                      lab_options_and(split_options_and({kJsonOption})), up});
  commands.push_back({"down", "End the lab", {kJsonOption}, down});
  for (const lab::Operation& operation : lab::operations()) {
    if (operation.render) commands.push_back(command_for(operation));
  }
  commands.push_back({"lab", "Check or make a lab file"});
  commands.push_back({"lab check", "Show what a lab file describes, without starting it",
                      lab_options_and({{.names = "--hosts",
                                        .help = "Show how it would be split over this many hosts",
                                        .value_name = "N"},
                                       kJsonOption}),
                      check});
  commands.push_back(
      {"lab import",
       "Print a lab file for a real InfiniBand fabric",
       {{.names = "FILE", .help = "The output of ibnetdiscover, or - for standard input", .required = true}},
       import_fabric});
}

}  // namespace cnuas::cli
