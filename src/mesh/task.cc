#include "mesh/task.h"

#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <vector>

#include "base/error.h"
#include "base/number_text.h"
#include "base/spelling.h"

namespace cnuas::mesh {
namespace {

struct Launcher {
  const char* rank;
  const char* size;
  const char* local_rank;
};

// The innermost first: under mpirun in a Slurm job, Slurm's variables are those of mpirun's helpers.
constexpr Launcher kLaunchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"},  // MPICH's Hydra
    {"PMI_RANK", "PMI_SIZE", "SLURM_LOCALID"},    // srun --mpi=pmi2
    // Not SLURM_NTASKS, which a batch script has too, with a SLURM_PROCID of 0.
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"},
};

std::optional<std::size_t> number_in(const char* variable) {
  const char* text = std::getenv(variable);
  if (text == nullptr) return std::nullopt;
  const auto number = number_from<std::size_t>(text);
  if (!number)
    throw InputError("{} is {}, which is no number; give --host and --hosts", variable, quote_word(text));
  return number;
}

Seat ask_launcher(std::optional<std::size_t> hosts) {
  for (const Launcher& launcher : kLaunchers) {
    const auto rank = number_in(launcher.rank);
    const auto size = number_in(launcher.size);
    const auto local_rank = number_in(launcher.local_rank);
    if (rank && size && local_rank) return {*rank, hosts.value_or(*size), *local_rank == 0};
  }
  // Others say less: PMIx keeps all but the rank for programs that link its library.
  if (!hosts) hosts = number_in("PMI_SIZE");
  for (const char* variable : {"PMI_RANK", "PMIX_RANK"}) {
    if (const auto rank = number_in(variable); rank && hosts) return {*rank, *hosts};
  }
  throw InputError(
      "--split cannot tell which task this is, or of how many; start it with mpirun or srun, or give "
      "--host N --hosts N");
}

}  // namespace

Seat find_seat(std::optional<std::size_t> host, std::optional<std::size_t> hosts) {
  if (host && !hosts) throw InputError("--host needs --hosts, which says how many there are");
  const Seat seat = host ? Seat{*host, hosts.value_or(1)} : ask_launcher(hosts);
  if (seat.hosts > kMaxHosts)
    throw InputError("{} tasks are past the limit of {}; start one on each machine", seat.hosts, kMaxHosts);
  if (seat.host >= seat.hosts)
    throw InputError("there is no host {} among {}; they count from 0", seat.host, seat.hosts);
  return seat;
}

void leave_launcher() {
  std::vector<std::string> names;
  for (char** entry = environ; *entry != nullptr; ++entry)
    names.emplace_back(*entry, std::strcspn(*entry, "="));
  for (const std::string& name : names) {
    const bool is_launchers =
        name.starts_with("OMPI_") || name.starts_with("PMIX_") || name.starts_with("PMI_");
    if (is_launchers && !name.starts_with("OMPI_ALLOW_RUN_AS_ROOT")) unsetenv(name.c_str());
  }
}

}  // namespace cnuas::mesh
