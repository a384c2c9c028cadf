// `cnuas launch`: one rank of a job on each accelerator.
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <random>
#include <set>
#include <sstream>

#include "base/error.h"
#include "cli/kit/command.h"
#include "cli/launch/launch_recording.h"
#include "gpu/ccl/settings.h"
#include "lab/control/client.h"
#include "lab/control/gpu_operations.h"
#include "lab/control/lab_operations.h"
#include "os/process.h"

namespace cnuas::cli {
namespace {

namespace ccl = gpu::ccl;

// After one rank has failed, the others get this long to say why, and as long again to obey SIGTERM.
constexpr unsigned kGraceSeconds = 10;

struct Seat {
  std::string blade;
  int gpu = 0;
};

std::vector<Seat> find_seats(const lab::LabDirectory& directory, const Arguments& arguments) {
  std::string names = arguments.text("--blades").value_or("");
  std::replace(names.begin(), names.end(), ',', ' ');
  std::istringstream words(names);
  std::vector<NamedValues> questions;
  std::set<std::string> named;
  for (std::string word; words >> word;) {
    for (const std::string& name : lab::blades_in_range(directory, word)) {
      if (!named.insert(name).second) throw InputError("--blades names {} twice", name);
      questions.push_back({{"blade", name}});
    }
  }
  if (questions.empty() && arguments.has("--blades"))
    throw InputError("--blades names no blade; write it as in --blades a0,b0");
  if (questions.empty()) questions.emplace_back();
  std::vector<Seat> seats;
  for (const NamedValues& question : questions) {
    const auto answer = lab::call<lab::AcceleratorList>(directory, "gpu", question);
    for (const lab::AcceleratorStatus& found : answer.accelerators)
      seats.push_back({found.blade, static_cast<int>(found.gpu)});
  }
  const std::size_t wanted = arguments.integer("-n", 1, ccl::kMaxRanks)
                                 .value_or(std::clamp<std::size_t>(seats.size(), 1, ccl::kMaxRanks));
  if (wanted > seats.size()) {
    throw InputError(
        "{} ranks need an accelerator each, and there are {}; use fewer, or set `count` in the lab's "
        "[accelerators]",
        wanted, seats.size());
  }
  seats.resize(wanted);
  return seats;
}

class Job {
 public:
  Job() {
    sigemptyset(&awaited_);
    for (const int signal : {SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGTERM}) sigaddset(&awaited_, signal);
    sigprocmask(SIG_BLOCK, &awaited_, &original_);
  }

  void start(const Seat& seat, const std::map<std::string, std::string>& variables,
             std::vector<std::string> command) {
    command.insert(command.begin(), {os::find_beside_us("cnuas"), "exec", seat.blade, "--"});
    const std::size_t rank = running_.size();
    const pid_t child = os::fork_child([&] {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      sigprocmask(SIG_SETMASK, &original_, nullptr);
      for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
      if (rank != 0) dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
      os::exec_command(command);
    });
    running_[child] = fmt::format("rank {} (on {})", rank, seat.blade);
  }

  // Gives the status of the first rank that failed.
  int wait() {
    while (!running_.empty()) {
      siginfo_t cause{};
      const int signal = sigwaitinfo(&awaited_, &cause);
      if (signal == SIGCHLD) {
        reap();
      } else if (signal == SIGALRM) {
        fmt::print(stderr, "cnuas: ending the ranks that still run\n");
        send_all(std::exchange(next_measure_, SIGKILL));
        alarm(kGraceSeconds);
      } else if (signal > 0 && cause.si_code != SI_KERNEL) {
        send_all(signal);  // what comes from the terminal has reached them already
      }
    }
    return status_;
  }

 private:
  void reap() {
    int outcome = 0;
    for (pid_t child = 0; (child = waitpid(-1, &outcome, WNOHANG)) > 0; running_.erase(child)) {
      if (outcome == 0 || status_ != 0) continue;
      status_ = os::shell_status(outcome);
      fmt::print(stderr, "cnuas: {} ended with status {}\n", running_[child], status_);
      alarm(kGraceSeconds);
    }
  }

  void send_all(int signal) const {
    for (const auto& rank : running_) kill(rank.first, signal);
  }

  sigset_t awaited_{}, original_{};
  std::map<pid_t, std::string> running_;
  int status_ = 0;
  int next_measure_ = SIGTERM;
};

int launch(const Arguments& arguments) {
  const auto directory = lab::LabDirectory::from_environment();
  const std::vector<Seat> seats = find_seats(directory, arguments);
  const double scale = arguments.number("--compute-scale", 0, 1e6).value_or(0);
  std::optional<LaunchRecording> recording;
  if (const auto file = arguments.text("--record")) recording.emplace(*file, seats.size());
  if (!recording && arguments.has("--compute-scale"))
    throw InputError("--compute-scale changes a trace; add --record FILE");

  // Below the ephemeral ports, and different for jobs that run side by side.
  const std::string rendezvous = fmt::format(
      "{}:{}", lab::call<lab::AdapterStatus>(directory, "addr", {{"blade", seats.front().blade}}).address,
      20000 + getpid() % 12000);
  const std::string size = std::to_string(seats.size());
  unsetenv(ccl::kRecordVariable);
  // In the environment, which other users cannot read.
  std::random_device random;
  setenv(ccl::kSecretVariable, fmt::format("{:08x}{:08x}", random(), random()).c_str(), 1);
  Job job;
  for (std::size_t rank = 0; rank < seats.size(); ++rank) {
    std::map<std::string, std::string> variables{{ccl::kRankVariable, std::to_string(rank)},
                                                 {ccl::kSizeVariable, size},
                                                 {"RANK", std::to_string(rank)},
                                                 {"WORLD_SIZE", size},
                                                 {"LOCAL_RANK", "0"},
                                                 {ccl::kRendezvousVariable, rendezvous},
                                                 {"CUDA_VISIBLE_DEVICES", std::to_string(seats[rank].gpu)}};
    if (recording) variables[ccl::kRecordVariable] = recording->notes_path(rank);
    job.start(seats[rank], variables, arguments.list("COMMAND"));
  }
  const int status = job.wait();
  if (recording && status == 0) recording->write_traces(scale);
  if (recording && status != 0) fmt::print(stderr, "cnuas: no trace was written, because the job failed\n");
  return status;
}

}  // namespace
}  // namespace cnuas::cli

int main(int argc, char** argv) {
  const cnuas::cli::Command command{
      "launch",
      "Start one rank of a program on each accelerator",
      {{.names = "-n", .help = "How many ranks; by default one for every accelerator", .value_name = "N"},
       {.names = "--blades",
        .help = "Use these blades' accelerators, in this order",
        .value_name = "a0-a3,b0"},
       {.names = "--record",
        .help = "Write the job's communication for cnuas sim: Chakra in FILE.RANK.et, and AICB in FILE",
        .value_name = "FILE"},
       {.names = "--compute-scale",
        .help = "Take the emulator's times, multiplied by this, as compute (0: none)",
        .value_name = "FACTOR"},
       {"COMMAND", "A program and its arguments, after --", cnuas::cli::Option::Kind::kCommand}},
      cnuas::cli::launch};
  return cnuas::cli::run_part({command}, argc, argv);
}
