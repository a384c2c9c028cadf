// The daemon of one host of a split lab. It is apart from cnuasd, so that a lab on one host needs no TLS and
// has no code that listens beyond loopback.
#include <climits>

#include "base/error.h"
#include "cli/kit/lab_options.h"
#include "cli/kit/split_options.h"
#include "lab/split/host.h"
#include "lab/split/session_agent.h"
#include "lab/split/sessions.h"

namespace cnuas::cli {
namespace {

int serve(const Arguments& arguments) {
  if (const auto blade = arguments.text(lab::split::kSessionOption)) {
    lab::split::run_session_agent(*blade);
    return 0;
  }
  const std::optional<mesh::Task> task = read_task(arguments);
  const auto parent = arguments.integer("--parent", 3, INT_MAX);
  if (!task || !parent)
    throw InputError("this program is started by `cnuas up --split` and `cnuas run --split`");
  const bool temporary = arguments.has("--temporary");
  lab::LabOptions options = read_lab_options(arguments);
  options.hosts = task->seat.hosts;
  options.own_host = task->seat.host;
  lab::run_daemon(
      {.lab = std::move(options),
       .parent = os::Fd(static_cast<int>(*parent)),
       .temporary = temporary,
       .make_keeper = [&](lab::Lab& lab) { return lab::split::make_host(lab, *task, temporary); }});
  return 0;
}

}  // namespace
}  // namespace cnuas::cli

int main(int argc, char** argv) {
  using namespace cnuas::cli;
  const std::vector<Option> options = lab_options_and(split_options_and({
      {.names = "--parent",
       .help = "A socket on which to say that the lab is ready; it ends when that closes",
       .value_name = "FD"},
      {.names = "--temporary", .help = "For `cnuas run`", .kind = Option::Kind::kFlag},
      {.names = cnuas::lab::split::kSessionOption,
       .help = "Run a program for another host instead",
       .value_name = "BLADE"},
  }));
  return run_program("cnuas", "Runs one host of a split lab.", {{.options = options, .run = serve}}, argc,
                     argv);
}
