#include <fmt/format.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <mutex>
#include <set>
#include <sstream>

#include "cli/sim_request.h"
#include "cli/split_options.h"
#include "lab/hosts/work_sharing.h"
#include "predict/formats/escape.h"
#include "predict/report/analysis.h"
#include "predict/report/reports.h"
#include "predict/scenario/digest.h"

namespace cnuas::cli {
namespace {

using namespace predict;

constexpr std::size_t kMaxRuns = 100'000;
constexpr int kMaxJobs = 256;

// Every combination of the varied settings, with the last one changing fastest.
class Grid {
 public:
  explicit Grid(const std::vector<std::string>& varied) {
    std::set<std::string> names;
    for (const std::string& text : varied) {
      const Setting all = parse_setting(text, "--vary");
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
  Notes notes;
};

// A combination that is refused or gets stuck is a row too, so that it does not cost the others.
Row run_one(Request request, const std::vector<Setting>& varied, bool shortcuts) {
  Row row;
  for (const Setting& setting : varied) row.line += csv_cell(setting.value) + ",";
  request.settings.insert(request.settings.end(), varied.begin(), varied.end());
  try {
    const Scenario scenario = load_scenario(request);
    const Result result = Simulation(scenario.experiment, {.shortcuts = shortcuts}).run(scenario.duration);
    row.line += name_of(result.status);
    for (const auto& [name, value] : figures_of(scenario.experiment.plan, result))
      row.line += "," + (value ? std::to_string(*value) : "");
    row.line += "," + csv_cell(result.stuck_reason);
    row.failed = result.status == Result::Status::kStuck;
    row.notes = scenario.notes;
    for (const std::string& note : notes_on_result(scenario.experiment, result)) row.notes.push_back(note);
  } catch (const InputError& error) {
    if (const auto* refusal = dynamic_cast<const Refusal*>(&error)) row.notes = refusal->notes();
    row.line += "refused" + std::string(figure_names().size() + 1, ',') + csv_cell(error.what());
    row.failed = true;
  }
  return row;
}

// The CSV. Rows are written in order as soon as they can be, so that an interrupted sweep keeps them.
class Sheet {
 public:
  Sheet(const Grid& grid, const std::optional<std::string>& path)
      : path_(path), runs_(grid.size()), csv_(path ? file_ : std::cout) {
    if (path) file_.open(*path);
    if (!file_) throw InputError("{}: cannot be written: {}", path.value_or(""), std::strerror(errno));
    for (const Setting& setting : grid.at(0)) csv_ << setting.name << ',';
    csv_ << "status";
    for (const std::string& name : figure_names()) csv_ << ',' << name;
    csv_ << ",reason" << std::endl;
  }

  void add(std::size_t index, const Row& row) {
    const std::lock_guard lock(writing_);
    for (const std::string& note : row.notes) {
      if (noted_.insert(note).second) print_notes({note});
    }
    failed_ += row.failed ? 1 : 0;
    waiting_[index] = row.line;
    for (; waiting_.contains(written_); waiting_.erase(written_++)) csv_ << waiting_[written_] << std::endl;
    if (path_ && isatty(STDERR_FILENO) == 1)
      fmt::print(stderr, "{} of {} runs done{}", written_ + waiting_.size(), runs_,
                 written_ == runs_ ? '\n' : '\r');
  }

  void finish() const {
    if (!csv_) throw Failure("{}: could not be written", path_.value_or("standard output"));
    if (failed_ > 0)
      throw Failure("{} of {} runs were refused or got stuck; the last column says why", failed_, runs_);
  }

 private:
  std::optional<std::string> path_;
  std::size_t runs_;
  std::ofstream file_;
  std::ostream& csv_;
  std::mutex writing_;
  std::map<std::size_t, std::string> waiting_;
  std::set<std::string> noted_;
  std::size_t written_ = 0;
  std::size_t failed_ = 0;
};

// A row between hosts is its texts, each after its length.
std::string pack(const Row& row) {
  std::string packed = fmt::format("{:d} {} {}", row.failed, row.line.size(), row.line);
  for (const std::string& note : row.notes) packed += fmt::format(" {} {}", note.size(), note);
  return packed;
}

Row unpack(std::string_view packed) {
  std::istringstream stream{std::string(packed)};
  Row row;
  stream >> row.failed;
  for (std::size_t size = 0; stream >> size && size < packed.size();)
    stream.ignore().read(row.notes.emplace_back(size, '\0').data(), static_cast<std::streamsize>(size));
  if (row.notes.empty()) throw Failure("another host has sent a row that cannot be read");
  row.line = row.notes.front();
  row.notes.erase(row.notes.begin());
  return row;
}

// All that decides the rows. A file that cannot be read is left for the runs to refuse.
std::string describe_sweep(const Request& every, const Arguments& arguments) {
  std::string text =
      fmt::format("{} {}\n", arguments.has("--no-shortcuts"), fmt::join(arguments.list("--vary"), " "));
  for (const Setting& setting : every.settings) text += fmt::format("{}={}\n", setting.name, setting.value);
  for (const std::string& path : input_files(every)) {
    std::error_code unreadable;
    std::ostringstream bytes;
    if (std::filesystem::is_regular_file(path, unreadable)) bytes << std::ifstream(path).rdbuf();
    text += sha256(bytes.view());
  }
  return text;
}

int sweep(const Arguments& arguments) {
  const Request request = read_request(arguments);
  const Grid grid(arguments.list("--vary"));
  const auto threads =
      static_cast<unsigned>(arguments.integer("--jobs", 1, kMaxJobs).value_or(usable_cores()));
  const std::optional<lab::hosts::Task> task = read_task(arguments);
  const auto path = arguments.text("--output");
  Request every = request;
  grid.add_every_value(every.settings);
  if (path) refuse_overwriting(input_files(every), {{"--output", *path}});
  const auto run = [&](std::size_t index) {
    return run_one(request, grid.at(index), !arguments.has("--no-shortcuts"));
  };

  std::optional<Sheet> sheet;  // of several tasks, only host 0 has it
  if (task) {
    lab::hosts::share_work(
        *task, {.kind = "sweep",
                .description = describe_sweep(every, arguments),
                .jobs = grid.size(),
                .threads = threads,
                .work = [&](std::size_t index) { return pack(run(index)); },
                .begin = [&] { sheet.emplace(grid, path); },
                .gather = [&](std::size_t index, std::string_view row) { sheet->add(index, unpack(row)); }});
  } else {
    sheet.emplace(grid, path);
    std::atomic<std::size_t> taken = 0;
    WorkerPool(threads).run([&](unsigned) {
      for (std::size_t index = taken++; index < grid.size(); index = taken++) sheet->add(index, run(index));
    });
  }
  if (sheet) sheet->finish();
  return 0;
}

}  // namespace

Command sim_sweep_command() {
  using Kind = Option::Kind;
  return {"sim sweep", "Run a grid of settings on all cores into one CSV",
          request_options(split_options_and({
              {"--vary", "A setting as for --set, with commas between its values", Kind::kList, true,
               "NAME=A,B,..."},
              {"-j,--jobs", "Runs at a time; the default is one for each core", Kind::kValue, false, "N"},
              {"-o,--output", "The CSV file; the default is standard output", Kind::kValue, false, "FILE"},
          })),
          sweep};
}

}  // namespace cnuas::cli
