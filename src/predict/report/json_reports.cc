#include <fmt/format.h>

#include <algorithm>

#include "predict/estimate/interval.h"
#include "predict/formats/escape.h"
#include "predict/report/analysis.h"
#include "predict/report/reports.h"

namespace cnuas::predict {
namespace {

std::string microseconds(Nanos time) {
  return fmt::format("{}.{:03}", time / kMicrosecond, time % kMicrosecond);
}

// Slices on one track may not overlap, so each goes on the first track of its kind that is free.
void add_rank(std::string& text, const Plan& plan, const Result& result, NodeId rank) {
  const auto out = std::back_inserter(text);
  const std::vector<StepTimes>& times = result.steps.at(rank);
  std::vector<std::uint32_t> order;
  for (std::uint32_t step = 0; step < times.size(); ++step) {
    const Step& details = plan.program(rank).steps[step];
    const bool shown = details.activity == Activity::kCompute || details.operation != Step::kNone;
    if (shown && times[step].begin < std::min(result.end, times[step].end)) order.push_back(step);
  }
  std::stable_sort(order.begin(), order.end(),
                   [&](std::uint32_t a, std::uint32_t b) { return times[a].begin < times[b].begin; });

  constexpr std::string_view kName =
      ",\n{{\"ph\":\"M\",\"name\":\"{}_name\",\"pid\":{},\"tid\":{},\"args\":{{\"name\":\"{}\"}}}}";
  fmt::format_to(out, kName, "process", rank + 1, 0,
                 fmt::format("rank {}{}", rank, result.estimate ? " (estimate)" : ""));
  std::array<std::vector<Nanos>, 2> free_at;  // by whether in the background, then by track
  for (const std::uint32_t index : order) {
    const Step& step = plan.program(rank).steps[index];
    const Nanos begin = times[index].begin;
    std::vector<Nanos>& tracks = free_at[step.in_background ? 1 : 0];
    const std::size_t track =
        std::find_if(tracks.begin(), tracks.end(), [&](Nanos time) { return time <= begin; }) -
        tracks.begin();
    const std::size_t thread = 2 * track + (step.in_background ? 2 : 1);
    if (track == tracks.size()) {
      tracks.emplace_back();
      fmt::format_to(out, kName, "thread", rank + 1, thread, step.in_background ? "background" : "main");
    }
    tracks[track] = std::min(result.end, times[index].end);

    const Operation* operation = step.operation == Step::kNone ? nullptr : &plan.operations[step.operation];
    fmt::format_to(
        out, ",\n{{\"ph\":\"X\",\"pid\":{},\"tid\":{},\"ts\":{},\"dur\":{},\"cat\":\"{}\",\"name\":{}",
        rank + 1, thread, microseconds(begin), microseconds(tracks[track] - begin), name_of(step.activity),
        json_string(operation != nullptr ? operation->name : plan.labels[step.label]));
    if (operation != nullptr)
      fmt::format_to(out, R"(,"args":{{"collective":"{}","bytes":{}}})", name_of(operation->pattern),
                     operation->bytes);
    text += '}';
  }
}

}  // namespace

std::string json_summary(const Scenario& scenario, const Result& result) {
  std::string text = fmt::format(R"({{"status": "{}")", name_of(result.status));
  if (result.estimate) text += ", " + estimate_json(*result.estimate, result.finish);
  for (const auto& [name, value] : figures_of(scenario.experiment.plan, result))
    text += fmt::format(R"(, "{}": {})", name, value ? std::to_string(*value) : "null");
  if (scenario.experiment.network.nccl || !scenario.workload)
    text += fmt::format(R"(, "ranks": {})", scenario.ranks);
  for (const PlacedJob& job : scenario.jobs) {
    const Nanos time = time_of(job, result);
    text += fmt::format(R"({}{{"name": {}, "time_ns": {}, "hosts": [{}]}}{})",
                        &job == scenario.jobs.data() ? R"(, "jobs": [)" : ", ", json_string(job.name),
                        time == kNoTime ? "null" : std::to_string(time), fmt::join(job.hosts, ", "),
                        &job == &scenario.jobs.back() ? "]" : "");
  }
  if (result.status == Result::Status::kStuck) text += ", \"reason\": " + json_string(result.stuck_reason);
  if (const std::string line = manifest(scenario, result); !line.empty())
    text += ", \"manifest\": " + json_string(line);
  return text + "}\n";
}

std::string perfetto_trace(const Scenario& scenario, const Result& result) {
  std::string text = R"({"displayTimeUnit":"ns","traceEvents":[)"
                     "\n"
                     R"({"ph":"M","name":"process_sort_index","pid":1,"args":{"sort_index":0}})";
  for (const auto& [rank, times] : result.steps) add_rank(text, scenario.experiment.plan, result, rank);
  return text + "\n]}\n";
}

}  // namespace cnuas::predict
