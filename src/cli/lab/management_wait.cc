#include "cli/lab/management_wait.h"

#include <thread>

#include "base/error.h"
#include "lab/control/client.h"
#include "lab/control/shelf_operations.h"

namespace cnuas::cli {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Since the last sign of progress. It is many times what Renode or an AST2600 takes on a busy machine.
constexpr auto kPatience = 300s;
constexpr auto kSilentFor = 8s;

void wait_for_parts(const lab::LabDirectory& directory) {
  const Clock::time_point began = Clock::now();
  Clock::time_point progressed = began;
  bool explained = false;
  for (std::vector<std::string> last;; std::this_thread::sleep_for(20ms)) {
    const std::vector<std::string> awaited = lab::call<lab::Readiness>(directory, "shelf readiness").awaited;
    if (awaited.empty()) return;
    if (std::exchange(last, awaited) != awaited) progressed = Clock::now();
    const std::string parts =
        awaited[0] + (awaited.size() > 1 ? fmt::format(" and {} more", awaited.size() - 1) : "");
    if (Clock::now() > progressed + kPatience) throw Failure("{} did not start", parts);
    if (Clock::now() > began + kSilentFor && !std::exchange(explained, true)) {
      fmt::print(stderr, "cnuas: waiting for {}\n", parts);
    }
  }
}

}  // namespace

void await_management(const lab::LabDirectory& directory, bool temporary) {
  try {
    wait_for_parts(directory);
  } catch (const std::exception&) {
    lab::stop_daemon(directory, temporary);
    throw;
  }
}

}  // namespace cnuas::cli
