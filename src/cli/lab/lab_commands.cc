#include "cli/lab/lab_commands.h"

#include "base/error.h"
#include "base/text_file.h"
#include "cli/kit/lab_options.h"
#include "cli/lab/guest_commands.h"
#include "cli/lab/host_task.h"
#include "cli/lab/management_wait.h"
#include "cli/lab/operation_commands.h"
#include "lab/control/activity_operations.h"
#include "lab/control/client.h"
#include "lab/control/command_results.h"
#include "lab/control/leftovers.h"
#include "lab/plan/ibnetdiscover.h"
#include "os/program.h"

namespace cnuas::cli {
namespace {

using lab::LabDirectory;

void warn_of_leftovers(const lab::LeftOverList& list) {
  if (list) fmt::print(stderr, "cnuas: {}", lab::render_leftovers(list));
}

int report_ready(const Arguments& arguments, const LabDirectory& directory) {
  warn_of_leftovers(lab::call<lab::ProcessList>(directory, "ps").left_over);
  const auto status = lab::call<lab::Status>(directory, "status");
  const std::size_t hosts = status.hosts ? status.hosts->size() : 0;
  report(arguments, status,
         fmt::format("The lab is up: {}, in {}{}.\nTry: cnuas exec {} -- ibv_devinfo\n",
                     lab::summarise(status), status.subnet,
                     hosts > 1 ? fmt::format(", over {} hosts", hosts) : "", status.blades.at(0).name));
  return 0;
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
  warn_of_leftovers(lab::Leftovers(directory).still_running());
  report(arguments, lab::DownReport{was_up}, was_up ? "The lab is down.\n" : "No lab was up.\n");
  return 0;
}

int check(const Arguments& arguments) {
  lab::LabOptions options = read_lab_options(arguments);
  options.hosts = arguments.integer("--hosts", 1, mesh::kMaxHosts);
  const lab::LabPlan plan = lab::load_plan(options);
  for (const std::string& warning : lab::warnings_about(plan))
    fmt::print(stderr, "cnuas: warning: {}\n", warning);
  const lab::PlanDescription description = lab::describe_plan(plan);
  report(arguments, description, lab::render_plan(description));
  return 0;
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
  add_operation_commands(commands);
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
