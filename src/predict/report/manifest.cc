#include <cctype>
#include <set>

#include "predict/report/reports.h"

namespace cnuas::predict {
namespace {

// The line is split at spaces, and its lists at commas.
std::string percent_encoded(std::string_view text, std::string_view also = "") {
  std::string encoded;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool plain =
        byte > ' ' && byte != 0x7F && letter != '%' && also.find(letter) == std::string_view::npos;
    encoded += plain ? std::string(1, letter) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

class Line {
 public:
  template <typename Value>
  void add(std::string_view key, const Value& value) {
    text_ += fmt::format(" {}={}", key, percent_encoded(fmt::format("{}", value)));
  }
  void add_list(std::string_view key, const std::vector<std::string>& items) {
    text_ += fmt::format(" {}={}", key, items.empty() ? "none" : "");
    for (const std::string& item : items)
      text_ += (&item == items.data() ? "" : ",") + percent_encoded(item, ",");
  }
  const std::string& text() const { return text_; }

 private:
  std::string text_ = "record=days_workload";
};

void add_trace(Line& line, const TraceWorkload& workload) {
  const Trace& trace = workload.trace;
  line.add("adapter", "aicb");
  line.add("trace", workload.provenance.trace_name);
  line.add("trace_sha256", workload.provenance.trace_sha256);
  line.add("records", trace.records.size());
  for (const auto& [key, value] : {std::pair{"tp", trace.tp},
                                   {"ep", trace.ep},
                                   {"pp", trace.pp},
                                   {"ga", trace.ga},
                                   {"all_gpus", trace.all_gpus}})
    line.add(key, value);
  line.add("fidelity", kFidelities[static_cast<std::size_t>(workload.options.fidelity)]);
  line.add("expert_routing", workload.options.routing ? "imbalanced" : "uniform");
  if (const auto& routing = workload.options.routing) {
    line.add("seed", routing->seed);
    line.add("experts", routing->experts);
    line.add("topk", routing->topk);
    line.add("tokens_per_rank", routing->tokens);
    line.add("zipf", routing->zipf ? 1 : 0);
  }
}

void add_pins(Line& line, const TraceWorkload& workload, const NetworkSettings& settings) {
  const Provenance& provenance = workload.provenance;
  line.add("simai_conf_sha256", provenance.conf_sha256.empty() ? "none" : provenance.conf_sha256);
  line.add("simai_topology", provenance.topology_name.empty() ? "none" : provenance.topology_name);
  if (!provenance.topology_name.empty()) line.add("simai_topology_sha256", provenance.topology_sha256);
  if (provenance.pins_environment) {
    line.add("send_lat_us", settings.send_latency / 1us);
    line.add("nvls_enable", workload.options.nvls);
    line.add("pxn_enable", workload.options.pxn);
  } else {
    line.add("send_lat_us", "none");
  }
  for (const auto& [name, value] : provenance.overrides) line.add("overridden_" + name, value);
}

// The pause thresholds with an empty buffer, at the first switch of each tier.
void add_pfc_thresholds(Line& line, const Topology& topology, const NetworkSettings& settings) {
  const std::vector<std::vector<PortId>> ports = topology.ports_by_node();
  for (const bool leaf : {true, false}) {
    const auto reaches_gpu = [&](PortId port) { return topology.is_gpu(topology.node_of(far_end(port))); };
    const auto first =
        std::find_if(ports.begin() + topology.gpus + topology.nvswitches, ports.end(),
                     [&](const std::vector<PortId>& own) {
                       return !own.empty() && std::any_of(own.begin(), own.end(), reaches_gpu) == leaf;
                     });
    if (first == ports.end()) continue;
    const std::int64_t pause =
        static_cast<std::uint32_t>(shared_pool_bytes(topology, *first, settings.buffer_bytes)) >>
        threshold_shift(topology, topology.link_of(first->front()).rate);
    line.add(leaf ? "pfc_asw_xoff" : "pfc_psw_xoff", pause);
    line.add(leaf ? "pfc_asw_xon" : "pfc_psw_xon", pause - kResumeOffsetBytes);
  }
}

void add_fabric(Line& line, const Topology& topology, const NetworkSettings& settings) {
  const Transport& transport = settings.transports.front();
  line.add("mtu_bytes", transport.payload_bytes);
  line.add("window_bytes", transport.window_bytes ? std::to_string(*transport.window_bytes)
                           : settings.nccl
                               ? "path"
                               : std::to_string(Router(topology).largest_bdp(transport.payload_bytes)));
  line.add("queue_capacity_packets", transport.packets_in(settings.buffer_bytes));
  line.add("queue_capacity_bytes", settings.buffer_bytes);
  std::vector<std::string> items;
  for (const auto& [rate, ramp] : settings.ecn_by_rate)
    items.push_back(
        fmt::format("{}:{}/{}/{}", rate.bits_per_second(), ramp.kmin_bytes, ramp.kmax_bytes, ramp.pmax));
  line.add_list("ecn_ramp_by_rate", items);
  add_pfc_thresholds(line, topology, settings);
  std::set<std::pair<BitRate, std::int64_t>> headrooms;
  for (const Link& link : topology.links) {
    if (!topology.is_nvlink(link)) headrooms.emplace(link.rate, settings.headroom(link));
  }
  items.clear();
  for (const auto& [rate, bytes] : headrooms)
    items.push_back(fmt::format("{}:{}", rate.bits_per_second(), bytes));
  line.add_list("headroom_by_rate", items);
}

// Days fuses what a rank does inside its server into one delay before each operation that leaves the server.
// Nothing is fused here, but the counts describe rank 0's plan all the same.
void add_counts(Line& line, const Experiment& experiment, const LoweringCounts& counts) {
  std::int64_t inside = 0;
  std::int64_t outside = 0;
  for (const Step& step : experiment.plan.program(0).steps) {
    if (step.operation == Step::kNone) continue;
    ++(spans_servers(experiment.plan.groups_of(experiment.plan.operations[step.operation]).front(),
                     experiment.topology)
           ? outside
           : inside);
  }
  line.add("collectives", counts.collectives);
  line.add("operations", inside + outside);
  line.add("fused_segments", std::max<std::int64_t>(1, outside));
  line.add("fused_single_server_ops", inside);
  line.add("fp_clamps", counts.forward_sizes_raised);
  line.add("elided", counts.elided);
  line.add("hang_window_recorded", counts.in_hang_window);
}

// The order that rank 0 really took them in. Any that had not begun at a cutoff follow as the queue would
// give them.
void add_data_queue(Line& line, const Plan& plan, const Result& result) {
  std::vector<std::tuple<Nanos, std::int64_t, std::uint32_t>> queue;
  const std::vector<Step>& steps = plan.program(0).steps;
  for (std::int64_t index = 0; index < std::ssize(steps); ++index) {
    if (steps[index].stream == Step::kNone) continue;
    const bool reversed = plan.newest_first && !queue.empty();
    queue.emplace_back(result.steps.at(0)[index].begin, reversed ? kNoTime - index : index,
                       steps[index].label);
  }
  std::sort(queue.begin(), queue.end());
  std::vector<std::string> names;
  names.reserve(queue.size());
  for (const auto& [begin, order, label] : queue) names.push_back(plan.labels[label]);
  line.add("data_queue", plan.newest_first && queue.size() > 2 ? "lifo" : "fifo");
  line.add_list("data_queue_order", names);
}

bool nvswitch_paused(const Topology& topology, const Result& result) {
  for (PortId port = 0; port < topology.ports(); ++port) {
    if (topology.is_nvswitch(topology.node_of(port)) && result.ports[port].pfc_frames > 0) return true;
  }
  return false;
}

std::vector<std::string> divergences(const Experiment& experiment, const LoweringOptions& options,
                                     const Result& result) {
  const std::vector<Link>& links = experiment.topology.links;
  std::vector<std::string> names;
  for (const auto& [name, applies] : std::initializer_list<std::pair<const char*, bool>>{
           {"tie-order", true},
           {"ecn-random-streams", true},
           {"lossless-headroom", true},
           {"lossless-nvswitch", nvswitch_paused(experiment.topology, result)},
           {"megatron-fidelity", options.fidelity == Fidelity::kMegatron},
           {"nccl-fidelity", options.fidelity == Fidelity::kNccl},
           {"imbalanced-routing", options.routing.has_value()},
           {"broadcast", options.broadcast},
           {"fifo-data-queue", !options.newest_first},
           {"duplicate-acks",
            std::any_of(links.begin(), links.end(), [](const Link& link) { return link.loss > 0; })},
           {"retransmit-timer", experiment.network.transports.front().retransmit_timeout != 0ns},
           {"other-transport", experiment.network.transports.front().is_extended()},
           {"link-failure-restart", !experiment.network.failures.empty()},
           {"estimate", result.estimate.has_value()},
           {"slow-rank", !experiment.plan.compute_slowdown.empty()}}) {
    if (applies) names.emplace_back(name);
  }
  return names;
}

}  // namespace

std::string manifest(const Scenario& scenario, const Result& result) {
  if (!scenario.workload || !scenario.workload->provenance.wants_manifest) return "";
  const Experiment& experiment = scenario.experiment;
  Line line;
  add_trace(line, *scenario.workload);
  add_pins(line, *scenario.workload, experiment.network);
  add_fabric(line, experiment.topology, experiment.network);
  add_counts(line, experiment, scenario.workload->counts);
  add_data_queue(line, experiment.plan, result);
  line.add("ecmp_ordinals", "exact");
  line.add_list("divergences", divergences(experiment, scenario.workload->options, result));
  return line.text();
}

}  // namespace cnuas::predict
