#include <cmath>
#include <filesystem>

#include "predict/network/word_reader.h"
#include "predict/scenario/draft.h"

namespace cnuas::predict {
namespace {

constexpr std::int64_t kScenarioVersion = 1;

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
  if (draft.hand_written) {
    draft.conf.emplace("", "--set");  // for the keys that settings give
  } else {
    read_aicb(root, path, draft);
  }
  draft.scenario.title = std::filesystem::path(path).filename();
  spell_out(root, draft.scenario.identity);
}

void lower_workload(Draft& draft) {
  Scenario& scenario = draft.scenario;
  Experiment& experiment = scenario.experiment;
  TraceWorkload& workload = draft.workload();
  for (const auto& [missing, option] : {std::pair{workload.trace.records.empty(), "-w TRACE"},
                                        {experiment.topology.links.empty(), "-n TOPOLOGY"},
                                        {!draft.conf, "-c CONF"}}) {
    if (missing)
      throw InputError("{} is missing; give a scenario file, or all of -w TRACE, -n TOPOLOGY and -c CONF",
                       option);
  }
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
  experiment.network = draft.conf.value().settings_for(experiment.topology);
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

void load(const Request& request, Draft& draft) {
  TomlValue root;
  if (const std::string& path = request.scenario_file; !path.empty()) {
    root = parse_toml(read_input(path, FileKind::kScenario).text, path);
    read_scenario_file(root, path, draft);
  }
  // Files first: a conf has to be there before its keys can be changed.
  std::vector<Setting> settings = request.settings;
  std::stable_partition(settings.begin(), settings.end(), names_file);
  for (const Setting& setting : settings) apply_setting(setting, draft);

  Scenario& scenario = draft.scenario;
  Experiment& experiment = scenario.experiment;
  NetworkSettings& network = experiment.network;
  if (draft.hand_written) {
    read_fabric_tables(root, experiment.topology, network);
    read_hand_written(root, scenario);
    draft.conf.value().lay_over(network, experiment.topology);
  } else {
    lower_workload(draft);
  }
  for (const std::string& note : draft.conf.value().notes()) scenario.notes.push_back(note);
  network.seed = draft.seed;
  network.send_latency = draft.send_latency.value_or(network.send_latency);
  network.buffer_bytes = draft.buffer_bytes.value_or(network.buffer_bytes);
  apply_faults(draft.faults, scenario);
  note_small_buffers(scenario);
  scenario.planned_packets = check_size(experiment.plan, network.transports);
}

}  // namespace

Nanos from_seconds(double seconds) { return std::llround(seconds * kSecond); }

TraceWorkload& Draft::workload() {
  return scenario.workload ? *scenario.workload : scenario.workload.emplace();
}

void Draft::use_trace(const InputFile& file, bool strict) {
  scenario.notes.clear();  // they were about a trace that this one replaces
  workload().trace = parse_trace(file.text, file.path, strict, scenario.notes);
  workload().provenance.trace_name = file.path;
  workload().provenance.trace_sha256 = file.sha256;
  scenario.identity += render_trace(workload().trace);
  scenario.title = std::filesystem::path(file.path).filename();
}

void Draft::use_conf(const InputFile& file) {
  conf.emplace(file.text, file.path);
  workload().provenance.conf_sha256 = file.sha256;
  for (WordReader words(file.text, file.path); !words.at_end();)
    scenario.identity += fmt::format("{} ", words.word(""));
}

void Draft::use_topology(const std::string& path) {
  scenario.experiment.topology = parse_topology(read_input(path, FileKind::kTopology).text, path);
  scenario.identity += render_topology(scenario.experiment.topology);
  if (scenario.workload) scenario.workload->provenance.topology_name.clear();
}

Scenario load_scenario(const Request& request) {
  Draft draft;
  try {
    load(request, draft);
  } catch (const InputError& error) {
    throw Refusal(error, std::move(draft.scenario.notes));
  }
  return std::move(draft.scenario);
}

}  // namespace cnuas::predict
