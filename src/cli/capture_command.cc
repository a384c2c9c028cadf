#include <fcntl.h>
#include <unistd.h>

#include <cstring>

#include "base/error.h"
#include "cli/guest_commands.h"
#include "cli/lab_commands.h"
#include "lab/capture.h"
#include "lab/client.h"
#include "os/process.h"

namespace cnuas::cli {
namespace {

os::Fd open_output(const std::string& path) {
  if (path == "-" && isatty(STDOUT_FILENO) != 0) {
    throw InputError("a capture is not text; give a file after -o, or pipe it to `tshark -r -`");
  }
  os::Fd file(path == "-" ? dup(STDOUT_FILENO)
                          : open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!file) throw InputError("{}: cannot be written: {}", path, std::strerror(errno));
  return file;
}

void write_all(const os::Fd& file, Bytes bytes) {
  while (!bytes.empty()) {
    bytes = bytes.subspan(os::checked(write(file.get(), bytes.data(), bytes.size()), "write the capture"));
  }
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
  dup2(open_output(*arguments.text("--out")).get(), STDOUT_FILENO);
  if (std::freopen("/dev/null", "r", stdin) == nullptr) throw Failure("cannot open /dev/null");
  put_cnuas_on_path();
  return exec_through_agent(blade, agent, again);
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
  const os::Fd file = open_output(path);

  bool started = false;
  const os::Fd stop = os::catch_stop_signals();
  const lab::CaptureProgress progress =
      lab::receive_capture(directory, request, stop.get(), [&](Bytes piece) {
        write_all(file, piece);
        if (!std::exchange(started, true)) fmt::print(stderr, "Capturing on {}; Ctrl-C ends it.\n", blade);
      });

  if (arguments.has("--json")) {
    fmt::print("{{\"frames\": {}, \"dropped\": {}}}\n", progress.frames, progress.dropped);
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
