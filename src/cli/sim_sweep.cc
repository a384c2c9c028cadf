#include <unistd.h>

#include <cstring>
#include <fstream>
#include <iostream>
#include <mutex>
#include <set>
#include <sstream>

#include "cli/sim_request.h"
#include "predict/formats/escape.h"
#include "predict/report/analysis.h"
#include "predict/report/reports.h"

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

int sweep(const Arguments& arguments) {
  const Request request = read_request(arguments);
  const Grid grid(arguments.list("--vary"));
  WorkerPool pool(static_cast<unsigned>(arguments.integer("--jobs", 1, kMaxJobs).value_or(usable_cores())));
  const auto path = arguments.text("--output");
  if (path) {
    Request every = request;
    grid.add_every_value(every.settings);
    refuse_overwriting(input_files(every), {{"--output", *path}});
  }
  std::ofstream file;
  if (path) file.open(*path);
  if (!file) throw InputError("{}: cannot be written: {}", path.value_or(""), std::strerror(errno));
  std::ostream& csv = path ? file : std::cout;
  for (const Setting& setting : grid.at(0)) csv << setting.name << ',';
  csv << "status";
  for (const std::string& name : figure_names()) csv << ',' << name;
  csv << ",reason" << std::endl;

  // Rows are written in order as soon as they can be, so that an interrupted sweep keeps them.
  std::atomic<std::size_t> taken = 0;
  std::mutex writing;
  std::map<std::size_t, std::string> waiting;
  std::set<std::string> noted;
  std::size_t written = 0;
  std::size_t failed = 0;
  pool.run([&](unsigned) {
    for (std::size_t index = taken++; index < grid.size(); index = taken++) {
      const Row row = run_one(request, grid.at(index), !arguments.has("--no-shortcuts"));
      const std::lock_guard lock(writing);
      for (const std::string& note : row.notes) {
        if (noted.insert(note).second) print_notes({note});
      }
      failed += row.failed ? 1 : 0;
      waiting[index] = row.line;
      for (; waiting.contains(written); waiting.erase(written++)) csv << waiting[written] << std::endl;
      if (path && isatty(STDERR_FILENO) == 1)
        fmt::print(stderr, "{} of {} runs done{}", written + waiting.size(), grid.size(),
                   written == grid.size() ? '\n' : '\r');
    }
  });
  if (!csv) throw Failure("{}: could not be written", path.value_or("standard output"));
  if (failed > 0)
    throw Failure("{} of {} runs were refused or got stuck; the last column says why", failed, grid.size());
  return 0;
}

}  // namespace

Command sim_sweep_command() {
  using Kind = Option::Kind;
  return {"sim sweep", "Run a grid of settings on all cores into one CSV",
          request_options({
              {"--vary", "A setting as for --set, with commas between its values", Kind::kList, true,
               "NAME=A,B,..."},
              {"-j,--jobs", "Runs at a time; the default is one for each core", Kind::kValue, false, "N"},
              {"-o,--output", "The CSV file; the default is standard output", Kind::kValue, false, "FILE"},
          }),
          sweep};
}

}  // namespace cnuas::cli
