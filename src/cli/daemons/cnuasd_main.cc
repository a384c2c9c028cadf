#include <climits>

#include "base/error.h"
#include "cli/kit/lab_options.h"
#include "lab/service/daemon.h"

namespace cnuas::cli {
namespace {

int serve(const Arguments& arguments) {
  if (arguments.has("--temporary") && !arguments.has("--parent"))
    throw InputError("--temporary needs --parent");
  lab::run_daemon({.lab = read_lab_options(arguments),
                   .parent = os::Fd(static_cast<int>(arguments.integer("--parent", 3, INT_MAX).value_or(-1))),
                   .temporary = arguments.has("--temporary")});
  return 0;
}

}  // namespace
}  // namespace cnuas::cli

int main(int argc, char** argv) {
  using cnuas::cli::Option;
  const std::vector<Option> options = cnuas::cli::lab_options_and({
      {.names = "--parent",
       .help = "For `cnuas up`: a socket on which to say that the lab is ready",
       .value_name = "FD"},
      {.names = "--temporary",
       .help = "For `cnuas run`: end when that socket closes",
       .kind = Option::Kind::kFlag},
  });
  return cnuas::cli::run_program("cnuasd",
                                 "Runs a lab in the foreground. `cnuas up` starts it in the background.",
                                 {{.options = options, .run = cnuas::cli::serve}}, argc, argv);
}
