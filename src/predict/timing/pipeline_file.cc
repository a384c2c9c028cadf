#include "predict/timing/pipeline_file.h"

#include <algorithm>

#include "base/error.h"
#include "base/file_version.h"
#include "base/spelling.h"
#include "predict/formats/escape.h"
#include "predict/formats/names.h"

namespace cnuas::predict::timing {
namespace {

const Dimension kCount{R"(a count such as 16 or "2.5 G")",
                       {{"P", 1e15}, {"T", 1e12}, {"G", 1e9}, {"M", 1e6}, {"k", 1e3}},
                       {{"", 1}}};

Demand read_demand(const TomlValue& table) {
  Demand demand{};
  for (std::size_t resource = 0; resource < kResources; ++resource) {
    const TomlValue* value = table.find(kResourceNames[resource]);
    if (value == nullptr) continue;
    const double count = (resource == kBytes ? size_units() : kCount).read(*value, -HUGE_VAL, HUGE_VAL);
    // The slack is for the rounding in such as 1.1 x 1e9.
    if (count < 0 || count > kMaxCount || std::abs(count - std::round(count)) > count * 1e-12)
      value->refuse(fmt::format("must be a whole number from 0 to {}, not {}", kMaxCount, count));
    demand[resource] = std::llround(count);
  }
  return demand;
}

// Takes away stages whose predecessors are all gone. Whatever is left waits on a cycle.
void refuse_cycles(const std::vector<Stage>& stages, const std::vector<TomlValue>& tables) {
  std::vector<std::vector<std::uint32_t>> successors(stages.size());
  std::vector<std::size_t> waiting(stages.size());
  std::vector<std::uint32_t> ready;
  for (std::uint32_t index = 0; index < stages.size(); ++index) {
    for (const std::uint32_t earlier : stages[index].after) successors[earlier].push_back(index);
    if ((waiting[index] = stages[index].after.size()) == 0) ready.push_back(index);
  }
  for (std::size_t done = 0; done < ready.size(); ++done) {
    for (const std::uint32_t later : successors[ready[done]]) {
      if (--waiting[later] == 0) ready.push_back(later);
    }
  }
  if (ready.size() == stages.size()) return;

  const auto is_left = [&](std::size_t index) { return waiting[index] != 0; };
  const auto blocker_of = [&](std::size_t index) {
    return *std::find_if(stages[index].after.begin(), stages[index].after.end(), is_left);
  };
  std::size_t first = 0;
  while (!is_left(first)) ++first;
  for (std::vector<bool> seen(stages.size()); !seen[first]; first = blocker_of(first)) seen[first] = true;
  constexpr int kShown = 8;
  std::string cycle = quote_word(stages[first].name);
  std::size_t at = first;
  for (int shown = 0; shown < kShown && (shown == 0 || at != first); ++shown)
    cycle += " waits for " + quote_word(stages[at = blocker_of(at)].name);
  tables[first].refuse(
      fmt::format("is in a cycle: {}{}; change an 'after' (a stage without one waits for the stage above it)",
                  cycle, at == first ? "" : " and so on"));
}

class Reader {
 public:
  explicit Reader(const Profile& profile) : profile_(profile) {}

  Workload read(const TomlValue& file) {
    check_version(file);
    file.allow_keys({"version", "pipeline"});
    const std::vector<TomlValue>& tables = file.at("pipeline").list();
    if (tables.empty() || tables.size() > kMaxPipelines)
      file.at("pipeline").refuse(fmt::format("must hold from 1 to {} pipelines", kMaxPipelines));
    std::int64_t events = 0;
    std::map<std::string, std::uint32_t> lines;
    for (const TomlValue& table : tables) {
      const Pipeline& pipeline = workload_.pipelines.emplace_back(read_pipeline(table));
      if (const auto [known, fresh] = lines.emplace(pipeline.name, table.line()); !fresh)
        table.at("name").refuse(fmt::format("line {} has that name already; choose another", known->second));
      if ((events += pipeline.jobs * std::ssize(pipeline.stages)) > kMaxEvents)
        table.refuse(fmt::format("jobs times stages pass the limit of {} in a file", kMaxEvents));
    }
    return std::move(workload_);
  }

 private:
  Pipeline read_pipeline(const TomlValue& table) {
    table.allow_keys({"name", "jobs", "start", "interval", "arrivals", "seed", "in_flight", "stage"});
    Pipeline pipeline{read_name(table.at("name")), table.place()};
    pipeline.jobs = table.integer_or("jobs", 1, 1, kMaxEvents);
    if (const TomlValue* start = table.find("start")) pipeline.start = read_time(*start);
    if (const TomlValue* interval = table.find("interval")) pipeline.interval = read_time(*interval);
    pipeline.poisson = table.choice_or("arrivals", 0, {"regular", "poisson"}) == 1;
    if (pipeline.poisson && pipeline.interval == Picos::zero())
      table.at("arrivals").refuse("needs a mean time between jobs; add an interval above zero");
    pipeline.seed = table.integer_or("seed", std::ssize(workload_.pipelines) + 1, 0, INT64_MAX);
    pipeline.in_flight = table.integer_or("in_flight", 0, 1, kMaxEvents);

    const std::vector<TomlValue>& tables = table.at("stage").list();
    if (tables.empty()) table.at("stage").refuse("is empty; add a [[pipeline.stage]]");
    std::map<std::string, std::uint32_t> numbers;
    for (const TomlValue& stage : tables) {
      pipeline.stages.push_back(read_stage(stage));
      if (const auto [known, fresh] = numbers.emplace(pipeline.stages.back().name, numbers.size()); !fresh) {
        stage.refuse(fmt::format("the stage on line {} is also named {}; give this one another name",
                                 tables[known->second].line(), quote_word(known->first)));
      }
    }
    for (std::uint32_t index = 0; index < tables.size(); ++index) {
      std::vector<std::uint32_t>& after = pipeline.stages[index].after;
      if (index > 0 && tables[index].find("after") == nullptr) after = {index - 1};
      for (const TomlValue& name : tables[index].list_or_empty("after")) after.push_back(find(name, numbers));
    }
    refuse_cycles(pipeline.stages, tables);
    return pipeline;
  }

  static std::uint32_t find(const TomlValue& name, const std::map<std::string, std::uint32_t>& stages) {
    if (const auto found = stages.find(name.text()); found != stages.end()) return found->second;
    std::vector<std::string_view> names;
    names.reserve(stages.size());
    for (const auto& [known, number] : stages) names.emplace_back(known);
    name.refuse(fmt::format("this pipeline has no stage {}; {}", quote_word(name.text()),
                            printable(suggest_spelling(name.text(), names))));
  }

  Stage read_stage(const TomlValue& table) {
    std::vector<std::string_view> keys = {"name", "component", "on", "after"};
    keys.insert(keys.end(), kResourceNames.begin(), kResourceNames.end());
    table.allow_keys(keys);
    const Component& component =
        profile_.component(table.at("component").text(), table.at("component").place());
    const Demand demand = read_demand(table);
    if (const std::string problem = component.missing_rate(demand); !problem.empty()) table.refuse(problem);
    const std::optional<Picos> service = to_picos(component.predicted_time(demand));
    if (!service) table.refuse(fmt::format("its time {}; give it less work", kOverflow));

    const std::string copy = table.find("on") != nullptr ? read_name(table.at("on")) : "";
    const auto [station, fresh] = stations_.emplace(std::pair{component.name, copy}, stations_.size());
    if (fresh)
      workload_.stations.push_back({component.name + (copy.empty() ? "" : "@") + copy, component.lanes});
    return {table.find("name") != nullptr ? read_name(table.at("name")) : component.name, station->second,
            *service};
  }

  const Profile& profile_;
  Workload workload_;
  std::map<std::pair<std::string, std::string>, std::uint32_t> stations_;
};

}  // namespace

Workload read_pipelines(const TomlValue& file, const Profile& profile) { return Reader(profile).read(file); }

}  // namespace cnuas::predict::timing
