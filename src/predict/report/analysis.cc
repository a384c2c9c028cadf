#include "predict/report/analysis.h"

#include <set>

namespace cnuas::predict {
namespace {

std::vector<Span> topmost_spans(const Plan& plan, const Result& result, NodeId rank, bool background_only) {
  using Layer = std::pair<int, Activity>;  // the lowest is shown
  struct Edge {
    Nanos time;
    bool opens;
    Layer layer;
  };
  const Nanos end = std::min(result.end, result.finish_by_rank[rank]);
  const std::vector<StepTimes>& times = result.steps.at(rank);
  std::vector<Edge> edges;
  for (std::size_t index = 0; index < times.size(); ++index) {
    const Step& step = plan.program(rank).steps[index];
    if (times[index].begin >= std::min(end, times[index].end) || step.activity == Activity::kWaiting)
      continue;
    if (background_only && !step.in_background) continue;
    const Layer layer{step.in_background ? 1 : 0, step.activity};
    edges.push_back({times[index].begin, true, layer});
    edges.push_back({std::min(end, times[index].end), false, layer});
  }
  std::sort(edges.begin(), edges.end(), [](const Edge& a, const Edge& b) { return a.time < b.time; });

  std::vector<Span> spans;
  std::multiset<Layer> open{{2, Activity::kWaiting}};
  const auto extend_to = [&](Nanos time) {
    const Nanos from = spans.empty() ? 0 : spans.back().end;
    if (time == from) return;
    if (spans.empty() || spans.back().activity != open.begin()->second)
      spans.push_back({from, time, open.begin()->second});
    spans.back().end = time;
  };
  for (const Edge& edge : edges) {
    extend_to(edge.time);
    if (edge.opens) {
      open.insert(edge.layer);
    } else {
      open.erase(open.find(edge.layer));
    }
  }
  extend_to(end);
  return spans;
}

// The `count` indexes with the highest scores above zero; a tie goes to the lower index.
std::vector<std::uint32_t> highest(const std::vector<double>& scores, std::size_t count) {
  std::vector<std::uint32_t> order;
  for (std::uint32_t index = 0; index < scores.size(); ++index) {
    if (scores[index] > 0) order.push_back(index);
  }
  std::stable_sort(order.begin(), order.end(),
                   [&](std::uint32_t a, std::uint32_t b) { return scores[a] > scores[b]; });
  order.resize(std::min(count, order.size()));
  return order;
}

}  // namespace

std::vector<Span> exposed_spans(const Plan& plan, const Result& result, NodeId rank) {
  return topmost_spans(plan, result, rank, false);
}

std::vector<Span> background_spans(const Plan& plan, const Result& result, NodeId rank) {
  return topmost_spans(plan, result, rank, true);
}

std::array<Nanos, kActivities> time_by_activity(const std::vector<Span>& spans) {
  std::array<Nanos, kActivities> times{};
  for (const Span& span : spans) times[static_cast<std::size_t>(span.activity)] += span.end - span.begin;
  return times;
}

Nanos time_of(const PlacedJob& job, const Result& result) {
  Nanos last = 0;
  for (const NodeId host : job.hosts) last = std::max(last, result.finish_by_rank[host]);
  return last == kNoTime ? kNoTime : last - job.start;
}

NodeId described_rank(const Plan& plan, const Result& result) {
  if (result.main_rank != 0) return result.main_rank;
  for (NodeId rank = 0; rank < plan.program_of_rank.size(); ++rank) {
    if (!plan.program(rank).steps.empty()) return rank;
  }
  return 0;
}

Notes notes_on_result(const Experiment& experiment, const Result& result) {
  Notes notes = result.estimate ? result.estimate->notes : Notes();
  if (described_rank(experiment.plan, result) != result.main_rank)
    notes.emplace_back("rank 0 has no work, so finish_ns and the times spent are 0; see last_rank_finish_ns");
  std::set<std::uint32_t> links;
  for (const LinkFailure& failure : experiment.network.failures) {
    if (!links.insert(failure.link).second) continue;
    if (result.status != Result::Status::kFinished || failure.time.count() < result.last_ack) continue;
    const Link& link = experiment.topology.links[failure.link];
    notes.push_back(fmt::format(
        "the link between nodes {} and {} fails at {}, after the last message, so that has no effect", link.a,
        link.b, format_time(failure.time)));
  }
  return notes;
}

std::vector<std::uint32_t> slowest_operations(const Result& result, std::size_t count) {
  std::vector<double> scores;
  scores.reserve(result.operations.size());
  for (const OperationTimes& times : result.operations) scores.push_back(static_cast<double>(times.longest));
  return highest(scores, count);
}

std::vector<PortId> hottest_ports(const Topology& topology, const Result& result, std::size_t count) {
  std::vector<PortId> hottest;
  if (result.estimate) return hottest;
  for (const bool nvlink : {false, true}) {
    std::vector<double> scores(topology.ports());
    for (PortId port = 0; port < topology.ports(); ++port) {
      if (topology.is_nvlink(topology.link_of(port)) == nvlink)
        scores[port] = utilisation(topology, result, port);
    }
    if (hottest.empty()) hottest = highest(scores, count);
  }
  return hottest;
}

double utilisation(const Topology& topology, const Result& result, PortId port) {
  const double capacity = topology.link_of(port).rate.bytes_per_nanosecond() *
                          static_cast<double>(std::max<Nanos>(1, result.end));
  return static_cast<double>(result.ports[port].wire_bytes) / capacity;
}

std::string port_name(const Topology& topology, PortId port) {
  return fmt::format("{} -> {}", topology.node_name(topology.node_of(port)),
                     topology.node_name(topology.node_of(far_end(port))));
}

std::string_view name_of(Result::Status status) {
  return status == Result::Status::kFinished  ? "finished"
         : status == Result::Status::kStopped ? "stopped"
                                              : "stuck";
}

std::string with_separators(std::int64_t number) {
  std::string text = std::to_string(number);
  for (auto at = std::ssize(text) - 3; at > 0; at -= 3) text.insert(at, ",");
  return text;
}

}  // namespace cnuas::predict
