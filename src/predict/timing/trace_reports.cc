#include "predict/timing/trace_reports.h"

#include <fmt/core.h>

#include "base/text_table.h"
#include "predict/formats/escape.h"

namespace cnuas::predict::timing {
namespace {

std::string nanoseconds(Picos time) {
  return fmt::format("{}.{:03}", time.count() / 1000, time.count() % 1000);
}
std::string microseconds(Picos time) {
  return fmt::format("{}.{:06}", time.count() / 1'000'000, time.count() % 1'000'000);
}

double utilisation(const Workload& workload, const Summary& summary, std::size_t station) {
  if (summary.end == Picos::zero()) return 0;
  return summary.service[station].sum() / static_cast<double>(summary.end.count()) /
         workload.stations[station].lanes;
}

void for_first_events(const Workload& workload, std::int64_t count,
                      const std::function<void(const Event&, const Stage&)>& visit) {
  if (count == 0) return;
  schedule(workload, [&](const Event& event) {
    if (count-- > 0) visit(event, workload.pipelines[event.pipeline].stages[event.stage]);
  });
}

// Every name as a JSON string, escaped once and not for each event.
struct QuotedNames {
  explicit QuotedNames(const Workload& workload) {
    for (const Station& station : workload.stations) stations.push_back(json_string(station.name));
    for (const Pipeline& pipeline : workload.pipelines) {
      pipelines.push_back(json_string(pipeline.name));
      stages.emplace_back();
      for (const Stage& stage : pipeline.stages) stages.back().push_back(json_string(stage.name));
    }
  }

  std::vector<std::string> stations, pipelines;
  std::vector<std::vector<std::string>> stages;
};

}  // namespace

std::string trace_table(const Workload& workload, const Summary& summary, std::int64_t events) {
  std::vector<TableRow> rows = {{"PIPELINE", "JOB", "STAGE", "COMPONENT", "LANE", "SUBMIT ns", "QUEUE ns",
                                 "START ns", "COMPLETION ns"}};
  for_first_events(workload, events, [&](const Event& event, const Stage& stage) {
    rows.push_back({printable(workload.pipelines[event.pipeline].name), std::to_string(event.job),
                    printable(stage.name), printable(workload.stations[stage.station].name),
                    std::to_string(event.lane), nanoseconds(event.submit), nanoseconds(event.queue()),
                    nanoseconds(event.start), nanoseconds(event.completion)});
  });
  std::string text;
  if (events > 0) {
    text = format_table(rows);
    if (summary.events > events)
      text += fmt::format("and {} more; --events lists them\n", summary.events - events);
    text += '\n';
  }

  rows = {{"COMPONENT", "LANES", "EVENTS", "BUSY", "MEAN SERVICE", "MEAN QUEUE", "LONGEST QUEUE"}};
  for (std::size_t index = 0; index < workload.stations.size(); ++index) {
    const Tally& queue = summary.queue[index];
    rows.push_back(
        {printable(workload.stations[index].name), std::to_string(workload.stations[index].lanes),
         std::to_string(queue.count()), fmt::format("{:.1f}%", 100 * utilisation(workload, summary, index)),
         format_time(summary.service[index].mean()), format_time(queue.mean()), format_time(queue.max())});
  }
  text += format_table(rows) + '\n';

  rows = {{"PIPELINE", "JOBS", "MEAN TIME", "LONGEST TIME"}};
  for (std::size_t index = 0; index < workload.pipelines.size(); ++index) {
    const Tally& latency = summary.latency[index];
    rows.push_back({printable(workload.pipelines[index].name), std::to_string(latency.count()),
                    format_time(latency.mean()), format_time(latency.max())});
  }
  return fmt::format("{}{}\nAll done at {} ({} ps).\n", text, format_table(rows), format_time(summary.end),
                     summary.end.count());
}

void write_trace_json(const Workload& workload, const Summary& summary, std::int64_t events,
                      std::string_view more_members, const Sink& sink) {
  const QuotedNames names(workload);
  sink(fmt::format(R"({{{}"end_ps": {}, "event_count": {}, "components": [)", more_members,
                   summary.end.count(), summary.events));
  for (std::size_t index = 0; index < workload.stations.size(); ++index) {
    const Tally& queue = summary.queue[index];
    sink(fmt::format(R"({}{{"name": {}, "lanes": {}, "events": {}, "utilisation": {:.6f}, )"
                     R"("mean_service_ps": {}, "mean_queue_ps": {}, "max_queue_ps": {}}})",
                     index == 0 ? "\n" : ",\n", names.stations[index], workload.stations[index].lanes,
                     queue.count(), utilisation(workload, summary, index),
                     summary.service[index].mean().count(), queue.mean().count(), queue.max().count()));
  }
  sink(R"(], "pipelines": [)");
  for (std::size_t index = 0; index < workload.pipelines.size(); ++index) {
    const Tally& latency = summary.latency[index];
    sink(fmt::format(R"({}{{"name": {}, "jobs": {}, "mean_time_ps": {}, "max_time_ps": {}}})",
                     index == 0 ? "\n" : ",\n", names.pipelines[index], latency.count(),
                     latency.mean().count(), latency.max().count()));
  }
  sink(R"(], "events": [)");
  const char* separator = "\n";
  for_first_events(workload, events, [&](const Event& event, const Stage& stage) {
    sink(fmt::format(R"({}{{"pipeline": {}, "job": {}, "stage": {}, "component": {}, "lane": {}, )"
                     R"("submit_ps": {}, "queue_ps": {}, "start_ps": {}, "completion_ps": {}}})",
                     separator, names.pipelines[event.pipeline], event.job,
                     names.stages[event.pipeline][event.stage], names.stations[stage.station], event.lane,
                     event.submit.count(), event.queue().count(), event.start.count(),
                     event.completion.count()));
    separator = ",\n";
  });
  sink("]}\n");
}

void write_perfetto(const Workload& workload, const Sink& sink) {
  const QuotedNames names(workload);
  sink(R"({"displayTimeUnit":"ns","traceEvents":[)");
  for (std::size_t index = 0; index < names.stations.size(); ++index) {
    sink(fmt::format(R"({}{{"ph":"M","name":"process_name","pid":{},"args":{{"name":{}}}}})",
                     index == 0 ? "\n" : ",\n", index + 1, names.stations[index]));
  }
  // Lanes come into use from the lowest up.
  std::vector<std::uint32_t> lanes_named(names.stations.size());
  for_first_events(workload, kMaxEvents, [&](const Event& event, const Stage& stage) {
    if (event.lane == lanes_named[stage.station]) {
      sink(
          fmt::format(",\n"
                      R"({{"ph":"M","name":"thread_name","pid":{},"tid":{},"args":{{"name":"lane {}"}}}})",
                      stage.station + 1, ++lanes_named[stage.station], event.lane));
    }
    sink(
        fmt::format(",\n"
                    R"({{"ph":"X","pid":{},"tid":{},"ts":{},"dur":{},"cat":{},"name":{},)"
                    R"("args":{{"job":{},"submit_ps":{},"queue_ps":{}}}}})",
                    stage.station + 1, event.lane + 1, microseconds(event.start), microseconds(stage.service),
                    names.pipelines[event.pipeline], names.stages[event.pipeline][event.stage], event.job,
                    event.submit.count(), event.queue().count()));
  });
  sink("\n]}\n");
}

}  // namespace cnuas::predict::timing
