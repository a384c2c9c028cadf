// The [workload.aicb] table of a Days scenario.
#include <algorithm>
#include <cctype>

#include "base/crypto.h"
#include "predict/scenario/draft.h"

namespace cnuas::predict {
namespace {

struct PinnedTopology {
  std::string_view name;
  std::string_view sha256;
  FabricDesign design;
};

const std::vector<PinnedTopology> kPinnedTopologies = {
    {"Spectrum-X_1024g_8gps_400Gbps_H100",
     "2ea55d04c4bf510bf0d71f74745cdc7c472dd235bdea35e3df6adbebb9e36224",
     {.gpus = 1024}},
    {"Spectrum-X_512g_8gps_400Gbps_H100",
     "7afe37bf1f19d5b87545f5ccd261b01683e7e148d69a9c25fa77f1050386c6d2",
     {.gpus = 512}},
    {"Spectrum-X_128g_8gps_100Gbps_A100",
     "db2114fe21ffb5092432407eac13bf91ba7cefcc7cfcd7471fd483b0bf7e2705",
     {.gpus = 128, .gpu_type = "A100", .nic_rate = 100 * kGbps, .nvlink_rate = 2400 * kGbps}},
};

// The file that `key` names, checked against `key`_sha256.
InputFile read_pinned(const TomlValue& table, const std::string& key, const std::string& scenario_file,
                      FileKind kind) {
  InputFile file = read_input(path_beside(scenario_file, table.at(key)), kind);
  const TomlValue& pin = table.at(key + "_sha256");
  std::string wanted = pin.text();
  for (char& digit : wanted) digit = static_cast<char>(std::tolower(static_cast<unsigned char>(digit)));
  // A checkout on Windows changes a file's line ends, and not what it says.
  std::string unix_text = file.text;
  std::erase(unix_text, '\r');
  if (file.sha256 != wanted && sha256(unix_text) != wanted)
    pin.refuse(
        fmt::format("is {}, but the SHA-256 of {} is {}; restore the file, or update the digest (spaces, "
                    "tabs and blank lines count in it)",
                    pin.text(), file.path, file.sha256));
  file.sha256 = wanted;
  return file;
}

Fields fields_of(const FabricDesign& design) {
  using std::to_string;
  return {{"gpus", to_string(design.gpus)},
          {"gpus_per_server", to_string(design.gpus_per_server)},
          {"nics_per_asw", to_string(design.nics_per_asw)},
          {"psws", to_string(design.psws)},
          {"gpu_type", design.gpu_type},
          {"nic_rate_bps", to_string(design.nic_rate.bits_per_second())},
          {"uplink_rate_bps", to_string(design.uplink_rate.bits_per_second())},
          {"nvlink_rate_bps", to_string(design.nvlink_rate.bits_per_second())},
          {"link_delay_ns", to_string(design.link_delay.count())},
          {"nvlink_delay_ns", to_string(design.nvlink_delay.count())}};
}

void check_pinned_topology(const TomlValue& name, Draft& draft) {
  std::vector<std::string_view> names;
  names.reserve(kPinnedTopologies.size());
  for (const PinnedTopology& pinned : kPinnedTopologies) names.push_back(pinned.name);
  const PinnedTopology& pinned = kPinnedTopologies[name.choice(names)];
  const Fields wanted = fields_of(pinned.design);
  const Fields actual = fields_of(draft.design.value_or(pinned.design));
  for (std::size_t field = 0; field < wanted.size(); ++field) {
    if (wanted[field] == actual[field]) continue;
    name.refuse(
        fmt::format("{} has {} = {}, but [topology.spectrum_x] has {}; make them equal, or remove this key",
                    pinned.name, wanted[field].first, wanted[field].second, actual[field].second));
  }
  const std::string digest = sha256(render_topology(draft.scenario.experiment.topology));
  if (digest != pinned.sha256)
    name.refuse(fmt::format("{} has the SHA-256 {}, but this fabric has {}; remove this key", pinned.name,
                            pinned.sha256, digest));
  draft.workload().provenance.topology_name = name.text();
  draft.workload().provenance.topology_sha256 = digest;
}

void read_environment(const TomlValue& table, Fidelity named, Draft& draft) {
  TraceWorkload& workload = draft.workload();
  const std::vector<std::string_view> keys = {"send_lat_us", "nvls_enable", "pxn_enable"};
  const auto given = std::count_if(keys.begin(), keys.end(),
                                   [&](std::string_view key) { return table.find(key) != nullptr; });
  if (given == 0 && named != Fidelity::kSimai) return;
  if (given != std::ssize(keys))
    table.refuse(
        "send_lat_us, nvls_enable and pxn_enable go together, and fidelity = \"simai\" requires them; give "
        "all three");
  draft.send_latency = table.at("send_lat_us").integer(0, 1s / 1us) * 1us;
  draft.nvls = table.at("nvls_enable").boolean();
  draft.pxn = table.at("pxn_enable").boolean();
  workload.provenance.pins_environment = true;
}

// A Days scenario means one set of mechanisms. SimAI's command line, and --set, allow the others.
void check_conf_for_days(const SimaiConf& conf, Topology topology) {
  conf.require("CC_MODE", 1, "a scenario runs Mellanox DCQCN");
  conf.require("ENABLE_QCN", 1, "a scenario's switches mark ECN");
  conf.require("USE_DYNAMIC_PFC_THRESHOLD", 1, "the PFC threshold is always dynamic");
  conf.require("RATE_BOUND", 1, "a scenario's queue pairs are paced at their current rate");
  conf.require("ACK_HIGH_PRIO", 0, "a scenario's ACKs share the data's class");
  conf.require("ERROR_RATE_PER_LINK", 0, "a scenario asks for loss with loss_rate in [faults]");
  conf.require("LINK_DOWN", 0, "a scenario fails a link with [[faults.link_down]]");
  if (conf.number("L2_CHUNK_SIZE") < 1) conf.refuse("L2_CHUNK_SIZE", "must be a positive integer");
  const NetworkSettings settings = conf.settings_for(topology);
  for (const auto& [rate, ramp] : settings.ecn_by_rate) {
    if (ramp.kmax_bytes <= settings.buffer_bytes) continue;
    conf.refuse(
        "KMAX_MAP",
        fmt::format("is {} bytes at {}, which exceeds the buffer of {} bytes; lower it, or raise BUFFER_SIZE",
                    ramp.kmax_bytes, format_rate(rate), settings.buffer_bytes));
  }
}

void read_simai_table(const TomlValue& table, Fidelity named, const std::string& scenario_file,
                      Draft& draft) {
  table.allow_keys({"conf", "conf_sha256", "topology", "send_lat_us", "nvls_enable", "pxn_enable"});
  draft.use_conf(read_pinned(table, "conf", scenario_file, FileKind::kConf));
  check_conf_for_days(draft.conf, draft.scenario.experiment.topology);
  if (const TomlValue* name = table.find("topology")) check_pinned_topology(*name, draft);
  read_environment(table, named, draft);
}

std::optional<ExpertRouting> read_expert_routing(const TomlValue& aicb, Fidelity fidelity) {
  const TomlValue& choice = aicb.at("expert_routing");
  if (choice.choice({"uniform", "imbalanced"}) == 0) {
    if (const TomlValue* table = aicb.find("imbalanced"))
      table->refuse("needs expert_routing = \"imbalanced\"; set that, or remove the table");
    return std::nullopt;
  }
  if (fidelity == Fidelity::kSimai)
    choice.refuse("imbalanced expert routing is a Days-only arm; use fidelity = \"megatron\"");
  const TomlValue& table = aicb.at("imbalanced");
  table.allow_keys({"seed", "experts", "topk", "tokens_per_rank", "zipf"});
  ExpertRouting routing = read_routing_sizes(table, "tokens_per_rank");
  routing.zipf = table.at("zipf").integer(0, 1) == 1;
  return routing;
}

}  // namespace

ExpertRouting read_routing_sizes(const TomlValue& table, std::string_view tokens_key) {
  ExpertRouting routing{.seed = static_cast<std::uint64_t>(table.at("seed").integer(0, INT64_MAX)),
                        .experts = table.at("experts").integer(1, kMaxExperts)};
  routing.topk = table.at("topk").integer(1, routing.experts);
  routing.tokens = table.at(tokens_key).integer(1, kMaxRoutedCopies / routing.topk);
  return routing;
}

void read_aicb(const TomlValue& root, const std::string& scenario_file, Draft& draft) {
  root.at("workload").allow_keys({"aicb"});
  const TomlValue& aicb = root.at("workload").at("aicb");
  aicb.allow_keys({"trace", "trace_sha256", "fidelity", "expert_routing", "imbalanced", "simai",
                   "pipeline_schedule", "data_queue", "broadcast"});
  for (const std::string_view key :
       {"switch", "link", "routing", "flow", "flow_set", "collective", "collective_set", "compute"}) {
    if (const TomlValue* table = root.find(key)) {
      const std::string name =
          fmt::format(fmt::runtime(table->kind() == TomlValue::Kind::kList ? "[[{}]]" : "[{}]"), key);
      table->refuse(fmt::format("an AICB scenario takes {} from SimAI.conf and its trace; remove it", name));
    }
  }

  TraceWorkload& workload = draft.workload();
  LoweringOptions& options = workload.options;
  // The file must be sound by the fidelity that it names, even if a setting then replaces that.
  const auto named = static_cast<Fidelity>(
      aicb.choice_or("fidelity", static_cast<std::size_t>(draft.fidelity), kFidelities));
  options.routing = read_expert_routing(aicb, named);
  if (const TomlValue* schedule = aicb.find("pipeline_schedule"))
    draft.schedule = static_cast<PipelineSchedule>(schedule->choice(kSchedules));
  options.newest_first = aicb.choice_or("data_queue", options.newest_first ? 1 : 0, kDataQueues) == 1;
  options.broadcast = aicb.boolean_or("broadcast", options.broadcast);

  draft.use_trace(read_pinned(aicb, "trace", scenario_file, FileKind::kTrace), true);
  workload.provenance.trace_name = aicb.at("trace").text();
  workload.provenance.wants_manifest = true;
  if (!draft.nccl() || aicb.find("simai") != nullptr)
    read_simai_table(aicb.at("simai"), named, scenario_file, draft);
  const std::uint32_t gpus =
      draft.system ? draft.gpus.value_or(workload.trace.all_gpus) : draft.scenario.experiment.topology.gpus;
  if (workload.trace.all_gpus != 0 && workload.trace.all_gpus != gpus)
    aicb.at("trace").refuse(fmt::format("its all_gpus is {}, but the topology has gpus = {}; make them equal",
                                        workload.trace.all_gpus, gpus));
}

}  // namespace cnuas::predict
