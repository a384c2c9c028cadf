#include <unistd.h>

#include "base/error.h"
#include "base/json.h"
#include "base/output_file.h"
#include "cli/lab/guest_commands.h"
#include "cli/lab/lab_commands.h"
#include "lab/control/capture.h"
#include "lab/control/client.h"
#include "lab/control/command_results.h"
#include "os/process.h"

namespace cnuas::cli {
namespace {

OutputFile open_output(const std::string& path) {
  if (path == "-" && isatty(STDOUT_FILENO) != 0) {
    throw InputError("a capture is not text; give a file after -o, or pipe it to `tshark -r -`");
  }
  return OutputFile(path == "-" ? "/dev/stdout" : path);
}

// Frames that have arrived are kept however the capture ends. One that never began costs no older file.
void record(const std::string& path, const std::function<void(const OutputSink&)>& receive) {
  OutputFile file = open_output(path);
  bool began = false;
  const auto append = [&](std::string_view piece) {
    file.write(piece);
    file.show_progress();
    began = true;
  };
  write_each({[&] { receive(append); },
              [&] {
                if (began) file.commit();
              }});
}

// The same command runs on the blade's host, and its output comes back into the file.
int capture_on_another_host(const lab::LabDirectory& directory, const Arguments& arguments) {
  const std::string blade = *arguments.text("BLADE");
  if (arguments.has("--json"))
    throw InputError("{} is on another host, whose captures have no --json; leave that out", blade);
  std::vector<std::string> again{"cnuas", "capture", blade, "--out=-"};
  for (const char* option : {"--count", "--device"}) {
    if (const auto value = arguments.text(option)) again.push_back(fmt::format("{}={}", option, *value));
  }
  const lab::Agent agent = lab::enter_blade(directory, blade).value_or(lab::Agent());
  if (std::freopen("/dev/null", "r", stdin) == nullptr) throw Failure("cannot open /dev/null");
  put_cnuas_on_path();
  int status = 0;
  record(*arguments.text("--out"),
         [&](const OutputSink& append) { status = exec_through_agent(blade, agent, again, append); });
  return status;
}

int capture(const Arguments& arguments) {
  const std::string blade = *arguments.text("BLADE");
  const std::string path = *arguments.text("--out");
  if (path == "-" && arguments.has("--json"))
    throw InputError("--json and -o - both want standard output; drop one");
  const auto count = static_cast<std::uint64_t>(arguments.integer("--count", 1, INT64_MAX).value_or(0));
  const lab::LabDirectory directory = lab::LabDirectory::from_environment();
  const auto adapter = lab::adapter_to_capture(directory, blade, arguments.text("--device"));
  if (!adapter) return capture_on_another_host(directory, arguments);
  const lab::CaptureRequest request{*adapter, count};

  bool started = false;
  lab::CaptureProgress progress;
  record(path, [&](const OutputSink& append) {
    const os::Fd stop = os::catch_stop_signals();
    progress = lab::receive_capture(directory, request, stop.get(), [&](Bytes piece) {
      append({reinterpret_cast<const char*>(piece.data()), piece.size()});
      if (!std::exchange(started, true)) fmt::print(stderr, "Capturing on {}; Ctrl-C ends it.\n", blade);
    });
  });

  if (arguments.has("--json")) {
    fmt::print("{}\n", to_json(lab::CaptureTotals{progress.frames, progress.dropped}));
  } else {
    fmt::print(stderr, "{} frames captured, {} dropped{}\n", progress.frames, progress.dropped,
               progress.dropped == 0 ? "" : " because the file was written too slowly (the wire lost none)");
  }
  if (progress.finished == 0)
    throw Failure("the lab went away during the capture; the file is valid up to then");
  return 0;
}

}  // namespace

void add_capture_command(std::vector<Command>& commands) {
  commands.push_back(
      {"capture",
       "Write what a blade sends and receives to a pcap file",
       {{.names = "BLADE", .help = "A blade's name, such as a0", .required = true},
        {.names = "-o,--out",
         .help = "The file, or - for standard output",
         .required = true,
         .value_name = "FILE"},
        {.names = "-c,--count", .help = "Stop after this many frames", .value_name = "N"},
        {.names = "--device", .help = "One of the blade's adapters, if not rxe0", .value_name = "NAME"},
        kJsonOption},
       capture});
}

}  // namespace cnuas::cli
