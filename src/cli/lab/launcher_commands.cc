// `mpirun` and `rsh`, through which parallel launchers take blades for the hosts of a cluster.
#include <fmt/format.h>

#include <cstdlib>
#include <sstream>

#include "base/error.h"
#include "cli/lab/guest_commands.h"
#include "cli/lab/lab_commands.h"
#include "lab/control/blade_environment.h"
#include "lab/control/client.h"
#include "os/process.h"

namespace cnuas::cli {
namespace {

// The user's own variables and mpirun's --mca both win over these.
constexpr std::pair<const char*, const char*> kOpenMpiDefaults[] = {
    {"OMPI_MCA_plm_rsh_agent", "cnuas rsh --"},
    // Debian turns UCX off, and Open MPI would use it only on adapters that it knows.
    {"OMPI_MCA_pml", "ucx"},
    {"OMPI_MCA_osc", "sm,ucx"},
    {"OMPI_MCA_pml_ucx_tls", "any"},
    {"OMPI_MCA_pml_ucx_devices", "any"},
    // Every blade would put its first rank on the host's first core.
    {"OMPI_MCA_hwloc_base_binding_policy", "none"},
};

[[noreturn]] void exec_on(const std::string& blade, const std::vector<std::string>& command) {
  const auto directory = lab::LabDirectory::from_environment();
  if (const auto agent = lab::enter_blade(directory, blade))
    std::exit(exec_through_agent(blade, *agent, command));
  lab::move_to_blade(directory, blade);
  os::exec_command(command);
}

int remote_shell(const Arguments& arguments) {
  const std::vector<std::string>& words = arguments.list("COMMAND");
  if (words.size() < 2) throw InputError("rsh needs a blade and then a command: cnuas rsh -- a0 hostname");
  exec_on(words.front(), {"/bin/sh", "-c", fmt::to_string(fmt::join(words.begin() + 1, words.end(), " "))});
}

int start_ranks(const Arguments& arguments) {
  std::string hosts;
  std::vector<std::string> blades;
  std::istringstream list(*arguments.text("BLADES"));
  for (std::string item; std::getline(list, item, ',');) {
    const std::size_t slots = std::min(item.find(':'), item.size());
    for (const std::string& blade :
         lab::blades_in_range(lab::LabDirectory::from_environment(), item.substr(0, slots))) {
      blades.push_back(blade);
      hosts += (hosts.empty() ? "" : ",") + blade + item.substr(slots);
    }
  }
  if (blades.empty()) throw InputError("mpirun needs at least one blade, such as a0,b0");
  // Open MPI would bury a wrong name in a page about ssh.
  for (const std::string& blade : blades) {
    const auto agent = lab::enter_blade(lab::LabDirectory::from_environment(), blade);
    if (agent && !agent->on_another_host)
      throw InputError("{0} is a guest, and mpirun needs host-mode blades; use `--mode {0}=host`", blade);
  }

  for (const auto& [name, value] : kOpenMpiDefaults) setenv(name, value, 0);
  // In a Slurm job, Open MPI would want the job's nodes for its hosts, and would start its helpers with srun.
  unsetenv("SLURM_JOBID");
  put_cnuas_on_path();
  std::vector<std::string> command = arguments.list("COMMAND");
  command.insert(command.begin(), {"mpirun", "--host", hosts});
  exec_on(blades.front(), command);
}

}  // namespace

void add_launcher_commands(std::vector<Command>& commands) {
  commands.push_back(
      {"mpirun",
       "Start Open MPI ranks on blades",
       {{.names = "BLADES", .help = "One rank each, as in a0-a3,b0; a0:2 starts two", .required = true},
        {"COMMAND", "After --: any options for mpirun, then the program", Option::Kind::kCommand}},
       start_ranks});
  commands.push_back({"rsh",
                      "Run a shell command on a blade, for launchers that expect ssh",
                      {{"COMMAND", "After --: the blade, then words for its shell", Option::Kind::kCommand}},
                      remote_shell});
}

}  // namespace cnuas::cli
