#pragma once

#include <unistd.h>

#include <chrono>

#include "predict/scenario/scenario.h"

namespace cnuas::cli {

// One line on the terminal that is written over. The estimate supposes that all packets cost the same.
class Progress {
 public:
  Progress(const predict::Scenario& scenario, const predict::Simulation& simulation)
      : scenario_(scenario), simulation_(simulation), done_at_start_(share_done()) {}
  ~Progress() {
    if (shown_at_ != start_) fmt::print(stderr, "\r\033[K");
  }

  void show() {
    if (!on_terminal_ || Clock::now() - shown_at_ < std::chrono::milliseconds(250)) return;
    shown_at_ = Clock::now();
    const double done = share_done();
    const double elapsed = std::chrono::duration<double>(shown_at_ - start_).count();
    std::string estimate;
    if (done > done_at_start_) {
      const auto left =
          static_cast<std::int64_t>(std::min(1e9, elapsed * (1 - done) / (done - done_at_start_)));
      estimate = fmt::format(", about {}:{:02}:{:02} left", left / 3600, left / 60 % 60, left % 60);
    }
    fmt::print(stderr, "\r\033[K{:5.1f}%  {} simulated{}", 100 * done,
               predict::format_time(simulation_.now()), estimate);
  }

 private:
  using Clock = std::chrono::steady_clock;

  double share_done() const {
    const double by_packets =
        static_cast<double>(simulation_.traffic_so_far().data_packets) / (scenario_.planned_packets + 1);
    const double by_time =
        static_cast<double>(simulation_.now()) / (static_cast<double>(scenario_.duration) + 1);
    return std::min(1.0, std::max(by_packets, by_time));
  }

  const predict::Scenario& scenario_;
  const predict::Simulation& simulation_;
  const bool on_terminal_ = isatty(STDERR_FILENO) == 1;
  const double done_at_start_;
  const Clock::time_point start_ = Clock::now();
  Clock::time_point shown_at_ = start_;
};

}  // namespace cnuas::cli
