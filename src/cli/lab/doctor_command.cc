// `cnuas doctor` tries what host mode needs from this machine, and says how to fix what fails.
#include <dlfcn.h>
#include <sys/resource.h>

#include <fstream>

#include "base/error.h"
#include "base/record_table.h"
#include "cli/lab/lab_commands.h"
#include "cli/lab/operation_commands.h"
#include "lab/control/blade_environment.h"
#include "lab/control/client.h"
#include "lab/control/command_results.h"
#include "lab/control/lab_operations.h"
#include "os/process.h"

namespace cnuas::cli {
namespace {

struct Check {
  const char* name;
  bool is_essential;
  std::string (*run)();  // says what it found, or throws with the remedy
};

std::string check_parts() { return lab::find_daemon().native() + " and " + lab::find_shim().native(); }

std::string check_libibverbs() {
  if (dlopen("libibverbs.so.1", RTLD_LAZY) == nullptr) throw Failure("{}; install libibverbs1", dlerror());
  return "libibverbs.so.1 loads";
}

// Runs a command on a blade of a private lab, as a user would.
os::CommandResult try_on_blade(const std::string& network, const std::string& program) {
  os::CommandResult result = os::run_command({os::own_executable(), "run", "--network", network, "--blades",
                                              "a0", "--", "cnuas", "exec", "a0", "--", program});
  result.output = result.output.substr(0, result.output.find_last_not_of('\n') + 1);
  return result;
}

std::string check_adapter() {
  const os::CommandResult result = try_on_blade("loopback", "ibv_devinfo");
  if (result.output.find("PORT_ACTIVE") != std::string::npos)
    return "ibv_devinfo finds an active port on a trial blade";
  throw Failure(
      "ibv_devinfo on a trial blade said: {}; it needs the packages ibverbs-utils and ibverbs-providers",
      result.output.substr(0, result.output.find('\n')));
}

std::string check_namespaces() {
  const os::CommandResult result = try_on_blade("namespace", "true");
  if (result.status != 0) throw Failure("{}", result.output.substr(result.output.find(' ') + 1));
  return "--network namespace works";
}

// A blade with a few programs on it takes some tens of descriptors.
std::string check_descriptors() {
  constexpr rlim_t kAmple = 4096;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  if (limit.rlim_max < kAmple) {
    throw Failure("the daemon may open only {}; raise `ulimit -Hn` to {} for many programs", limit.rlim_max,
                  kAmple);
  }
  return fmt::format("the daemon may open {}", limit.rlim_max);
}

std::string check_memory_access() {
  int scope = 0;
  std::ifstream("/proc/sys/kernel/yama/ptrace_scope") >> scope;
  if (scope > 1) {
    throw Failure("kernel.yama.ptrace_scope is {}, so data moves by a slower way; set it to 1 for full speed",
                  scope);
  }
  return "Yama lets programs share their memory with the daemon";
}

std::string check_lab() {
  const lab::LabDirectory directory = lab::LabDirectory::from_environment();
  if (!lab::holds_lab_state(directory)) return "none is up in " + directory.path().native();
  return fmt::format("{}, in {}", lab::summarise(lab::call<lab::Status>(directory, "status")),
                     directory.path().native());
}

const std::vector<Check> kChecks{
    {"installation", true, check_parts},     {"libibverbs", true, check_libibverbs},
    {"adapter", true, check_adapter},        {"lab", true, check_lab},
    {"memory", false, check_memory_access},  {"open files", false, check_descriptors},
    {"namespaces", false, check_namespaces},
};

int doctor(const Arguments& arguments) {
  lab::DoctorReport result;
  Table table{"CHECK", "VERDICT", "DETAIL"};
  for (const Check& check : kChecks) {
    lab::DoctorFinding finding{check.name, "ok"};
    try {
      finding.detail = check.run();
    } catch (const std::exception& error) {
      finding.verdict = check.is_essential ? "failed" : "warning";
      finding.detail = error.what();
      result.healthy = result.healthy && !check.is_essential;
    }
    table.add({finding.check, finding.verdict, finding.detail});
    result.checks.push_back(std::move(finding));
  }
  report(arguments, result, table.text());
  return result.healthy ? 0 : 1;
}

}  // namespace

void add_doctor_command(std::vector<Command>& commands) {
  commands.push_back({"doctor", "Check that this machine can run a lab", {kJsonOption}, doctor});
}

}  // namespace cnuas::cli
