#include "lab/blades/program_meter.h"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "lab/control/log.h"
#include "os/process.h"
#include "rdma/host/protocol.h"

namespace cnuas::lab {
namespace {

// The helper's side. A request is "sample", or a signal's number and a blade; each gets one line in reply.
class Helper {
 public:
  explicit Helper(const LabDirectory& directory)
      : mark_(fmt::format("{}={}", rdma::host::kBladeRootVariable, directory.blade("").native())) {}

  void serve() {
    prctl(PR_SET_NAME, "cnuas-meter");
    std::string request;
    for (char letter = 0; read(STDIN_FILENO, &letter, 1) == 1;) {
      if (letter != '\n') {
        request += letter;
        continue;
      }
      const std::string reply = (request == "sample" ? sample() : signal(request)) + "\n";
      send(STDIN_FILENO, reply.data(), reply.size(), 0);
      request.clear();
    }
  }

 private:
  std::map<pid_t, std::string> programs() const {
    std::map<pid_t, std::string> blades;
    for (const auto& [process, rest] : os::processes_with_environment(mark_)) {
      std::ifstream environment(fmt::format("/proc/{}/environ", process));
      for (std::string entry; std::getline(environment, entry, '\0');) {
        if (entry.starts_with(mark_)) blades[process] = entry.substr(mark_.size());
      }
    }
    return blades;
  }

  std::string sample() {
    const Instant now = std::chrono::steady_clock::now();
    const double seconds = std::chrono::duration<double>(now - std::exchange(sampled_, now)).count();
    std::map<pid_t, double> used;
    std::map<std::string, double> cores;
    for (const auto& [process, blade] : programs()) {
      used[process] = os::cpu_seconds_of(process);
      cores[blade] += std::max(0.0, used[process] - used_[process]) / seconds;
    }
    used_ = std::move(used);
    std::string reply;
    for (const auto& [blade, busy] : cores) reply += fmt::format("{} {} ", blade, busy);
    return reply;
  }

  std::string signal(const std::string& request) const {
    int number = 0;
    std::string wanted;
    std::istringstream(request) >> number >> wanted;
    std::string found;
    for (const auto& [process, blade] : programs()) {
      if (blade == wanted && kill(process, number) == 0) found = "found";
    }
    return found;
  }

  std::string mark_;
  Instant sampled_ = std::chrono::steady_clock::now();
  std::map<pid_t, double> used_;
};

}  // namespace

void ProgramMeter::start() {
  std::filesystem::create_directories(directory_.management());
  std::pair<os::Fd, os::Fd> ends = os::make_socket_pair(SOCK_STREAM);
  const os::ChildSpec spec{
      .directory = directory_.management(), .log = "meter.log", .input = ends.second.get(), .body = [this] {
        Helper(directory_).serve();
      }};
  process_.emplace(loop_, spec, [this](int status) {
    log_line(fmt::format("the meter of programs ended with status {}{}", status, process_->last_words()));
    while (!awaited_.empty()) take_reply("");
  });
  line_.emplace(loop_, std::move(ends.first),
                os::split_lines([this](std::string_view reply) { take_reply(reply); }));
}

void ProgramMeter::take_reply(std::string_view reply) {
  if (awaited_.empty()) return;
  const auto take = std::move(awaited_.front());
  awaited_.pop_front();
  take(reply);
}

void ProgramMeter::sample() {
  if (!awaited_.empty() || !is_running()) return;
  line_->send("sample\n");
  awaited_.emplace_back([this](std::string_view reply) {
    busy_cores_.clear();
    std::istringstream words{std::string(reply)};
    for (std::string blade; words >> blade;) words >> busy_cores_[blade];
  });
}

double ProgramMeter::busy_cores(const std::string& blade) const {
  const auto found = busy_cores_.find(blade);
  return found == busy_cores_.end() ? 0 : found->second;
}

void ProgramMeter::signal(const std::string& blade, int number, std::function<void(bool)> done) {
  if (!is_running()) return done(false);
  line_->send(fmt::format("{} {}\n", number, blade));
  awaited_.emplace_back([done = std::move(done)](std::string_view reply) { done(!reply.empty()); });
}

}  // namespace cnuas::lab
