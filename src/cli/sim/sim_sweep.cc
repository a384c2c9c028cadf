#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <set>
#include <sstream>
#include <thread>

#include "base/crypto.h"
#include "cli/kit/output_option.h"
#include "cli/kit/split_options.h"
#include "cli/sim/sim_request.h"
#include "cli/sim/sim_step.h"
#include "mesh/work_sharing.h"
#include "os/process.h"
#include "predict/estimate/interval.h"
#include "predict/formats/escape.h"
#include "predict/network/worker_pool.h"
#include "predict/report/analysis.h"
#include "predict/report/reports.h"
#include "predict/report/sweep_plot.h"
#include "predict/step/step_report.h"

namespace cnuas::cli {
namespace {

using namespace predict;

constexpr std::size_t kMaxRuns = 100'000;
constexpr std::size_t kMaxRunsInPlot = 1000;
constexpr int kMaxJobs = 256;

// Every combination of the varied settings, with the last one changing fastest.
class Grid {
 public:
  Grid(const std::vector<std::string>& varied, const std::vector<std::string_view>& known) {
    std::set<std::string> names;
    for (const std::string& text : varied) {
      const Setting all = parse_setting(text, "--vary", known);
      if (!names.insert(all.name).second)
        throw InputError("{}: is given twice; list all its values once, with commas between", all.place);
      std::vector<Setting>& axis = axes_.emplace_back();
      std::istringstream values(all.value);
      for (std::string value; std::getline(values >> std::ws, value, ',');)
        axis.push_back({all.name, value.substr(0, value.find_last_not_of(" \t") + 1), all.place});
      if (axis.empty()) throw InputError("{}: has no values; list them with commas between", all.place);
      if ((size_ *= axis.size()) > kMaxRuns)
        throw InputError("--vary: the grid is past the limit of {} runs", kMaxRuns);
    }
  }

  std::size_t size() const { return size_; }
  const std::vector<std::vector<Setting>>& axes() const { return axes_; }
  void add_every_value(std::vector<Setting>& settings) const {
    for (const std::vector<Setting>& axis : axes_) settings.insert(settings.end(), axis.begin(), axis.end());
  }
  std::vector<Setting> at(std::size_t index) const {
    std::vector<Setting> settings(axes_.size());
    for (std::size_t axis = axes_.size(); axis-- > 0; index /= axes_[axis].size())
      settings[axis] = axes_[axis][index % axes_[axis].size()];
    return settings;
  }

 private:
  std::vector<std::vector<Setting>> axes_;
  std::size_t size_ = 1;
};

struct Row {
  std::string line;
  bool failed = false;
  std::vector<Nanos> times;  // the last rank's finish and then each job's time, or kNoTime
  Notes notes;
};

// What a sweep runs: scenarios, or the steps of a model.
struct Subject {
  Request request;
  std::vector<std::string_view> setting_names;
  std::vector<std::string> figure_names;
  std::vector<std::string> (*input_files)(const Request&);
  std::function<void(const Request&, Row&)> run;  // adds the status, the figures and the reason
  std::vector<std::string> job_names;
  bool estimated = false;
};

std::string interval_cells(const std::optional<Estimate>& estimate, Nanos time) {
  return estimate ? fmt::format(",{},{}", estimate->low(time), estimate->high(time)) : "";
}

void run_scenario(const Request& request, std::size_t job_columns, bool shortcuts, bool estimated, Row& row) {
  const Scenario scenario = load_scenario(request);
  const Result result =
      estimated ? estimate_to_end(scenario, {})
                : Simulation(scenario.experiment, {.shortcuts = shortcuts}).run(scenario.duration);
  row.line += name_of(result.status);
  for (const auto& [name, value] : figures_of(scenario.experiment.plan, result))
    row.line += "," + (value ? std::to_string(*value) : "");
  row.times = {result.last_rank_finish()};
  for (std::size_t job = 0; job < job_columns; ++job) {
    const Nanos time = job < scenario.jobs.size() ? time_of(scenario.jobs[job], result) : kNoTime;
    row.times.push_back(time);
    row.line += "," + (time == kNoTime ? "" : std::to_string(time));
  }
  row.line += interval_cells(result.estimate, result.finish) + "," + csv_cell(result.stuck_reason);
  row.failed = result.status == Result::Status::kStuck;
  row.notes = scenario.notes;
  for (const std::string& note : notes_on_result(scenario.experiment, result)) row.notes.push_back(note);
}

void run_step(const Request& request, bool estimated, Row& row) {
  const step::StepRun run = step::run_step(request, estimated);
  row.times = {std::llround(run.prediction.time)};
  row.line += fmt::format("finished,{}{},", fmt::join(step_figures(run), ","),
                          interval_cells(run.estimate, row.times[0]));
  row.notes = run.notes;
}

Subject read_subject(const Arguments& arguments) {
  const bool estimated = wants_estimate(arguments);
  if (sweeps_steps(arguments)) {
    return {read_step_request(arguments), step::setting_names(), step::step_figure_names(),
            [](const Request& request) { return step::input_files(request.settings); },
            [=](const Request& request, Row& row) { run_step(request, estimated, row); }};
  }
  Subject subject{read_request(arguments), run_setting_names(), figure_names(), input_files};
  subject.job_names = job_names(subject.request);
  for (const std::string& name : subject.job_names)
    subject.figure_names.push_back(csv_cell(fmt::format("job_{}_ns", name)));
  subject.run = [estimated, jobs = subject.job_names.size(), shortcuts = !arguments.has("--no-shortcuts")](
                    const Request& request, Row& row) {
    run_scenario(request, jobs, shortcuts, estimated, row);
  };
  return subject;
}

// A combination that is refused or gets stuck is a row too, so that it does not cost the others.
Row run_one(const Subject& subject, const std::vector<Setting>& varied) {
  Request request = subject.request;
  Row row;
  for (const Setting& setting : varied) row.line += csv_cell(setting.value) + ",";
  request.settings.insert(request.settings.end(), varied.begin(), varied.end());
  const auto refuse = [&, settings = row.line](const std::exception& error) {
    row.line =
        settings + "refused" + std::string(subject.figure_names.size() + 1, ',') + csv_cell(error.what());
    row.failed = true;
  };
  try {
    subject.run(request, row);
  } catch (const InputError& error) {
    if (const auto* refusal = dynamic_cast<const Refusal*>(&error)) row.notes = refusal->notes();
    refuse(error);
  } catch (const Failure& error) {
    refuse(error);
  } catch (const std::bad_alloc& error) {
    refuse(error);
  }
  return row;
}

// The CSV. Rows are written in order as soon as they can be, and a sweep that ends early keeps those it has.
class Sheet {
 public:
  Sheet(const Grid& grid, const std::optional<std::string>& path, const std::optional<std::string>& plot_path)
      : grid_(grid), path_(path), plot_path_(plot_path) {}

  void begin(const Subject& subject) {
    const std::lock_guard lock(writing_);
    charts_ = {{"When the last rank finishes"}};
    for (const std::string& name : subject.job_names) charts_.push_back({"The time of the job " + name});
    for (SweepChart& chart : charts_) chart.title += subject.estimated ? " (estimate)" : "";
    if (path_) file_.emplace(*path_);
    if (plot_path_) plot_.emplace(*plot_path_);
    std::string heading;
    for (const Setting& setting : grid_.at(0)) heading += setting.name + ',';
    write_line(fmt::format("{}status,{},reason", heading, fmt::join(subject.figure_names, ",")));
  }

  void add(std::size_t index, const Row& row) {
    const std::lock_guard lock(writing_);
    for (const std::string& note : row.notes) {
      if (noted_.insert(note).second) print_notes({note});
    }
    failed_ += row.failed ? 1 : 0;
    waiting_[index] = row.line;
    for (std::size_t chart = 0; chart < std::min(charts_.size(), row.times.size()); ++chart) {
      if (row.times[chart] != kNoTime) charts_[chart].time_by_run[index] = row.times[chart];
    }
    ++done_;
    for (; waiting_.contains(written_); waiting_.erase(written_++)) write_line(waiting_[written_]);
    if (path_ && isatty(STDERR_FILENO) == 1)
      fmt::print(stderr, "{} of {} runs done{}", done_, grid_.size(), done_ == grid_.size() ? '\n' : '\r');
  }

  // Gives the number of rows. With none, an older file stays.
  std::size_t save() {
    const std::lock_guard lock(writing_);
    if (!file_ || done_ == 0) return done_;
    for (const auto& [index, line] : std::exchange(waiting_, {})) file_->write(line + '\n');
    file_->commit();
    return done_;
  }

  void save_plot() {
    std::erase_if(charts_, [](const SweepChart& chart) { return chart.time_by_run.empty(); });
    if (!plot_ || charts_.empty()) return;
    plot_->write(sweep_plot(grid_.axes(), charts_));
    plot_->commit();
  }

  void check_runs() const {
    if (failed_ > 0)
      throw Failure("{} of {} runs were refused or got stuck; the last column says why", failed_,
                    grid_.size());
  }

 private:
  void write_line(const std::string& line) {
    if (!file_) return to_standard_output([&] { return line + '\n'; })();
    file_->write(line + '\n');
    file_->show_progress();
  }

  const Grid& grid_;
  std::optional<std::string> path_, plot_path_;
  std::optional<OutputFile> file_, plot_;
  std::vector<SweepChart> charts_;
  std::mutex writing_;
  std::map<std::size_t, std::string> waiting_;
  std::set<std::string> noted_;
  std::size_t done_ = 0, written_ = 0, failed_ = 0;
};

// Saves the sheet and ends the program on a signal to stop, without waiting for the runs in progress. It must
// be made before any other thread.
class SaveOnSignal {
 public:
  explicit SaveOnSignal(Sheet& sheet) : thread_([this, &sheet] { watch(sheet); }) {}
  ~SaveOnSignal() { ends_.first = os::Fd(); }

 private:
  void watch(Sheet& sheet) const {
    std::array<pollfd, 2> waits{{{signals_.get(), POLLIN, 0}, {ends_.second.get(), POLLIN, 0}}};
    while (poll(waits.data(), waits.size(), -1) <= 0) continue;
    if (waits[0].revents == 0) return;
    try {
      fmt::print(stderr, "cnuas: interrupted after {} runs\n", sheet.save());
    } catch (const std::exception& error) {
      fmt::print(stderr, "cnuas: {}\n", error.what());
    }
    _exit(1);
  }

  os::Fd signals_ = os::catch_stop_signals();
  std::pair<os::Fd, os::Fd> ends_ = os::make_socket_pair(SOCK_STREAM);
  std::jthread thread_;
};

// A row between hosts is its texts, each after its length.
std::string pack(const Row& row) {
  std::string packed = fmt::format("{:d} {} {} {} {}", row.failed, row.times.size(),
                                   fmt::join(row.times, " "), row.line.size(), row.line);
  for (const std::string& note : row.notes) packed += fmt::format(" {} {}", note.size(), note);
  return packed;
}

Row unpack(std::string_view packed) {
  std::istringstream stream{std::string(packed)};
  Row row;
  std::size_t times = 0;
  stream >> row.failed >> times;
  for (Nanos time = 0; row.times.size() < times && stream >> time;) row.times.push_back(time);
  for (std::size_t size = 0; stream >> size && size < packed.size();)
    stream.ignore().read(row.notes.emplace_back(size, '\0').data(), static_cast<std::streamsize>(size));
  if (row.notes.empty()) throw Failure("another host has sent a row that cannot be read");
  row.line = row.notes.front();
  row.notes.erase(row.notes.begin());
  return row;
}

// All that decides the rows. A file that cannot be read is left for the runs to refuse.
std::string describe_sweep(const Subject& subject, const Request& every, const Arguments& arguments) {
  std::string text = fmt::format("{} {} {}\n", arguments.has("--no-shortcuts"), subject.estimated,
                                 fmt::join(arguments.list("--vary"), " "));
  for (const Setting& setting : every.settings) text += fmt::format("{}={}\n", setting.name, setting.value);
  for (const std::string& path : subject.input_files(every)) {
    std::error_code unreadable;
    std::ostringstream bytes;
    if (std::filesystem::is_regular_file(path, unreadable)) bytes << std::ifstream(path).rdbuf();
    text += sha256(bytes.view());
  }
  return text;
}

int sweep(const Arguments& arguments) {
  Subject subject = read_subject(arguments);
  subject.estimated = arguments.has("--estimate");
  if (subject.estimated) std::ranges::copy(kEstimateColumns, std::back_inserter(subject.figure_names));
  const Grid grid(arguments.list("--vary"), subject.setting_names);
  const auto threads =
      static_cast<unsigned>(arguments.integer("--jobs", 1, kMaxJobs).value_or(usable_cores()));
  const std::optional<mesh::Task> task = read_task(arguments);
  const auto path = arguments.text("--output");
  Request every = subject.request;
  grid.add_every_value(every.settings);
  std::vector<NamedPath> outputs;
  for (const char* option : {"--output", "--plot"}) {
    if (const auto named = arguments.text(option)) outputs.push_back({option, *named});
  }
  if (!outputs.empty()) refuse_overwriting(subject.input_files(every), outputs);
  if (arguments.has("--plot") && grid.size() > kMaxRunsInPlot)
    throw InputError("--plot: compares up to {} runs, and the grid has {}; vary less", kMaxRunsInPlot,
                     grid.size());
  const auto run = [&](std::size_t index) { return run_one(subject, grid.at(index)); };

  Sheet sheet(grid, path, arguments.text("--plot"));  // of several tasks, only host 0 begins it
  // A pipe has had each row already, and may be what the sweep is waiting for.
  std::optional<SaveOnSignal> saver;
  if (std::error_code absent; path && !std::filesystem::is_other(*path, absent)) saver.emplace(sheet);
  const auto run_all = [&] {
    if (task) {
      return mesh::share_work(
          *task, {.kind = "sweep",
                  .description = describe_sweep(subject, every, arguments),
                  .jobs = grid.size(),
                  .threads = threads,
                  .work = [&](std::size_t index) { return pack(run(index)); },
                  .begin = [&] { sheet.begin(subject); },
                  .gather = [&](std::size_t index, std::string_view row) { sheet.add(index, unpack(row)); }});
    }
    sheet.begin(subject);
    std::atomic<std::size_t> taken = 0;
    WorkerPool(threads).run([&](unsigned) {
      for (std::size_t index = taken++; index < grid.size(); index = taken++) sheet.add(index, run(index));
    });
  };
  write_each({run_all, [&] { sheet.save(); }, [&] { sheet.save_plot(); }});
  sheet.check_runs();
  return 0;
}

}  // namespace

Command sim_sweep_command() {
  using Kind = Option::Kind;
  return {"sim sweep", "Run a grid of settings on all cores into one CSV",
          with_job_options(request_options(split_options_and({
              {"--vary", "A setting as for --set, with commas between its values", Kind::kList, true,
               "NAME=A,B,..."},
              {"-j,--jobs", "Runs at a time; the default is one for each core", Kind::kValue, false, "N"},
              {"-o,--output", "The CSV file; the default is standard output", Kind::kValue, false, "FILE"},
              {"--plot", "Compare the finish times in an SVG file, with the last --vary across", Kind::kValue,
               false, "FILE"},
          }))),
          sweep};
}

}  // namespace cnuas::cli
