#include <cmath>
#include <filesystem>

#include "base/error.h"
#include "base/text_file.h"
#include "predict/scenario/draft.h"

namespace cnuas::predict {
namespace {

constexpr std::int64_t kScenarioVersion = 1;
constexpr double kMaxSeconds = static_cast<double>(kMaxDuration) / kSecond;
// For a scenario that makes links lossy and names no timer.
constexpr Nanos kDefaultRetransmitTimeout = 1000 * kMicrosecond;

FabricDesign read_spectrum_x(const TomlValue& table) {
  table.allow_keys({"gpus", "gpus_per_server", "nics_per_asw", "psws", "gpu_type", "nic_rate_bps",
                    "uplink_rate_bps", "nvlink_rate_bps", "link_delay_ns", "nvlink_delay_ns"});
  const FabricDesign usual;
  const auto count = [&](std::string_view key, std::uint32_t fallback) {
    return static_cast<std::uint32_t>(table.integer_or(key, fallback, 1, kMaxPortsPerSwitch));
  };
  return {.gpus = static_cast<std::uint32_t>(table.at("gpus").integer(1, kMaxGpus)),
          .gpus_per_server = count("gpus_per_server", usual.gpus_per_server),
          .nics_per_asw = count("nics_per_asw", usual.nics_per_asw),
          .psws = count("psws", usual.psws),
          .gpu_type = table.text_or("gpu_type", usual.gpu_type),
          .nic_rate = table.integer_or("nic_rate_bps", usual.nic_rate, kMinRate, kMaxRate),
          .uplink_rate = table.integer_or("uplink_rate_bps", usual.uplink_rate, kMinRate, kMaxRate),
          .nvlink_rate = table.integer_or("nvlink_rate_bps", usual.nvlink_rate, kMinRate, kMaxRate),
          .link_delay = table.integer_or("link_delay_ns", usual.link_delay, 1, kMaxLinkDelay),
          .nvlink_delay = table.integer_or("nvlink_delay_ns", usual.nvlink_delay, 1, kMaxLinkDelay)};
}

void read_topology_table(const TomlValue& table, const std::string& scenario_file, Draft& draft) {
  table.allow_keys({"category", "spectrum_x", "file"});
  const bool spectrum_x = table.at("category").choice({"SpectrumX", "SimAiFile"}) == 0;
  if (const TomlValue* stray = table.find(spectrum_x ? "file" : "spectrum_x"))
    stray->refuse("belongs to the other category; remove it, or change the category");
  if (!spectrum_x) return draft.use_topology(path_beside(scenario_file, table.at("file")));
  const TomlValue& parameters = table.at("spectrum_x");
  draft.scenario.experiment.topology =
      build_topology(draft.design.emplace(read_spectrum_x(parameters)), parameters.place());
}

Faults::OnLink read_link_ends(const TomlValue& table) {
  const TomlValue& between = table.at("between");
  if (between.list().size() != 2) between.refuse("must be the two nodes at the link's ends");
  const auto node = [&](std::size_t end) {
    return static_cast<NodeId>(between.list()[end].integer(0, kMaxGpus + kMaxSwitches));
  };
  return {between.place(), node(0), node(1)};
}

Faults read_faults(const TomlValue& table) {
  table.allow_keys({"loss_rate", "retransmit_timeout_ns", "lossy_link", "link_down", "slow_rank"});
  Faults faults;
  if (const TomlValue* loss = table.find("loss_rate")) faults.loss = loss->number(0, 1);
  if (const TomlValue* timeout = table.find("retransmit_timeout_ns"))
    faults.retransmit_timeout = timeout->integer(0, kMaxComputeTime);
  for (const TomlValue& link : table.list_or_empty("lossy_link")) {
    link.allow_keys({"between", "loss_rate"});
    faults.links.emplace_back(read_link_ends(link)).loss = link.at("loss_rate").number(0, 1);
  }
  for (const TomlValue& link : table.list_or_empty("link_down")) {
    link.allow_keys({"between", "time"});
    faults.links.emplace_back(read_link_ends(link)).fails_at =
        from_seconds(link.at("time").number(0, kMaxSeconds));
  }
  for (const TomlValue& slow : table.list_or_empty("slow_rank")) {
    slow.allow_keys({"rank", "factor"});
    faults.slow_ranks.push_back({slow.place(), static_cast<NodeId>(slow.at("rank").integer(0, kMaxGpus)),
                                 slow.at("factor").number(1, kMaxSlowdown)});
  }
  return faults;
}

void apply_faults(const Faults& faults, Experiment& experiment) {
  Topology& topology = experiment.topology;
  bool lossy = faults.loss.value_or(0) > 0;
  for (Link& link : topology.links) {
    if (faults.loss && !topology.is_nvlink(link)) link.loss = *faults.loss;
  }
  for (const Faults::OnLink& fault : faults.links) {
    const auto link = topology.find_link(fault.one, fault.other);
    if (!link)
      throw InputError("{}: no link joins nodes {} and {}; 'cnuas sim topology' lists the links", fault.place,
                       fault.one, fault.other);
    if (fault.loss) topology.links[*link].loss = *fault.loss;
    if (fault.fails_at != kNoTime) experiment.network.failures.push_back({fault.fails_at, *link});
    lossy |= fault.loss.has_value();
  }
  for (Transport& transport : experiment.network.transports) {
    if (transport.retransmit_timeout == 0)
      transport.retransmit_timeout =
          faults.retransmit_timeout.value_or(lossy ? kDefaultRetransmitTimeout : 0);
  }
  for (const Faults::SlowRank& slow : faults.slow_ranks) {
    if (slow.rank >= topology.gpus)
      throw InputError("{}: there is no rank {}; they go from 0 to {}", slow.place, slow.rank,
                       topology.gpus - 1);
    experiment.plan.compute_slowdown[slow.rank] = slow.factor;
  }
}

// What the file says, without its layout and comments.
void spell_out(const TomlValue& value, std::string& text) {
  using Kind = TomlValue::Kind;
  if (value.path() == "duration") return;
  if (value.kind() == Kind::kTable || value.kind() == Kind::kList) {
    for (const TomlValue& child : value.kind() == Kind::kTable ? value.members() : value.list())
      spell_out(child, text);
    return;
  }
  text += value.path() + '=';
  if (value.kind() == Kind::kText) text += value.text();
  if (value.kind() == Kind::kBoolean) text += value.boolean() ? "true" : "false";
  if (value.kind() == Kind::kInteger) text += std::to_string(value.integer(INT64_MIN, INT64_MAX));
  if (value.kind() == Kind::kFraction) text += fmt::format("{}", value.number(-HUGE_VAL, HUGE_VAL));
  text += '\n';
}

void read_scenario_file(const TomlValue& root, const std::string& path, Draft& draft) {
  if (const TomlValue* version = root.find("version");
      version != nullptr && version->integer(1, INT64_MAX) > kScenarioVersion)
    version->refuse(
        fmt::format("this Cnuas reads scenarios up to version {}; use a newer one", kScenarioVersion));
  root.allow_keys({"version", "seed", "duration", "topology", "workload", "faults", "switch", "link",
                   "routing", "compute", "collective", "flow", "collective_set", "flow_set"});
  draft.seed = root.integer_or("seed", 1, 0, INT64_MAX);
  if (const TomlValue* duration = root.find("duration"))
    draft.scenario.duration = from_seconds(duration->number(0, kMaxSeconds));
  read_topology_table(root.at("topology"), path, draft);
  draft.faults = read_faults(root.table_or_empty("faults"));
  draft.hand_written = root.find("workload") == nullptr;
  if (!draft.hand_written) read_aicb(root, path, draft);
  draft.scenario.title = std::filesystem::path(path).filename();
  spell_out(root, draft.scenario.identity);
}

void lower_workload(Draft& draft) {
  Scenario& scenario = draft.scenario;
  Experiment& experiment = scenario.experiment;
  TraceWorkload& workload = draft.workload();
  if (workload.trace.records.empty() || experiment.topology.links.empty() || !draft.conf)
    throw InputError("give a scenario file, or all of -w TRACE, -n TOPOLOGY and -c CONF");
  const bool simai = workload.options.fidelity == Fidelity::kSimai;
  if (simai && workload.options.schedule != PipelineSchedule::kGpipe)
    throw InputError(
        "SimAI runs no pipeline, so pipeline_schedule needs fidelity = \"megatron\" (--fidelity megatron)");
  if (simai && workload.options.routing)
    throw InputError("imbalanced expert routing needs fidelity = \"megatron\"");
  if (workload.trace.all_gpus != 0 && workload.trace.all_gpus != experiment.topology.gpus) {
    scenario.notes.push_back(
        fmt::format("{}:1: all_gpus is {}, but as in SimAI the topology sets the world size, which is {}",
                    workload.trace.file, workload.trace.all_gpus, experiment.topology.gpus));
  }
  experiment.network = draft.conf->settings_for(experiment.topology);
  experiment.network.send_latency = draft.send_latency;
  Transport& transport = experiment.network.transports.front();
  experiment.plan = lower_trace(workload.trace, experiment.topology, transport, workload.options,
                                workload.counts, scenario.notes);
  transport.sent_by_size = simai;
}

void note_small_buffers(Scenario& scenario) {
  const Topology& topology = scenario.experiment.topology;
  const std::int64_t buffer = scenario.experiment.network.buffer_bytes;
  const std::vector<std::vector<PortId>> ports = topology.ports_by_node();
  for (NodeId node = topology.gpus; node < topology.nodes(); ++node) {
    const std::int64_t pool = shared_pool_bytes(topology, ports[node], buffer);
    if (pool >= 0) continue;
    const std::string problem =
        fmt::format("{} needs {} for its ports' headroom, more than the buffer of {}",
                    topology.node_name(node), format_bytes(buffer - pool), format_bytes(buffer));
    if (!scenario.workload) throw InputError("{}: {}; raise switch.buffer_bytes", scenario.title, problem);
    return scenario.notes.push_back(
        problem + "; SimAI's arithmetic then wraps round, and the buffer is in effect unlimited");
  }
}

}  // namespace

Nanos from_seconds(double seconds) { return std::llround(seconds * kSecond); }

std::string path_beside(const std::string& scenario_file, const TomlValue& name) {
  return std::filesystem::path(scenario_file).parent_path() / name.text();
}

TraceWorkload& Draft::workload() {
  return scenario.workload ? *scenario.workload : scenario.workload.emplace();
}

void Draft::use_trace(const std::string& text, const std::string& path, bool strict) {
  scenario.notes.clear();  // they were about a trace that this one replaces
  scenario.identity += render_trace(workload().trace = parse_trace(text, path, strict, scenario.notes));
  scenario.title = std::filesystem::path(path).filename();
}

void Draft::use_conf(const std::string& text, const std::string& path) {
  conf.emplace(text, path);
  scenario.identity += text;
}

void Draft::use_topology(const std::string& path) {
  scenario.identity += render_topology(scenario.experiment.topology = read_topology(path));
}

Scenario load_scenario(const Request& request) {
  Draft draft;
  TomlValue root;
  if (!request.scenario_file.empty()) {
    root = read_toml_file(request.scenario_file);
    read_scenario_file(root, request.scenario_file, draft);
  }
  // A conf has to be there before its keys can be changed.
  std::vector<Setting> settings = request.settings;
  std::stable_partition(settings.begin(), settings.end(),
                        [](const Setting& setting) { return setting.name == "conf"; });
  for (const Setting& setting : settings) apply_setting(setting, draft);

  Scenario& scenario = draft.scenario;
  Experiment& experiment = scenario.experiment;
  if (draft.hand_written) {
    read_fabric_tables(root, experiment.topology, experiment.network);
    read_hand_written(root, scenario);
  } else {
    lower_workload(draft);
  }
  experiment.network.seed = draft.seed;
  apply_faults(draft.faults, experiment);
  note_small_buffers(scenario);
  scenario.planned_packets = check_size(experiment.plan, experiment.network.transports);
  return std::move(scenario);
}

}  // namespace cnuas::predict
