#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>

#include "cli/kit/output_option.h"
#include "cli/sim/sim_progress.h"
#include "cli/sim/sim_request.h"
#include "predict/report/analysis.h"
#include "predict/report/reports.h"
#include "predict/report/simai_files.h"
#include "predict/scenario/checkpoint.h"

namespace cnuas::cli {
namespace {

using namespace predict;
using Clock = std::chrono::steady_clock;

constexpr int kMaxWorkers = 256;
constexpr const char* kFctName = "/fct.txt";
constexpr const char* kEndToEndName = "/ncclFlowModel_EndToEnd.csv";

std::atomic<Clock::time_point> first_signal_at;
std::atomic<bool> files_are_saved;

bool was_told_to_stop() { return first_signal_at.load() != Clock::time_point(); }

// The first signal ends the run with what it has, and a later Ctrl-C ends the program, as any does once only
// the summary is left. One event often sends several at once: `timeout` signals us and then our group, and
// both the shell and the kernel report a hang-up.
void note_stop_signal(int signal) {
  const Clock::time_point now = Clock::now();
  if (!was_told_to_stop()) first_signal_at = now;
  if ((signal == SIGINT || files_are_saved) && now - first_signal_at.load() > std::chrono::seconds(1))
    os::die_of(signal);
}

void stop_on_signals() {
  for (const int signal : {SIGHUP, SIGINT, SIGTERM, SIGXCPU}) {
    // Under nohup, the run goes on.
    if (std::signal(signal, note_stop_signal) == SIG_IGN && signal == SIGHUP) std::signal(signal, SIG_IGN);
  }
}

void check_output_paths(const Arguments& arguments, const Request& request) {
  std::vector<NamedPath> outputs;
  if (const auto directory = arguments.text("--out"))
    outputs = {
        {"--out", *directory}, {"--out", *directory + kFctName}, {"--out", *directory + kEndToEndName}};
  for (const char* option : {"--report", "--perfetto"}) {
    if (const auto path = arguments.text(option)) outputs.push_back({option, *path});
  }
  // Only a later checkpoint may replace the one that is resumed.
  if (const auto path = arguments.text("--resume")) refuse_overwriting({*path}, outputs);
  if (const auto path = arguments.text("--checkpoint")) outputs.push_back({"--checkpoint", *path});
  refuse_overwriting(input_files(request), outputs);
}

// Keeps what the run logged before its checkpoint. Later lines are from an earlier resumption, and come
// again.
void continue_log(const std::string& path, const Simulation& resumed, OutputFile& log) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent)) return;
  std::ifstream old(path);
  std::optional<Nanos> last_kept;
  for (std::string line; std::getline(old, line);) {
    const Nanos time = acknowledged_at(line).value_or(-1);
    if (time >= resumed.now()) break;
    log.write(line + '\n');
    last_kept = time;
  }
  if (last_kept && last_kept != resumed.last_ack())
    throw InputError(
        "{}: does not lead up to this checkpoint, so it cannot be continued; give --out another directory",
        path);
}

// All opened before the run, so that a bad path does not cost its result.
struct Outputs {
  explicit Outputs(const Arguments& arguments) {
    if (const auto directory = arguments.text("--out")) {
      std::error_code error;
      std::filesystem::create_directories(*directory, error);
      if (error) throw InputError("{}: cannot be made a directory: {}", *directory, error.message());
      fct.emplace(*directory + kFctName);
      end_to_end.emplace(*directory + kEndToEndName);
    }
    for (const auto& [option, file] :
         {std::pair{"--report", &report}, {"--perfetto", &perfetto}, {"--checkpoint", &checkpoint}}) {
      if (const auto path = arguments.text(option)) file->emplace(*path);
    }
  }

  // A run that starts again writes the whole log again, or with none to replace, only what is new.
  void take_up_log(const std::string& path, const Simulation& simulation, Nanos resumed_at) {
    if (fct && simulation.now() > 0) continue_log(path, simulation, *fct);
    if (std::error_code absent; !std::filesystem::is_regular_file(path, absent)) log_from = resumed_at;
  }

  // The checkpoint comes first, in case time is short. The summary comes last: its reader may be slow or
  // gone.
  void finish(const Scenario& scenario, const MakeText& state, const Result& result,
              const MakeText& summary) {
    write_each({[&] { fill(checkpoint, state); }, [&] { fill(fct, [] { return ""; }); },
                [&] { finish_end_to_end(scenario, result); },
                [&] { fill(report, [&] { return html_report(scenario, result); }); },
                [&] { fill(perfetto, [&] { return perfetto_trace(scenario, result); }); },
                [] { files_are_saved = true; }, to_standard_output(summary)});
  }

  static void fill(std::optional<OutputFile>& file, const MakeText& make_text) {
    if (!file) return;
    file->write(make_text());
    file->commit();
  }

  void finish_end_to_end(const Scenario& scenario, const Result& result) {
    if (scenario.workload && result.finish_by_rank[0] != kNoTime) {
      fill(end_to_end, [&] { return end_to_end_csv(*scenario.workload, scenario.experiment.plan, result); });
    } else if (end_to_end) {
      // An earlier run's would pass for this one's.
      print_notes({fmt::format("no EndToEnd file was written, because it describes {}{}",
                               scenario.workload ? "rank 0, which has not finished" : "a trace",
                               end_to_end->remove_older() ? "; an earlier run's was removed" : "")});
    }
  }

  std::optional<OutputFile> fct, end_to_end, report, perfetto, checkpoint;
  Nanos log_from = 0;
};

Result simulate(const Scenario& scenario, Simulation& simulation, Outputs& outputs) {
  std::optional<OutputFile>& fct = outputs.fct;
  Progress progress(scenario, simulation);
  Simulation::Observers observers{.on_progress = [&](Nanos) {
    progress.show();
    return !was_told_to_stop();
  }};
  std::optional<FctFormatter> formatter;
  if (fct) {
    formatter.emplace(scenario.experiment);
    observers.on_flow = [&](const Flow& flow, Nanos acknowledged) {
      if (acknowledged >= outputs.log_from) fct->write(formatter->line(flow, acknowledged));
    };
  }
  stop_on_signals();
  return simulation.run(scenario.duration, observers);
}

void resume(Checkpoint checkpoint, const Scenario& scenario, Simulation& simulation) {
  const std::string path = checkpoint.path;
  const Nanos time = checkpoint.time;
  restore_checkpoint(std::move(checkpoint), scenario, simulation);
  if (scenario.duration <= time) {
    throw InputError("{}: is already at {}, and the duration is {}; give a later one with --duration", path,
                     format_time(time), format_time(scenario.duration));
  }
  if (simulation.now() < time)
    print_notes({fmt::format("{}: is from another version of the engine, so its first {} are simulated again",
                             path, format_time(time))});
}

std::string summary(const Arguments& arguments, const Scenario& scenario, const Result& result) {
  if (arguments.has("--json")) return json_summary(scenario, result);
  const std::string record = manifest(scenario, result);
  return fmt::format("{}{}{}", record, record.empty() ? "" : "\n", text_summary(scenario, result));
}

int run_estimate(const Arguments& arguments, const Scenario& scenario, unsigned workers) {
  Outputs outputs(arguments);
  stop_on_signals();
  const Result result = estimate_to_end(scenario, {.workers = workers},
                                        {.on_progress = [](Nanos) { return !was_told_to_stop(); }});
  print_notes(notes_on_result(scenario.experiment, result));
  outputs.finish(scenario, {}, result, [&] { return summary(arguments, scenario, result); });
  return 0;
}

int run(const Arguments& arguments) {
  // Workers meet thousands of times a second, so more of them than cores would only slow the run.
  const auto workers = std::min<std::int64_t>(
      arguments.integer("--workers", 1, kMaxWorkers).value_or(arguments.has("--estimate") ? kMaxWorkers : 1),
      usable_cores());
  const EngineOptions options{.workers = static_cast<unsigned>(workers),
                              .shortcuts = !arguments.has("--no-shortcuts"),
                              .keep_history = arguments.has("--report")};
  Request request = read_request(arguments);
  check_output_paths(arguments, request);
  if (wants_estimate(arguments, {"--checkpoint", "--resume", "--out", "--no-shortcuts"}))
    return run_estimate(arguments, load_with_notes(request), options.workers);
  if (arguments.has("--checkpoint")) stop_on_signals();
  std::optional<Checkpoint> resumed;
  if (const auto path = arguments.text("--resume"))
    request.unnamed_fidelity = resumed.emplace(read_checkpoint(*path)).unnamed_fidelity;
  const Scenario scenario = load_with_notes(request);
  Simulation simulation(scenario.experiment, options);
  const Nanos resumed_at = resumed ? resumed->time : 0;
  if (resumed) resume(std::move(*resumed), scenario, simulation);
  Outputs outputs(arguments);
  if (const auto directory = arguments.text("--out"))
    outputs.take_up_log(*directory + kFctName, simulation, resumed_at);
  const Result result = simulate(scenario, simulation, outputs);
  if (result.status == Result::Status::kStopped && result.end < resumed_at)
    throw Failure("interrupted at {}, before the checkpoint's time, so no file was changed",
                  format_time(result.end));
  print_notes(notes_on_result(scenario.experiment, result));
  outputs.finish(
      scenario, [&] { return make_checkpoint(scenario, simulation); }, result,
      [&] { return summary(arguments, scenario, result); });
  if (result.status == Result::Status::kStuck) throw Failure("the run is stuck: {}", result.stuck_reason);
  if (result.status == Result::Status::kStopped && was_told_to_stop())
    throw Failure("interrupted at {}", format_time(result.end));
  return 0;
}

}  // namespace

Command sim_run_command() {
  using Kind = Option::Kind;
  return {
      "sim run", "Run a scenario, or a trace on a system or on SimAI's files",
      request_options({
          {"-t,--workers", "Threads to simulate on; the result is the same", Kind::kValue, false, "N"},
          {"--json", "Print the result as one JSON object", Kind::kFlag},
          {"--out", "Write SimAI's EndToEnd and FCT files here", Kind::kValue, false, "DIR"},
          {"--report", "Write a self-contained HTML report", Kind::kValue, false, "FILE"},
          {"--perfetto", "Write a trace that Perfetto opens", Kind::kValue, false, "FILE"},
          {"--checkpoint", "Save the state when the run stops: at its duration, on Ctrl-C or on a hang-up",
           Kind::kValue, false, "FILE"},
          {"--resume", "Continue from a checkpoint of the same inputs", Kind::kValue, false, "FILE"},
      }),
      run};
}

}  // namespace cnuas::cli
