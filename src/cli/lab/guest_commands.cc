#include "cli/lab/guest_commands.h"

#include <pwd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <deque>
#include <fstream>
#include <set>
#include <thread>

#include "base/error.h"
#include "cli/lab/lab_commands.h"
#include "cli/lab/operation_commands.h"
#include "lab/control/client.h"
#include "lab/control/command_results.h"
#include "os/process.h"
#include "os/program.h"

namespace cnuas::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using lab::LabDirectory;
using Names = std::set<std::string>;

// Many times what a boot takes without KVM on a busy machine.
constexpr auto kPatiencePerGuest = 180s;
constexpr std::size_t kLastLines = 25;

std::string variable_or(const char* name, const std::string& fallback) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : fallback;
}

// /dev/kvm can be there and still hang a guest, on a virtual machine whose processor has no support.
bool kvm_works() {
  if (access("/dev/kvm", R_OK | W_OK) != 0 || !variable_or("CNUAS_NO_KVM", "").empty()) return false;
  std::ifstream processors("/proc/cpuinfo");
  for (std::string word; processors >> word;) {
    if (word == "vmx" || word == "svm") return true;
  }
  return false;
}

NamedValues describe_qemu() {
  std::string qemu = variable_or("CNUAS_QEMU", "qemu-system-x86_64");
  if (qemu.find('/') != std::string::npos) qemu = fs::absolute(qemu);
  // Asking for the list of all devices would load every one of QEMU's modules.
  const os::CommandResult vfio_user = os::run_command({qemu, "-device", "vfio-user-pci,help"});
  if (vfio_user.status > 1) {
    throw Failure("{}guests need QEMU; install the package qemu-system-x86, or name another in CNUAS_QEMU",
                  vfio_user.output);
  }
  return {{"qemu", qemu},
          {"vfio_user", vfio_user.output.find("socket=") != std::string::npos},
          {"kvm", kvm_works()}};
}

// Never a shared directory, where another user could leave an image for us to boot.
std::string home() {
  const passwd* account = getpwuid(geteuid());
  return variable_or("HOME", account != nullptr ? account->pw_dir : "/nonexistent");
}

// The script shows its progress, and the reason if it fails, on our standard error.
std::string build_image(const std::string& kernel) {
  const std::string user_cache = variable_or("XDG_CACHE_HOME", home() + "/.cache");
  const fs::path cache =
      fs::weakly_canonical(fs::absolute(variable_or("CNUAS_CACHE", user_cache + "/cnuas")));
  const fs::path script = os::find_beside_us("../lib/cnuas/guest/image/build.sh");
  std::pair<os::Fd, os::Fd> ends = os::make_socket_pair(SOCK_STREAM);
  const pid_t child = os::fork_child([&] {
    dup2(ends.second.get(), STDOUT_FILENO);
    os::exec_command({script, cache / "guest", kernel});
  });
  ends.second = os::Fd();
  std::string image;
  for (char letter = 0; read(ends.first.get(), &letter, 1) == 1 && letter != '\n';) image += letter;
  if (os::wait_for_exit(child) != 0) throw Failure("the guests' image could not be made");
  return image;
}

std::string last_lines(const std::string& path) {
  std::deque<std::string> lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    std::erase_if(line, [](char letter) { return std::iscntrl(static_cast<unsigned char>(letter)) != 0; });
    if (!line.empty()) lines.push_back(line);
    if (lines.size() > kLastLines) lines.pop_front();
  }
  std::string text;
  for (const std::string& line : lines) text += "\n  " + line;
  return text;
}

[[noreturn]] void explain_failed_boot(const LabDirectory& directory, const std::string& blade,
                                      const char* what) {
  const auto files = lab::call<lab::ConsoleFiles>(directory, "blade console", {{"blade", blade}});
  const std::string console = last_lines(files.log);
  const std::string qemu = last_lines(files.qemu_log);
  throw Failure("blade {} {}. {}{}{}{}", blade, what,
                console.empty() ? "Its console is empty." : "The last lines on its console:", console,
                qemu.empty() ? "" : "\nQEMU said:", qemu);
}

// Returns when each of the blades has left the state.
void wait_while(const LabDirectory& directory, const std::string& state, Names blades) {
  const auto deadline = std::chrono::steady_clock::now() + kPatiencePerGuest * blades.size();
  for (; !blades.empty(); std::this_thread::sleep_for(20ms)) {
    const auto listed = lab::call<lab::BladeList>(directory, "blade list");
    for (const lab::BladeMachine& blade : listed.blades) {
      if (blade.state.word() == state || blades.erase(blade.blade) == 0) continue;
      if (state == "booting" && blade.state != "running")
        explain_failed_boot(directory, blade.blade, "stopped while it was booting");
    }
    if (!blades.empty() && std::chrono::steady_clock::now() > deadline)
      explain_failed_boot(directory, *blades.begin(), "does not answer");
  }
}

// With no name, every guest.
void boot(const LabDirectory& directory, const std::optional<std::string>& name) {
  std::map<std::string, std::vector<std::string>> by_kernel;
  const auto listed = lab::call<lab::BladeList>(directory, "blade list");
  for (const lab::BladeMachine& blade : listed.blades) {
    if (blade.mode != "host" && (!name || blade.blade == *name))
      by_kernel[blade.kernel.value_or("")].push_back(blade.blade);
  }
  if (by_kernel.empty()) return;

  NamedValues arguments = describe_qemu();
  std::error_code deleted;
  const fs::path work = fs::current_path(deleted);
  arguments["work"] = deleted ? "/" : work.native();
  Names booting;
  for (const auto& [kernel, blades] : by_kernel) {
    arguments["image"] = build_image(kernel);
    for (const std::string& blade : blades) {
      arguments["blade"] = blade;
      lab::call(directory, "blade start", arguments);
      booting.insert(blade);
    }
  }
  fmt::print(stderr, "cnuas: booting {}{}\n",
             booting.size() == 1 ? *booting.begin() : fmt::format("{} guests", booting.size()),
             *arguments.flag("kvm") ? "" : ", without KVM");
  wait_while(directory, "booting", booting);
}

int change_power(const Arguments& arguments, bool stop, bool start) {
  const LabDirectory directory = LabDirectory::from_environment();
  const std::string blade = *arguments.text("BLADE");
  // Asking for the console refuses a blade that is no guest.
  lab::call(directory, stop ? "blade stop" : "blade console", {{"blade", blade}});
  wait_while(directory, "stopping", {blade});
  if (start) boot(directory, blade);
  const char* state = start ? "running" : "stopped";
  report(arguments, lab::BladePowerState{blade, state}, fmt::format("Blade {} is {}.\n", blade, state));
  return 0;
}

int show_console(const Arguments& arguments) {
  const auto files = lab::call<lab::ConsoleFiles>(LabDirectory::from_environment(), "blade console",
                                                  {{"blade", *arguments.text("BLADE")}});
  std::ifstream file(files.log);
  std::string log(std::istreambuf_iterator<char>(file), {});
  // The shell there asks where the cursor is, and the user's terminal would type the answer.
  constexpr std::string_view kCursorQuery = "\x1B[6n";
  for (std::size_t at = 0; (at = log.find(kCursorQuery, at)) != std::string::npos;)
    log.erase(at, kCursorQuery.size());
  fmt::print("{}{}", log, arguments.has("--attach") || log.ends_with('\n') ? "" : "\n");
  os::flush_standard_output();
  if (arguments.has("--attach")) attach_terminal(files.socket);
  return 0;
}

}  // namespace

void boot_guests(const LabDirectory& directory, bool temporary) {
  try {
    boot(directory, std::nullopt);
  } catch (const std::exception&) {
    lab::stop_daemon(directory, temporary);
    throw;
  }
}

void add_guest_commands(std::vector<Command>& commands) {
  const Option blade{.names = "BLADE", .help = "A guest blade's name, such as a0", .required = true};
  const auto add = [&](const char* path, const char* summary, bool stop, bool start) {
    commands.push_back({path, summary, {blade, kJsonOption}, [stop, start](const Arguments& arguments) {
                          return change_power(arguments, stop, start);
                        }});
  };
  add("blade start", "Boot a guest, and return when it is ready for commands", false, true);
  add("blade stop", "Cut a guest's power", true, false);
  add("blade reset", "Cut a guest's power and boot it again", true, true);
  commands.push_back(
      {"blade console",
       "Print what a guest has written to its console",
       {blade, {"--attach", "Then type at the shell there, until Ctrl-]", Option::Kind::kFlag}},
       show_console});
}

}  // namespace cnuas::cli
