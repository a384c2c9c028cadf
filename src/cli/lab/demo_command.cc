// `cnuas demo` runs examples/demo.sh, which is also the model for users' own scripts.
#include <cerrno>

#include "cli/lab/lab_commands.h"
#include "os/child.h"
#include "os/process.h"

namespace cnuas::cli {
namespace {

int run_demo(const Arguments&) {
  const std::string script = os::find_beside_us("../lib/cnuas/demo.sh");
  for (const char* program : {"ibv_rc_pingpong", "ib_write_bw"}) {
    os::find_program(program,
                     "the stock programs that the demo runs: "
                     "sudo apt-get install ibverbs-providers ibverbs-utils perftest");
  }
  os::exec_command({os::own_executable(), "run", "--blades", "a0,b0", "--", script, program_invocation_name});
}

}  // namespace

void add_demo_command(std::vector<Command>& commands) {
  commands.push_back({"demo", "Run stock RDMA programs between two racks, in a private lab", {}, run_demo});
}

}  // namespace cnuas::cli
