// `cnuas sim` and the commands under it.
#include "cli/sim/sim_request.h"
#include "cli/sim/sim_step.h"

int main(int argc, char** argv) {
  using namespace cnuas::cli;
  return run_part({{"sim", "Simulate training traces packet by packet; needs no lab"},
                   sim_run_command(),
                   sim_step_command(),
                   sim_bench_command(),
                   sim_sweep_command(),
                   sim_system_command(),
                   sim_topology_command(),
                   sim_trace_command()},
                  argc, argv);
}
