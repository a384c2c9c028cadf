#include "base/spelling.h"
#include "base/text_table.h"
#include "predict/estimate/interval.h"
#include "predict/report/analysis.h"
#include "predict/report/reports.h"

namespace cnuas::predict {
namespace {

constexpr std::size_t kRowsShown = 3;

std::string exact_time(Nanos time) {
  return time == kNoTime ? "not reached" : fmt::format("{} ({} ns)", format_time(time), time);
}

std::string headline(const Scenario& scenario, const Result& result) {
  if (result.status != Result::Status::kFinished) {
    const auto unfinished = std::count(result.finish_by_rank.begin(), result.finish_by_rank.end(), kNoTime);
    return fmt::format("{}: {} at {}, with {} of {} ranks unfinished\n", scenario.title,
                       name_of(result.status), exact_time(result.end), unfinished, scenario.ranks);
  }
  const std::uint32_t gpus = scenario.experiment.topology.gpus;
  return fmt::format("{}: {} on {} GPUs{}\n", scenario.title, result.estimate ? "an estimate" : "finished",
                     scenario.ranks, scenario.ranks < gpus ? fmt::format(" of the fabric's {}", gpus) : "");
}

std::string time_table(const Plan& plan, const Result& result, NodeId rank) {
  const auto times = time_by_activity(exposed_spans(plan, result, rank));
  const Nanos total = std::min(result.end, result.finish_by_rank[rank]);
  if (total == 0) return "";
  std::vector<TableRow> rows;
  for (std::size_t index = 0; index < kActivities; ++index) {
    const auto activity = static_cast<Activity>(index);
    const bool always =
        activity == Activity::kCompute ||
        (activity <= Activity::kDp && times[static_cast<std::size_t>(Activity::kCommunication)] == 0);
    const double share = 100 * static_cast<double>(times[index]) / static_cast<double>(total);
    if (!always && share < 0.05) continue;
    const bool exposed = activity != Activity::kCompute && activity != Activity::kWaiting;
    rows.push_back({fmt::format("  {}{}", exposed ? "exposed " : "", name_of(activity)),
                    fmt::format("{:>9}", format_time(times[index])), fmt::format("{:5.1f}%", share)});
  }
  return fmt::format("\nRank {}'s time\n", rank) + format_table(rows);
}

// An estimate has counted only a part of the traffic.
std::vector<TableRow> traffic_rows(const Result& result) {
  if (result.estimate) return {{"  estimated", describe(*result.estimate, result.finish)}};
  return {
      {"  traffic",
       fmt::format("{} in {} flows and {} packets ({} between servers)",
                   format_bytes(result.traffic.payload_bytes), with_separators(result.traffic.flows),
                   with_separators(result.traffic.data_packets),
                   with_separators(result.traffic.fabric_data_packets))},
      {"  congestion",
       fmt::format("{} ECN marks, {} PFC frames, {} drops, {} packets sent again{}",
                   with_separators(result.totals.ecn_marks), with_separators(result.totals.pfc_frames),
                   with_separators(result.totals.drops), with_separators(result.totals.retransmitted_packets),
                   result.totals.trimmed_packets == 0
                       ? ""
                       : ", " + with_separators(result.totals.trimmed_packets) + " trimmed")}};
}

}  // namespace

Figures figures_of(const Plan& plan, const Result& result) {
  const auto time = [](Nanos value) { return value == kNoTime ? std::nullopt : std::optional(value); };
  const auto times = time_by_activity(exposed_spans(plan, result, result.main_rank));
  const auto spent = [&](Activity activity) { return times[static_cast<std::size_t>(activity)]; };
  const auto counted = [&](std::int64_t value) {
    return result.estimate ? std::nullopt : std::optional(value);
  };
  return {{"finish_ns", time(result.finish)},
          {"last_rank_finish_ns", time(result.last_rank_finish())},
          {"flows", counted(result.traffic.flows)},
          {"payload_bytes", counted(result.traffic.payload_bytes)},
          {"data_packets", counted(result.traffic.data_packets)},
          {"fabric_data_packets", counted(result.traffic.fabric_data_packets)},
          {"ecn_marks", counted(result.totals.ecn_marks)},
          {"pfc_frames", counted(result.totals.pfc_frames)},
          {"drops", counted(result.totals.drops)},
          {"retransmitted_packets", counted(result.totals.retransmitted_packets)},
          {"trimmed_packets", counted(result.totals.trimmed_packets)},
          {"delivered_bytes", counted(result.totals.delivered_bytes)},
          {"peak_queue_bytes", counted(result.totals.peak_queue_bytes)},
          {"last_ack_ns", counted(result.last_ack)},
          {"simulated_ns", result.end},
          {"compute_ns", spent(Activity::kCompute)},
          {"exposed_tp_ns", spent(Activity::kTp)},
          {"exposed_dp_ns", spent(Activity::kDp) + spent(Activity::kDpEp)},
          {"exposed_ep_ns", spent(Activity::kEp)},
          {"exposed_pp_ns", spent(Activity::kPp)},
          {"exposed_other_ns", spent(Activity::kCommunication)}};
}

std::vector<std::string> figure_names() {
  std::vector<std::string> names;
  for (const auto& [name, value] : figures_of({}, {.finish_by_rank = {0}, .steps = {{0, {}}}}))
    names.push_back(name);
  return names;
}

std::string text_summary(const Scenario& scenario, const Result& result) {
  const Plan& plan = scenario.experiment.plan;
  const Topology& topology = scenario.experiment.topology;
  const NodeId rank = described_rank(plan, result);
  std::string text = headline(scenario, result);
  std::vector<TableRow> rows = {
      {fmt::format("  rank {} finishes", rank), exact_time(result.finish_by_rank[rank])},
      {"  the last rank", exact_time(result.last_rank_finish())}};
  std::ranges::move(traffic_rows(result), std::back_inserter(rows));
  text += format_table(rows);
  rows.clear();
  rows.reserve(scenario.jobs.size());
  for (const PlacedJob& job : scenario.jobs)
    rows.push_back({"  " + quote_word(job.name), fmt::format("{} GPUs", job.hosts.size()),
                    exact_time(time_of(job, result))});
  if (!rows.empty()) text += "\nEach job's time\n" + format_table(rows);
  text += time_table(plan, result, rank);

  rows.clear();
  for (const std::uint32_t index : slowest_operations(result, kRowsShown)) {
    const Operation& operation = plan.operations[index];
    rows.push_back({fmt::format("  {:>9}", format_time(result.operations[index].longest)),
                    std::string(name_of(operation.pattern)), format_bytes(operation.bytes),
                    quote_word(operation.name)});
  }
  if (!rows.empty()) text += "\nSlowest collectives\n" + format_table(rows);
  rows.clear();
  for (const PortId port : hottest_ports(topology, result, kRowsShown)) {
    rows.push_back({fmt::format("  {:5.1f}% busy", 100 * utilisation(topology, result, port)),
                    port_name(topology, port),
                    "queue up to " + format_bytes(result.ports[port].peak_queue_bytes)});
  }
  if (!rows.empty()) text += "\nHottest links\n" + format_table(rows);
  return text;
}

}  // namespace cnuas::predict
