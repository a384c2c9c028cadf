#include <unistd.h>

#include <chrono>
#include <csignal>
#include <filesystem>

#include "base/output_file.h"
#include "cli/sim_request.h"
#include "predict/report/reports.h"
#include "predict/report/simai_files.h"
#include "predict/scenario/checkpoint.h"

namespace cnuas::cli {
namespace {

using namespace predict;
using Clock = std::chrono::steady_clock;

constexpr int kMaxWorkers = 256;

volatile std::sig_atomic_t stop_signal = 0;

// The first signal ends the run with what it has, and a second one ends the program.
void stop_on_signals() {
  struct sigaction action {};
  action.sa_handler = [](int signal) { stop_signal = signal; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

// One line on the terminal that is written over. The estimate supposes that all packets cost the same.
class Progress {
 public:
  Progress(const Scenario& scenario, const Simulation& simulation)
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
    fmt::print(stderr, "\r\033[K{:5.1f}%  {} simulated{}", 100 * done, format_time(simulation_.now()),
               estimate);
  }

 private:
  double share_done() const {
    const double by_packets =
        static_cast<double>(simulation_.traffic_so_far().data_packets) / (scenario_.planned_packets + 1);
    const double by_time =
        static_cast<double>(simulation_.now()) / (static_cast<double>(scenario_.duration) + 1);
    return std::min(1.0, std::max(by_packets, by_time));
  }

  const Scenario& scenario_;
  const Simulation& simulation_;
  const bool on_terminal_ = isatty(STDERR_FILENO) == 1;
  const double done_at_start_;
  const Clock::time_point start_ = Clock::now();
  Clock::time_point shown_at_ = start_;
};

// All opened before the run, so that a bad path does not cost its result.
struct Outputs {
  explicit Outputs(const Arguments& arguments) {
    if (const auto directory = arguments.text("--out")) {
      std::error_code error;
      std::filesystem::create_directories(*directory, error);
      if (error) throw InputError("{}: cannot be made a directory: {}", *directory, error.message());
      fct.emplace(*directory + "/fct.txt");
      end_to_end.emplace(*directory + "/ncclFlowModel_EndToEnd.csv");
    }
    for (const auto& [option, file] :
         {std::pair{"--report", &report}, {"--perfetto", &perfetto}, {"--checkpoint", &checkpoint}}) {
      if (const auto path = arguments.text(option)) file->emplace(*path);
    }
  }

  void finish(const Scenario& scenario, Simulation& simulation, const Result& result) {
    const auto fill = [](std::optional<OutputFile>& file, auto make_text) {
      if (!file) return;
      file->write(make_text());
      file->commit();
    };
    fill(checkpoint, [&] { return make_checkpoint(scenario, simulation); });
    if (fct) fct->commit();
    if (scenario.workload && result.finish_by_rank[0] != kNoTime) {
      fill(end_to_end, [&] { return end_to_end_csv(*scenario.workload, scenario.experiment.plan, result); });
    } else if (scenario.workload && end_to_end) {
      fmt::print(stderr,
                 "note: no EndToEnd file was written, because it describes rank 0, which has not finished\n");
    }
    fill(report, [&] { return html_report(scenario, result); });
    fill(perfetto, [&] { return perfetto_trace(scenario, result); });
  }

  std::optional<OutputFile> fct, end_to_end, report, perfetto, checkpoint;
};

Result simulate(const Scenario& scenario, Simulation& simulation, std::optional<OutputFile>& fct) {
  Progress progress(scenario, simulation);
  Simulation::Observers observers{.on_progress = [&](Nanos) {
    progress.show();
    return stop_signal == 0;
  }};
  std::optional<FctFormatter> formatter;
  if (fct) {
    formatter.emplace(scenario.experiment);
    observers.on_flow = [&](const Flow& flow, Nanos acknowledged) {
      fct->write(formatter->line(flow, acknowledged));
    };
  }
  stop_on_signals();
  return simulation.run(scenario.duration, observers);
}

int run(const Arguments& arguments) {
  // Workers meet thousands of times a second, so more of them than cores would only slow the run.
  const auto workers =
      std::min<std::int64_t>(arguments.integer("--workers", 1, kMaxWorkers).value_or(1), usable_cores());
  const EngineOptions options{.workers = static_cast<unsigned>(workers),
                              .shortcuts = !arguments.has("--no-shortcuts"),
                              .keep_history = arguments.has("--report")};
  const Scenario scenario = load_scenario(read_request(arguments));
  for (const std::string& note : scenario.notes) fmt::print(stderr, "note: {}\n", note);
  Simulation simulation(scenario.experiment, options);
  if (const auto path = arguments.text("--resume")) {
    restore_checkpoint(*path, scenario, simulation);
    if (scenario.duration <= simulation.now()) {
      throw InputError("{}: is already at {}, and the duration is {}; give a later one with --duration",
                       *path, format_time(simulation.now()), format_time(scenario.duration));
    }
  }
  Outputs outputs(arguments);
  const Result result = simulate(scenario, simulation, outputs.fct);

  if (arguments.has("--json")) {
    fmt::print("{}", json_summary(scenario, result));
  } else {
    const std::string record = manifest(scenario, result);
    fmt::print("{}{}{}", record, record.empty() ? "" : "\n", text_summary(scenario, result));
  }
  std::fflush(stdout);
  outputs.finish(scenario, simulation, result);
  if (result.status == Result::Status::kStuck) throw Failure("the run is stuck: {}", result.stuck_reason);
  if (result.status == Result::Status::kStopped && stop_signal != 0)
    throw Failure("interrupted at {}", format_time(result.end));
  return 0;
}

}  // namespace

Command sim_run_command() {
  using Kind = Option::Kind;
  return {"sim run", "Run a scenario, or a trace with SimAI's options and AS_* variables",
          request_options({
              {"-t,--workers", "Threads to simulate on; the result is the same", Kind::kValue, false, "N"},
              {"--json", "Print the result as one JSON object", Kind::kFlag},
              {"--out", "Write SimAI's EndToEnd and FCT files here", Kind::kValue, false, "DIR"},
              {"--report", "Write a self-contained HTML report", Kind::kValue, false, "FILE"},
              {"--perfetto", "Write a trace that Perfetto opens", Kind::kValue, false, "FILE"},
              {"--checkpoint", "Save the state when the run stops: at its duration, or on Ctrl-C",
               Kind::kValue, false, "FILE"},
              {"--resume", "Go on from a checkpoint of the same inputs", Kind::kValue, false, "FILE"},
          }),
          run};
}

}  // namespace cnuas::cli
