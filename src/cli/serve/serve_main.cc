// `cnuas serve`: REST, live events, metrics and the web UI, until it is interrupted.
#include <poll.h>

#include "api/guard.h"
#include "api/site.h"
#include "base/error.h"
#include "base/json.h"
#include "base/spelling.h"
#include "base/text_file.h"
#include "cli/lab/lab_commands.h"
#include "os/process.h"
#include "os/program.h"
#include "predict/facility/scene.h"
#include "predict/facility/web_scene.h"
#include "predict/formats/escape.h"

namespace cnuas::cli {
namespace {

std::filesystem::path reports_folder(const Arguments& arguments) {
  const std::string folder = arguments.text("--reports").value_or(".");
  if (!std::filesystem::is_directory(folder))
    throw InputError("--reports is {}, which is not a folder", quote_word(folder));
  return std::filesystem::canonical(folder);
}

// /campus says whether there is one. The scene and the code that draws it are large, so they are fetched only
// by its view.
void add_campus(api::Site& site, const std::optional<std::string>& file) {
  using namespace predict::facility;
  constexpr std::size_t kMaxViewerBytes = 16 << 20;
  const auto add = [&](const char* path, const char* type, const std::string& body) {
    site.add_page(path, [type, body](const api::Request&) { return api::Response{type, body}; });
  };
  if (!file) return add("/campus", "application/json", "{\"name\": null}\n");
  const Campus campus = read_campus(read_toml_file(*file));
  add("/campus", "application/json", fmt::format("{{\"name\": {}}}\n", predict::json_string(campus.name)));
  add("/campus/scene", "application/json", to_json(web_scene(campus, build_scene(campus))) + "\n");
  add("/campus/viewer.js", "text/javascript; charset=utf-8",
      read_file(os::find_beside_us("../lib/cnuas/web/viewer.js"), kMaxViewerBytes));
}

void announce(const Arguments& arguments, std::uint16_t port, const std::string& token) {
  const std::string address = fmt::format("http://127.0.0.1:{}/?token={}", port, token);
  if (arguments.has("--json")) {
    fmt::print("{{\"url\": \"{}\", \"port\": {}, \"token\": \"{}\"}}\n", address, port, token);
  } else {
    fmt::print("{}\n", address);
  }
  os::flush_standard_output();
  fmt::print(stderr, "Open that address in a browser. Its token runs programs as you. Ctrl-C ends this.\n");
}

int serve(const Arguments& arguments) {
  const auto port = static_cast<std::uint16_t>(arguments.integer("--port", 0, UINT16_MAX).value_or(0));
  api::Site site(lab::LabDirectory::from_environment(), api::choose_token());
  api::add_user_interface(site);
  api::add_reports(site, reports_folder(arguments));
  add_campus(site, arguments.text("--campus"));

  const os::Fd stop = os::catch_stop_signals();
  const http::Server server = api::start_server(port, site.handlers());
  announce(arguments, server.port(), site.token());
  pollfd stopped{stop.get(), POLLIN, 0};
  while (poll(&stopped, 1, -1) <= 0) continue;
  return 0;
}

}  // namespace
}  // namespace cnuas::cli

int main(int argc, char** argv) {
  using namespace cnuas::cli;
  const Command command{
      "serve",
      "Serve the web UI, REST and metrics on loopback",
      {{.names = "--port", .help = "The TCP port, if not any that is free", .value_name = "N"},
       {.names = "--reports",
        .help = "Where simulation reports and scenarios are, if not here",
        .value_name = "DIR"},
       {.names = "--campus", .help = "A campus to show in 3D", .value_name = "FILE"},
       kJsonOption},
      serve};
  return run_part({command}, argc, argv);
}
