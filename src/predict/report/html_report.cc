#include <numeric>

#include "predict/estimate/interval.h"
#include "predict/formats/escape.h"
#include "predict/report/charts.h"
#include "predict/report/reports.h"

namespace cnuas::predict {
namespace {

constexpr std::size_t kTableRows = 10;
constexpr std::size_t kTimelineRanks = 32;
constexpr std::size_t kLinksCharted = 3;

// The classes a0 to a7 are the activities, and s0 to s3 the series of a chart.
constexpr std::string_view kStyle = R"(
:root{color-scheme:light dark;--page:#f5f6f8;--card:#fff;--ink:#1b2230;--soft:#5d6779;--rule:#e2e5eb}
@media(prefers-color-scheme:dark){:root{--page:#12151b;--card:#1b2029;--ink:#e7eaf0;--soft:#9aa4b5;--rule:#2f3643}}
*{box-sizing:border-box}
body{margin:0 auto;padding:28px 20px;max-width:1160px;background:var(--page);color:var(--ink);font:15px/1.45 system-ui,sans-serif}
h1{margin:0;font-size:24px;overflow-wrap:anywhere}h2{margin:0;font-size:17px}
p{margin:2px 0 14px;color:var(--soft)}
section,.tile{background:var(--card);border:1px solid var(--rule);border-radius:10px;padding:16px 20px}
section{margin-top:14px;overflow-x:auto}
.alert{border-left:5px solid #d55e00;margin-bottom:14px}.alert p{margin-bottom:0;color:var(--ink)}
.tiles{display:grid;gap:14px;grid-template-columns:repeat(auto-fit,minmax(200px,1fr))}
.tile b{display:block;font-size:25px;font-weight:600}.tile span{color:var(--soft);font-size:13px}
.stack{display:flex;height:26px;border-radius:5px;overflow:hidden;margin-bottom:10px}.stack i{background:var(--c)}
.legend{display:flex;flex-wrap:wrap;gap:4px 20px;margin:0 0 4px;font-size:13px;color:var(--ink)}
.legend i{display:inline-block;width:11px;height:11px;margin-right:6px;border-radius:3px;background:var(--c)}
.legend small{color:var(--soft);font-size:inherit}
table{width:100%;border-collapse:collapse;font-size:14px;font-variant-numeric:tabular-nums}
th{color:var(--soft);font-weight:500;font-size:13px}
th,td{padding:5px 0 5px 16px;border-bottom:1px solid var(--rule);text-align:right;white-space:nowrap}
th:first-child,td:first-child{padding-left:0;text-align:left;white-space:normal;overflow-wrap:anywhere}
tr:last-child td{border:0}
.meter{display:inline-block;width:110px;height:8px;margin-left:10px;border-radius:4px;background:var(--rule);text-align:left}
.meter i{display:block;height:8px;border-radius:4px;background:#0072b2}
svg{display:block;width:100%;min-width:720px}svg text{fill:var(--soft);font-size:12px}
.grid{stroke:var(--rule)}.span{fill:var(--c);shape-rendering:crispEdges}
.line{fill:none;stroke:var(--c);stroke-width:1.3}.line.s0{fill:var(--c);fill-opacity:.35;stroke:none}
.a0,.s3{--c:#009e73}.a1,.a6,.s1{--c:#0072b2}.a2{--c:#cc79a7}.a3{--c:#56b4e9}.a4,.s2{--c:#e69f00}.a5{--c:#d55e00}.a7,.s0{--c:#9aa4b5}
)";

std::string section(std::string_view title, std::string_view explanation, std::string_view body) {
  return fmt::format("<section><h2>{}</h2><p>{}</p>\n{}</section>\n", title, explanation, body);
}

// The cells must be HTML already.
std::string table_row(std::string_view tag, const std::vector<std::string>& cells) {
  std::string row = "<tr>";
  for (const std::string& cell : cells) row += fmt::format("<{0}>{1}</{0}>", tag, cell);
  return row + "</tr>\n";
}

std::string meter(double share) {
  return fmt::format(R"(<span class="meter"><i style="width:{:.1f}%"></i></span>)",
                     100 * std::min(1.0, share));
}

class Page {
 public:
  Page(const Scenario& scenario, const Result& result)
      : scenario_(scenario),
        topology_(scenario.experiment.topology),
        plan_(scenario.experiment.plan),
        result_(result),
        end_(std::max<Nanos>(1, result.end)) {}

  std::string render() const {
    return fmt::format(
               "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">"
               "<meta name=\"generator\" content=\"cnuas sim\">"  // by which `cnuas serve` knows a report
               "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
               "<title>{0}</title><style>{1}</style>\n<h1>{0}</h1>\n",
               escape_markup(scenario_.title), kStyle) +
           overview() + timeline() + slowest_collectives() + hottest_links() + history() + notes() +
           "</html>\n";
  }

 private:
  std::string overview() const {
    std::string html =
        fmt::format("<p>{} {} GPUs in servers of {}, with {} switches", topology_.gpus,
                    escape_markup(topology_.gpu_type), topology_.gpus_per_server, topology_.switches);
    if (scenario_.ranks < topology_.gpus) html += fmt::format(" &middot; {} ranks ran", scenario_.ranks);
    if (const auto& workload = scenario_.workload) {
      const Fidelity fidelity = workload->options.fidelity;
      html += fmt::format(" &middot; TP {}, EP {}, PP {} &middot; {} fidelity", workload->trace.tp,
                          workload->trace.ep, plan_.programs.size(),
                          fidelity == Fidelity::kNccl    ? "NCCL"
                          : fidelity == Fidelity::kSimai ? "SimAI"
                                                         : "Megatron");
    }
    html += "</p>\n";
    if (result_.status != Result::Status::kFinished) {
      html += fmt::format(R"(<section class="alert"><h2>The run {} at {}</h2><p>{}</p></section>)",
                          result_.status == Result::Status::kStuck ? "got stuck" : "was stopped",
                          format_time(result_.end),
                          result_.stuck_reason.empty() ? "This page covers only the time until then."
                                                       : escape_markup(result_.stuck_reason));
    }
    const auto tile = [](std::string_view name, std::string_view value, std::string_view detail) {
      return fmt::format(R"(<div class="tile"><span>{}</span><b>{}</b><span>{}</span></div>)", name, value,
                         detail);
    };
    const auto time = [](Nanos value) { return value == kNoTime ? "not reached" : format_time(value); };
    const PortCounters& totals = result_.totals;
    const NodeId rank = described_rank(plan_, result_);
    const std::string finish = tile(fmt::format("Rank {} finishes", rank), time(result_.finish_by_rank[rank]),
                                    "last rank: " + time(result_.last_rank_finish()));
    if (result_.estimate) {
      return html +
             fmt::format(
                 R"(<section class="alert"><h2>This is an estimate</h2><p>The finish time has the {}. )"
                 R"(An estimate has no counters and no charts of links.</p></section><div class="tiles">{}</div>)",
                 describe(*result_.estimate, result_.finish), finish);
    }
    return html + R"(<div class="tiles">)" + finish +
           tile("Traffic", format_bytes(result_.traffic.payload_bytes),
                with_separators(result_.traffic.flows) + " flows") +
           tile("Data packets", with_separators(result_.traffic.data_packets),
                with_separators(result_.traffic.fabric_data_packets) + " between servers") +
           tile("ECN marks", with_separators(totals.ecn_marks),
                fmt::format("{} PFC frames, {} drops", with_separators(totals.pfc_frames),
                            with_separators(totals.drops))) +
           "</div>\n";
  }

  // Ranks that have work, spread evenly, and the slowed ones.
  std::vector<NodeId> ranks_shown() const {
    std::vector<NodeId> recorded;
    for (const auto& [rank, times] : result_.steps) {
      if (!times.empty()) recorded.push_back(rank);
    }
    const std::size_t stride = (recorded.size() + kTimelineRanks - 1) / kTimelineRanks;
    std::vector<NodeId> shown;
    for (std::size_t index = 0; index < recorded.size(); ++index) {
      const bool slowed =
          plan_.compute_slowdown.contains(recorded[index]) && shown.size() < 2 * kTimelineRanks;
      if (index % stride == 0 || slowed) shown.push_back(recorded[index]);
    }
    return shown;
  }

  std::string timeline() const {
    std::vector<TimelineRow> rows;
    for (const NodeId rank : ranks_shown())
      rows.push_back({fmt::format("{} {}", plan_.compute_slowdown.contains(rank) ? "slow" : "rank", rank),
                      exposed_spans(plan_, result_, rank), background_spans(plan_, result_, rank)});
    const auto times = time_by_activity(rows.front().exposed);
    const auto total = static_cast<double>(std::accumulate(times.begin(), times.end(), Nanos{0}));
    std::string stack;
    std::string legend;
    for (std::size_t activity = 0; activity < kActivities; ++activity) {
      const double percent = 100 * static_cast<double>(times[activity]) / total;
      if (times[activity] == 0 || (static_cast<Activity>(activity) == Activity::kWaiting && percent < 0.05))
        continue;
      stack += fmt::format(R"(<i class="a{}" style="width:{:.2f}%"></i>)", activity, percent);
      legend +=
          fmt::format(R"(<span><i class="a{}"></i>{} <small>{} &middot; {:.1f}%</small></span>)", activity,
                      name_of(static_cast<Activity>(activity)), format_time(times[activity]), percent);
    }
    return section(fmt::format("Where rank {}'s time goes", ranks_shown().front()),
                   "Compute, and the communication that compute does not hide.",
                   fmt::format(R"(<div class="stack">{}</div><p class="legend">{}</p>)", stack, legend)) +
           section("Timeline",
                   fmt::format("What {} {} ranks compute or wait for, in the colours above. The thin "
                               "line is communication in the background.",
                               rows.size() == topology_.gpus ? "all" : fmt::format("{} of the", rows.size()),
                               topology_.gpus),
                   timeline_chart(rows, end_));
  }

  std::string slowest_collectives() const {
    const std::vector<std::uint32_t> slowest = slowest_operations(result_, kTableRows);
    if (slowest.empty()) return "";
    std::string rows =
        table_row("th", {"Name", "Collective", "Group", "Size", "Starts at", "Slowest rank", "Time"});
    for (const std::uint32_t index : slowest) {
      const Operation& operation = plan_.operations[index];
      const OperationTimes& times = result_.operations[index];
      rows += table_row(
          "td",
          {fmt::format(R"(<span title="{}">{}</span>)", escape_markup(operation.place),
                       escape_markup(operation.name)),
           std::string(name_of(operation.pattern)),
           fmt::format("{} ranks", plan_.groups_of(operation).front().size()), format_bytes(operation.bytes),
           format_time(times.first_begin), std::to_string(times.slowest_rank),
           format_time(times.longest) + meter(static_cast<double>(times.longest) /
                                              static_cast<double>(result_.operations[slowest[0]].longest))});
    }
    return section("Slowest collectives",
                   "From start to end on the rank that took longest, which includes waiting for late ranks.",
                   "<table>" + rows + "</table>");
  }

  std::string hottest_links() const {
    const std::vector<PortId> hottest = hottest_ports(topology_, result_, kTableRows);
    if (hottest.empty()) return "";
    std::string rows = table_row(
        "th", {"Link", "Rate", "Sent", "Deepest queue", "ECN marks", "PFC frames received", "Busy"});
    for (const PortId port : hottest) {
      const PortCounters& counters = result_.ports[port];
      const double busy = utilisation(topology_, result_, port);
      rows += table_row("td", {escape_markup(port_name(topology_, port)),
                               format_rate(topology_.link_of(port).rate), format_bytes(counters.wire_bytes),
                               format_bytes(counters.peak_queue_bytes), with_separators(counters.ecn_marks),
                               with_separators(result_.ports[far_end(port)].pfc_frames),
                               fmt::format("{:.1f}%", 100 * busy) + meter(busy)});
    }
    return section(
        "Hottest links",
        "By the share of the run spent sending. NVLink is listed only if nothing else carried traffic.",
        "<table>" + rows + "</table>");
  }

  // The highest value over all links, and then the links that rank first by `score`.
  template <typename Score, typename Value>
  std::vector<Series> series(std::string_view envelope, Score score, Value value) const {
    const History& history = result_.history;
    std::vector<std::size_t> order(history.ports.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
      return score(history.ports[a]) > score(history.ports[b]);
    });
    std::vector<Series> all{{std::string(envelope), std::vector<double>(history.rows.size())}};
    for (const std::size_t column : order) {
      const bool charted = all.size() <= kLinksCharted && score(history.ports[column]) > 0;
      if (charted) all.push_back({port_name(topology_, history.ports[column])});
      for (std::size_t row = 0; row < history.rows.size(); ++row) {
        const double now = value(history.rows[row][column]);
        all.front().values[row] = std::max(all.front().values[row], now);
        if (charted) all.back().values.push_back(now);
      }
    }
    return all;
  }

  std::string history() const {
    if (result_.history.ports.empty() || result_.traffic.fabric_data_packets == 0) return "";
    const Nanos stretch = result_.history.stretch_length;
    const auto queues = series(
        "deepest of all links", [&](PortId port) { return result_.ports[port].peak_queue_bytes; },
        [](const History::Stretch& one) { return static_cast<double>(one.peak_queue_bytes); });
    const auto rates = series(
        "fastest of all links", [&](PortId port) { return utilisation(topology_, result_, port); },
        [&](const History::Stretch& one) {
          return static_cast<double>(one.wire_bytes) * 8e9 / static_cast<double>(stretch);
        });
    return section("Queue depth over time",
                   fmt::format("The peak in each {} at the sending end of a link, for the links whose queues "
                               "grew deepest.",
                               format_time(stretch)),
                   line_chart(queues, stretch, end_,
                              [](double bytes) { return format_bytes(static_cast<std::int64_t>(bytes)); })) +
           section("Rate over time",
                   fmt::format("The mean in each {}, headers and ACKs included, for the hottest links.",
                               format_time(stretch)),
                   line_chart(rates, stretch, end_, [](double rate) { return rate_units().format(rate); }));
  }

  std::string notes() const {
    std::string items;
    for (const Notes& notes : {scenario_.notes, notes_on_result(scenario_.experiment, result_)}) {
      for (const std::string& note : notes) items += "<li>" + escape_markup(note) + "</li>\n";
    }
    return items.empty() ? "" : section("Notes", "What was left out or assumed.", "<ul>" + items + "</ul>");
  }

  const Scenario& scenario_;
  const Topology& topology_;
  const Plan& plan_;
  const Result& result_;
  Nanos end_;
};

}  // namespace

std::string html_report(const Scenario& scenario, const Result& result) {
  return Page(scenario, result).render();
}

}  // namespace cnuas::predict
