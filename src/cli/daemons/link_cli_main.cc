// cnuaslink-cli: the management socket of a CnuasLink switch, from a terminal.
#include <algorithm>

#include "base/error.h"
#include "base/json.h"
#include "cli/kit/command.h"
#include "gpu/link/reports.h"
#include "os/line_server.h"

namespace cnuas::cli {
namespace {

namespace link = gpu::link;

const Option kRunDirectory{
    .names = "--run-dir", .help = "The switch's directory (/var/run/cnuaslink)", .value_name = "DIR"};

// Gives the switch's reply, unless that is a refusal.
std::string ask(const std::filesystem::path& directory, const NamedValues& request) {
  std::string reply;
  try {
    reply =
        os::LineClient(directory / link::kManagementSocket).ask(to_json(request), std::chrono::seconds(30));
  } catch (const std::system_error& error) {
    throw Failure("no switch answers in {} ({}); start cnuasgpu-link-switchd, or give its --run-dir",
                  directory.native(), error.code().message());
  }
  const NamedValues members = read_named_values(reply).value_or(NamedValues());
  if (members.text("status") != "ok")
    throw InputError("{}", members.text("reason").value_or("the switch refused"));
  return reply;
}

// A request with "enabled" in it takes a port too.
template <typename Result>
Command command(const char* word, const char* summary, const NamedValues& request,
                std::string (*render)(const Result&)) {
  Command made{word, summary, {kRunDirectory, {"--json", "Print the switch's reply", Option::Kind::kFlag}}};
  if (request.contains("enabled"))
    made.options.push_back({.names = "PORT", .help = "The port's number", .required = true});
  made.run = [request, render](const Arguments& arguments) {
    NamedValues whole = request;
    if (whole.contains("enabled")) whole["port"] = *arguments.integer("PORT", 0, UINT16_MAX);
    const auto reply = from_json<link::Granted<Result>>(
        ask(arguments.text("--run-dir").value_or(link::kDefaultRunDirectory), whole));
    fmt::print("{}",
               arguments.has("--json") ? to_json(reply, JsonLayout::kIndented) + "\n" : render(reply.result));
    return 0;
  };
  return made;
}

std::vector<Command> commands() {
  const NamedValues status{{"cmd", "port_status"}};
  const auto link_state = [](bool enabled) {
    return NamedValues{{"cmd", "set_link_state"}, {"enabled", enabled}};
  };
  return {command("ports", "Show each port's state and traffic", status, link::render_ports),
          command("counters", "Show each counter that is not zero", status, link::render_counters),
          command("fdb", "Show the GPU ids that have been learned", {{"cmd", "fdb"}}, link::render_fdb),
          command("down", "Disable a port", link_state(false), link::render_link_state),
          command("up", "Enable a port", link_state(true), link::render_link_state),
          command("telemetry", "Print the counters as OpenTelemetry JSON", {{"cmd", "telemetry"}},
                  link::render_telemetry)};
}

}  // namespace
}  // namespace cnuas::cli

int main(int argc, char** argv) {
  // The directory may also come before the command's word.
  if (argc > 3 && argv[1] == cnuas::cli::kRunDirectory.names) std::rotate(argv + 1, argv + 3, argv + 4);
  return cnuas::cli::run_program("cnuaslink-cli", "Manages a CnuasLink switch.", cnuas::cli::commands(), argc,
                                 argv);
}
