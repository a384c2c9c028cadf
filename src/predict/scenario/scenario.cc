#include <cmath>
#include <filesystem>

#include "base/file_version.h"
#include "predict/network/word_reader.h"
#include "predict/scenario/draft.h"

namespace cnuas::predict {
namespace {

constexpr FileFormat kScenarioFormat{.name = "scenarios", .version_is_optional = true};
constexpr Accepted<Duration> kLinkDelay{1ns, kMaxLinkDelay, "ns"};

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
          .nic_rate = kLinkRate.read_or(table, "nic_rate_bps", usual.nic_rate),
          .uplink_rate = kLinkRate.read_or(table, "uplink_rate_bps", usual.uplink_rate),
          .nvlink_rate = kLinkRate.read_or(table, "nvlink_rate_bps", usual.nvlink_rate),
          .link_delay = kLinkDelay.read_or(table, "link_delay_ns", usual.link_delay),
          .nvlink_delay = kLinkDelay.read_or(table, "nvlink_delay_ns", usual.nvlink_delay)};
}

// Each of the other keys is a table of a system file, whose values replace the system's.
void read_system_table(const TomlValue& table, const std::string& scenario_file, Draft& draft) {
  draft.use_system(system_beside(scenario_file, table.at("system")));
  if (const TomlValue* gpus = table.find("gpus"))
    draft.gpus = static_cast<std::uint32_t>(gpus->integer(1, kMaxGpus));
  if (const TomlValue* lab = table.find("lab")) draft.lab = path_beside(scenario_file, *lab);
  change_system(draft.system.value(), table);
}

void read_topology_table(const TomlValue& table, const std::string& scenario_file, Draft& draft) {
  table.allow_keys({"category", "spectrum_x", "file", "system", "gpus", "lab", "server", "fabric", "nccl"});
  const std::size_t category = table.at("category").choice({"SpectrumX", "SimAiFile", "System"});
  for (const TomlValue& member : table.members()) {
    const std::size_t owner = member.key() == "category"     ? category
                              : member.key() == "spectrum_x" ? 0
                              : member.key() == "file"       ? 1
                                                             : 2;
    if (owner != category) member.refuse("belongs to another category; remove it, or change the category");
  }
  if (category == 1) return draft.use_topology(path_beside(scenario_file, table.at("file")));
  if (category == 2) return read_system_table(table, scenario_file, draft);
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
  check_version(root, kScenarioFormat);
  root.allow_keys({"version", "seed", "duration", "fidelity", "topology", "workload", "faults", "switch",
                   "link", "routing", "compute", "collective", "flow", "collective_set", "flow_set", "job",
                   "placement", "transport"});
  draft.seed = root.integer_or("seed", 1, 0, INT64_MAX);
  if (const TomlValue* duration = root.find("duration"))
    draft.scenario.duration = kTimeOfRun.read(*duration).count();
  read_topology_table(root.at("topology"), path, draft);
  draft.faults = read_faults(root.table_or_empty("faults"));
  read_transport_table(root.table_or_empty("transport"), draft);
  if (root.find("job") != nullptr) {
    read_jobs(root, path, draft);
  } else if (const TomlValue* placement = root.find("placement")) {
    placement->refuse("places the ranks of [[job]] tables, and there are none; remove it");
  } else if (root.find("workload") != nullptr) {
    read_aicb(root, path, draft);
  } else {
    draft.hand_written = true;
  }
  draft.scenario.title = std::filesystem::path(path).filename();
  spell_out(root, draft.scenario.identity);
}

// A conf file is whole, and is for the topology file beside it. Otherwise its keys change what is there.
void apply_conf(Draft& draft, bool whole) {
  Experiment& experiment = draft.scenario.experiment;
  if (!whole) return draft.conf.lay_over(experiment.network, experiment.topology);
  const std::optional<NcclSettings> nccl = experiment.network.nccl;
  experiment.network = draft.conf.settings_for(experiment.topology);
  experiment.network.nccl = nccl;
}

void lower_benchmark(Draft& draft) {
  Scenario& scenario = draft.scenario;
  const Topology& topology = scenario.experiment.topology;
  if (!draft.collective || !draft.size)
    throw InputError("the settings collective and size go together; give both");
  if (!draft.nccl()) throw InputError("one collective by itself needs the fidelity nccl");
  const std::uint32_t ranks = draft.gpus.value_or(topology.gpus);
  if (ranks < 2 || ranks > topology.gpus)
    throw InputError("a collective takes from 2 GPUs to as many as the fabric has, not {}; change --gpus",
                     ranks);
  scenario.title = kCollectiveNames[static_cast<std::size_t>(*draft.collective)];
  scenario.ranks = ranks;
  scenario.experiment.plan = benchmark_plan(*draft.collective, *draft.size, ranks, topology);
}

void lower_workload(Draft& draft) {
  Scenario& scenario = draft.scenario;
  Experiment& experiment = scenario.experiment;
  TraceWorkload& workload = draft.workload();
  workload.provenance.conf_sha256 = draft.conf_sha256;
  workload.options.schedule = draft.schedule.value_or(usual_schedule(draft.fidelity, workload.trace));
  workload.options.nvls = draft.nccl() ? scenario.system.value().nccl.nvls : draft.nvls.value_or(false);
  workload.options.pxn = draft.nccl() ? scenario.system.value().nccl.pxn : draft.pxn.value_or(false);
  const bool simai = workload.options.fidelity == Fidelity::kSimai;
  if (simai && workload.options.schedule != PipelineSchedule::kGpipe)
    throw InputError(
        "SimAI runs no pipeline, so pipeline_schedule needs fidelity = \"megatron\" (--fidelity megatron) or "
        "the default");
  if (simai && workload.options.routing)
    throw InputError("imbalanced expert routing needs fidelity = \"megatron\"");
  if (workload.trace.all_gpus != 0 && workload.trace.all_gpus != experiment.topology.gpus) {
    scenario.notes.push_back(
        fmt::format("{}:1: all_gpus is {}, but as in SimAI the topology sets the world size, which is {}",
                    workload.trace.file, workload.trace.all_gpus, experiment.topology.gpus));
  }
  Transport& transport = experiment.network.transports.front();
  experiment.plan = lower_trace(workload.trace, experiment.topology, transport, workload.options,
                                workload.counts, scenario.notes);
  transport.sent_by_size = simai;
}

void lower_imported(Draft& draft) {
  Scenario& scenario = draft.scenario;
  const ImportedWorkload& imported = draft.imported.value();
  scenario.experiment.plan = imported.lower(draft);
  scenario.ranks = imported.ranks;
  if (const std::uint32_t gpus = scenario.experiment.topology.gpus; imported.ranks < gpus)
    scenario.notes.push_back(fmt::format("{}: has {} ranks, which leaves {} of the fabric's {} GPUs idle",
                                         scenario.title, imported.ranks, gpus - imported.ranks, gpus));
}

// A kind of parallelism that is given a class gets a transport of its own.
void assign_traffic_classes(Draft& draft) {
  Experiment& experiment = draft.scenario.experiment;
  std::vector<Transport>& transports = experiment.network.transports;
  for (const auto& [kind, traffic_class] : draft.traffic_classes) {
    bool used = false;
    for (const Program& program : experiment.plan.programs) {
      for (const Step& step : program.steps) {
        const Activity activity = step.activity == Activity::kDpEp ? Activity::kDp : step.activity;
        if (step.operation == Step::kNone || activity != kind) continue;
        experiment.plan.operations[step.operation].transport = static_cast<std::uint16_t>(transports.size());
        used = true;
      }
    }
    if (!used) {
      draft.scenario.notes.push_back(
          fmt::format("traffic_class: this workload has no {} traffic", name_of(kind)));
      continue;
    }
    Transport own = transports.front();
    own.traffic_class = own.ack_class = traffic_class;
    transports.push_back(own);
  }
  for (Transport& transport : transports) transport.ack_class = draft.ack_class.value_or(transport.ack_class);
}

void note_small_buffers(Draft& draft) {
  Scenario& scenario = draft.scenario;
  const Topology& topology = scenario.experiment.topology;
  const std::int64_t buffer = scenario.experiment.network.buffer_bytes;
  const std::vector<std::vector<PortId>> ports = topology.ports_by_node();
  const bool nccl = scenario.experiment.network.nccl.has_value();
  for (NodeId node = topology.gpus + (nccl ? topology.nvswitches : 0); node < topology.nodes(); ++node) {
    const std::int64_t pool = shared_pool_bytes(topology, ports[node], buffer);
    if (pool >= 0) continue;
    const std::string problem =
        fmt::format("{} needs {} for its ports' headroom, more than the buffer of {}",
                    topology.node_name(node), format_bytes(buffer - pool), format_bytes(buffer));
    if (draft.hand_written) throw InputError("{}: {}; raise switch.buffer_bytes", scenario.title, problem);
    if (nccl) throw InputError("{}: {}; raise it with --set buffer_bytes=N", scenario.title, problem);
    return scenario.notes.push_back(
        problem + "; SimAI's arithmetic then wraps round, and the buffer is in effect unlimited");
  }
}

const TomlValue* fidelity_in(const TomlValue& root) {
  const TomlValue* in_workload = root.table_or_empty("workload").table_or_empty("aicb").find("fidelity");
  if (in_workload != nullptr && root.find("fidelity") != nullptr)
    in_workload->refuse("is also given at the top of the file; remove one");
  return in_workload != nullptr ? in_workload : root.find("fidelity");
}

void settle_fidelity(const Request& request, const TomlValue& root, Draft& draft) {
  const TomlValue* in_file = fidelity_in(root);
  draft.fidelity =
      in_file != nullptr ? static_cast<Fidelity>(in_file->choice(kFidelities)) : request.unnamed_fidelity;
  for (const Setting& setting : request.settings) {
    if (setting.name == "fidelity") draft.fidelity = read_fidelity(setting);
  }
}

std::uint32_t gpus_of_workload(const Draft& draft) {
  if (draft.imported) return draft.imported->ranks;
  std::uint32_t gpus = draft.scenario.workload ? draft.scenario.workload->trace.all_gpus : 0;
  for (const JobDraft& job : draft.jobs) gpus += job.trace.all_gpus;
  for (const JobDraft& job : draft.jobs) {
    for (const NodeId host : job.hosts) gpus = std::max(gpus, host + 1);
  }
  return gpus;
}

void check_nothing_is_missing(const Request& request, const Draft& draft) {
  const bool benchmark = draft.collective || draft.size;
  if (draft.imported && (benchmark || draft.scenario.workload || draft.schedule || !draft.nccl()))
    throw InputError(
        "a Chakra trace or a connection matrix runs by itself, under the fidelity nccl; leave out any other "
        "workload or fidelity, and an AICB trace's settings");
  const bool has_trace =
      draft.imported || (draft.scenario.workload && !draft.scenario.workload->trace.records.empty());
  if (benchmark && (draft.scenario.workload || !request.scenario_file.empty()))
    throw InputError(
        "the settings collective and size make a workload of their own; leave out the trace or scenario, and "
        "its settings");
  const bool needs_conf = !draft.nccl() && !draft.hand_written && !draft.system && !benchmark;
  for (const auto& [missing, option] :
       {std::pair{!has_trace && !benchmark && request.scenario_file.empty(), "-w TRACE"},
        {!draft.system && !draft.lab && draft.scenario.experiment.topology.links.empty(), "-n TOPOLOGY"},
        {needs_conf && !draft.has_conf_file, "-c CONF"}}) {
    if (missing) {
      throw InputError("{} is missing; give {}", option,
                       benchmark      ? "that, or --system with a name such as h100"
                       : draft.nccl() ? "a scenario file, or -w TRACE with --system NAME or -n TOPOLOGY"
                                      : "a scenario file, or all of -w TRACE, -n TOPOLOGY and -c CONF");
    }
  }
}

void load(const Request& request, Draft& draft) {
  TomlValue root;
  const std::string& path = request.scenario_file;
  if (!path.empty()) root = parse_toml(read_input(path, FileKind::kScenario).text, path);
  settle_fidelity(request, root, draft);
  if (!path.empty()) read_scenario_file(root, path, draft);
  // Files first: a conf has to be there before its keys can be changed.
  std::vector<Setting> settings = request.settings;
  std::stable_partition(settings.begin(), settings.end(), names_file);
  for (const Setting& setting : settings) apply_setting(setting, draft);
  check_nothing_is_missing(request, draft);

  Scenario& scenario = draft.scenario;
  Experiment& experiment = scenario.experiment;
  NetworkSettings& network = experiment.network;
  const bool has_topology = !experiment.topology.links.empty();
  settle_fabric(request, draft, gpus_of_workload(draft));
  scenario.ranks = experiment.topology.gpus;
  if (draft.hand_written) {
    read_fabric_tables(root, experiment.topology, network);
    read_hand_written(root, scenario);
  }
  settle_cc_mode(draft);
  apply_conf(draft, draft.has_conf_file && has_topology);
  if (!draft.jobs.empty()) lower_jobs(draft);
  if (draft.collective || draft.size) lower_benchmark(draft);
  if (scenario.workload) lower_workload(draft);
  if (draft.imported) lower_imported(draft);
  for (const std::string& note : draft.import_notes) scenario.notes.push_back(note);
  if (fidelity_in(root) == nullptr && draft.fidelity == request.unnamed_fidelity) {
    const std::string named =
        fmt::format("fidelity={}\n", kFidelities[static_cast<std::size_t>(draft.fidelity)]);
    if (const std::size_t at = scenario.identity.find(named); at != std::string::npos)
      scenario.other_identity = std::string(scenario.identity).erase(at, named.size());
  }
  for (const std::string& note : draft.conf.notes()) scenario.notes.push_back(note);
  network.seed = draft.seed;
  network.send_latency = draft.send_latency.value_or(network.send_latency);
  network.buffer_bytes = draft.buffer_bytes.value_or(network.buffer_bytes);
  network.routing = draft.routing;
  network.queue_pairs = draft.queue_pairs;
  assign_traffic_classes(draft);
  apply_transport(draft);
  apply_faults(draft.faults, scenario);
  note_small_buffers(draft);
  scenario.planned_packets = check_size(experiment.plan, experiment.topology, network);
}

}  // namespace

TraceWorkload& Draft::workload() {
  return scenario.workload ? *scenario.workload
                           : scenario.workload.emplace(TraceWorkload{.options = usual_options(fidelity)});
}

void Draft::use_trace(const InputFile& file, bool strict) {
  scenario.notes.clear();  // they were about a trace that this one replaces
  workload().trace = parse_trace(file.text, file.path, strict || nccl(), scenario.notes, nccl());
  workload().provenance.trace_name = file.path;
  workload().provenance.trace_sha256 = file.sha256;
  scenario.identity += render_trace(workload().trace);
  scenario.title = std::filesystem::path(file.path).filename();
}

void Draft::use_conf(const InputFile& file) {
  conf = SimaiConf(file.text, file.path);
  has_conf_file = true;
  conf_sha256 = file.sha256;
  for (WordReader words(file.text, file.path); !words.at_end();)
    scenario.identity += fmt::format("{} ", words.word(""));
}

void Draft::use_topology(const std::string& path) {
  scenario.experiment.topology = read_topology(path, import_notes);
  scenario.identity += render_topology(scenario.experiment.topology);
  if (scenario.workload) scenario.workload->provenance.topology_name.clear();
}

void Draft::use_system(const std::string& name_or_path) {
  system = load_system(name_or_path);
  spell_out(parse_toml(system->text, system->name), scenario.identity);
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
