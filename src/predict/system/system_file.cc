// Reading system files, and the ones that are built in.
#include <algorithm>
#include <cmath>
#include <filesystem>

#include "base/error.h"
#include "base/file_version.h"
#include "base/spelling.h"
#include "base/text_file.h"
#include "predict/formats/escape.h"
#include "predict/formats/names.h"
#include "predict/system/system.h"

namespace cnuas::predict {
namespace {

struct BuiltIn {
  std::string_view name;
  std::string_view text;
};

const std::vector<BuiltIn> kBuiltIn = {
#include "built_in_systems.inc"
};

const Dimension kFlopRate{R"(a rate such as "989 TFLOP/s")",
                          {{"PFLOP/s", 1e15}, {"TFLOP/s", 1e12}, {"GFLOP/s", 1e9}},
                          {{"PFLOPS", 1e15}, {"TFLOPS", 1e12}, {"GFLOPS", 1e9}}};

BitRate rate(const TomlValue& value) { return Accepted<BitRate>{kGbps, kMaxRate}.read(value); }
Duration delay(const TomlValue& value, Duration min) {
  return Accepted<Duration>{min, kMaxLinkDelay}.read(value);
}
std::int64_t size(const TomlValue& value, double min, double max) {
  return std::llround(size_units().read(value, min, max));
}
std::uint32_t count(const TomlValue& value, std::uint32_t min, std::uint32_t max) {
  return static_cast<std::uint32_t>(value.integer(min, max));
}
std::optional<std::uint32_t> count_or_auto(const TomlValue& value, std::uint32_t min, std::uint32_t max) {
  if (value.kind() == TomlValue::Kind::kText && value.text() == "auto") return std::nullopt;
  return count(value, min, max);
}
template <typename Choice>
std::optional<Choice> choice_or_auto(const TomlValue& value, std::vector<std::string_view> names) {
  names.emplace_back("auto");
  const std::size_t chosen = value.choice(names);
  return chosen + 1 == names.size() ? std::nullopt : std::optional(static_cast<Choice>(chosen));
}

// 2, or "2:1".
double oversubscription(const TomlValue& value) {
  if (value.kind() != TomlValue::Kind::kText) return value.number(1, kMaxPortsPerSwitch);
  const std::string_view text = value.text();
  const std::size_t colon = text.find(':');
  const double adapters = parse_number(trimmed(text.substr(0, colon))).value_or(0);
  const double uplinks =
      colon == std::string_view::npos ? 1 : parse_number(trimmed(text.substr(colon + 1))).value_or(0);
  if (uplinks <= 0 || adapters < uplinks || adapters > uplinks * kMaxPortsPerSwitch)
    value.refuse(fmt::format("must be adapters to uplinks, such as 2 or 3:2, from 1:1 to {}:1, not {}",
                             kMaxPortsPerSwitch, quote_word(text)));
  return adapters / uplinks;
}

enum Need : bool { kOptional, kRequired };

struct Key {
  std::string_view path;
  Need need;
  void (*read)(const TomlValue&, System&);

  std::string_view table() const { return path.substr(0, path.find('.')); }
  std::string_view name() const { return path.substr(path.find('.') + 1); }
};

using Value = const TomlValue&;
constexpr std::uint32_t kMaxPorts = kMaxPortsPerSwitch;
constexpr std::uint32_t kMaxPlanes = 8;

const std::vector<Key> kKeys = {
    {"gpu.name", kRequired, [](Value v, System& s) { s.gpu.name = read_name(v); }},
    {"gpu.generation", kRequired,
     [](Value v, System& s) {
       s.nccl.generation = static_cast<GpuGeneration>(v.choice({"ampere", "hopper", "blackwell"}));
     }},
    {"gpu.bf16", kRequired, [](Value v, System& s) { s.gpu.bf16_flops = kFlopRate.read(v, 1e9, 1e19); }},
    {"gpu.fp8", kOptional, [](Value v, System& s) { s.gpu.fp8_flops = kFlopRate.read(v, 1e9, 1e19); }},
    {"gpu.memory", kRequired, [](Value v, System& s) { s.gpu.memory_bytes = size(v, 1e6, 1e15); }},
    {"gpu.memory_bandwidth", kRequired,
     [](Value v, System& s) { s.gpu.memory_bandwidth = rate_units().read(v, 8e9, 8e15) / 8; }},

    {"compute.multiprocessors", kOptional,
     [](Value v, System& s) { s.compute.multiprocessors = count(v, 1, 10'000); }},
    {"compute.bf16_efficiency", kOptional,
     [](Value v, System& s) { s.compute.bf16_efficiency = v.number(0.01, 1); }},
    {"compute.fp8_efficiency", kOptional,
     [](Value v, System& s) { s.compute.fp8_efficiency = v.number(0.01, 1); }},
    {"compute.attention_efficiency", kOptional,
     [](Value v, System& s) { s.compute.attention_efficiency = v.number(0.01, 1); }},
    {"compute.memory_efficiency", kOptional,
     [](Value v, System& s) { s.compute.memory_efficiency = v.number(0.01, 1); }},
    {"compute.kernel_time", kOptional, [](Value v, System& s) { s.compute.kernel_time = delay(v, 0ns); }},
    {"compute.overlap_cost", kOptional, [](Value v, System& s) { s.compute.overlap_cost = v.number(0, 1); }},
    {"compute.straggler_share", kOptional,
     [](Value v, System& s) { s.compute.straggler_share = v.number(0, 1); }},
    {"compute.straggler_cost", kOptional,
     [](Value v, System& s) { s.compute.straggler_cost = v.number(0, 10); }},
    {"compute.layer_launch_time", kOptional,
     [](Value v, System& s) { s.compute.layer_launch_time = delay(v, 0ns); }},

    {"server.gpus", kRequired, [](Value v, System& s) { s.server.gpus = count(v, 1, kMaxPorts); }},
    {"server.wiring", kOptional,
     [](Value v, System& s) {
       s.server.mesh = v.choice({"switch", "mesh"}) == 1;
     }},
    {"server.nvlink_rate", kRequired, [](Value v, System& s) { s.server.nvlink_rate = rate(v); }},
    {"server.nvlink_delay", kOptional, [](Value v, System& s) { s.server.nvlink_delay = delay(v, 1ns); }},

    {"fabric.adapter_rate", kRequired, [](Value v, System& s) { s.fabric.adapter_rate = rate(v); }},
    {"fabric.rails", kOptional, [](Value v, System& s) { s.fabric.rails = count_or_auto(v, 1, kMaxPorts); }},
    {"fabric.radix", kOptional, [](Value v, System& s) { s.fabric.radix = count(v, 2, kMaxPorts); }},
    {"fabric.leaf_ports", kOptional,
     [](Value v, System& s) { s.fabric.leaf_ports = count_or_auto(v, 1, kMaxPorts); }},
    {"fabric.oversubscription", kOptional,
     [](Value v, System& s) { s.fabric.oversubscription = oversubscription(v); }},
    {"fabric.spines", kOptional,
     [](Value v, System& s) { s.fabric.spines = count_or_auto(v, 1, kMaxPorts); }},
    {"fabric.parallel_links", kOptional,
     [](Value v, System& s) { s.fabric.parallel_links = count(v, 1, kMaxPorts); }},
    {"fabric.tiers", kOptional, [](Value v, System& s) { s.fabric.tiers = count_or_auto(v, 2, 3); }},
    {"fabric.planes", kOptional, [](Value v, System& s) { s.fabric.planes = count(v, 1, kMaxPlanes); }},
    {"fabric.link_delay", kOptional, [](Value v, System& s) { s.fabric.link_delay = delay(v, 1ns); }},
    {"fabric.mtu", kOptional,
     [](Value v, System& s) {
       s.fabric.mtu = static_cast<std::uint32_t>(size(v, kMinPayloadBytes, kMaxPayloadBytes));
     }},
    {"fabric.buffer", kOptional,
     [](Value v, System& s) { s.fabric.buffer_bytes = size(v, 1, kMaxBufferBytes); }},

    {"nccl.algorithm", kOptional,
     [](Value v, System& s) { s.nccl.algorithm = choice_or_auto<Algorithm>(v, kAlgorithmNames); }},
    {"nccl.protocol", kOptional,
     [](Value v, System& s) { s.nccl.protocol = choice_or_auto<Protocol>(v, kProtocolNames); }},
    {"nccl.pxn", kOptional, [](Value v, System& s) { s.nccl.pxn = v.boolean(); }},
    {"nccl.nvls", kOptional, [](Value v, System& s) { s.nccl.nvls = v.boolean(); }},
    {"nccl.nvls_efficiency", kOptional,
     [](Value v, System& s) { s.nccl.nvls_efficiency = v.number(0.01, 1); }},
    {"nccl.nvls_latency", kOptional, [](Value v, System& s) { s.nccl.nvls_latency = delay(v, 0ns); }},
    {"nccl.sharp", kOptional, [](Value v, System& s) { s.nccl.sharp = v.boolean(); }},
    {"nccl.sharp_rate", kOptional, [](Value v, System& s) { s.nccl.sharp_rate = rate(v); }},
    {"nccl.launch_time", kOptional, [](Value v, System& s) { s.launch_time = delay(v, 0ns); }},
};

void read_table(const TomlValue& root, std::string_view name, System& system, bool whole = true) {
  std::vector<std::string_view> known;
  for (const Key& key : kKeys) {
    if (key.table() == name) known.push_back(key.name());
  }
  root.table_or_empty(name).allow_keys(known);
  for (const Key& key : kKeys) {
    if (key.table() != name) continue;
    const TomlValue* value = key.need == kRequired && whole ? &root.at(name).at(key.name())
                                                            : root.table_or_empty(name).find(key.name());
    if (value != nullptr) key.read(*value, system);
  }
}

// Gives the reader's complaint, if any, without the file, line and key that the user never wrote.
std::optional<std::string> try_to_set(System& system, const Key& key, const std::string& toml) {
  try {
    key.read(parse_toml("value = " + toml, "").at("value"), system);
    return std::nullopt;
  } catch (const InputError& error) {
    constexpr std::string_view kOwnPlace = ":1: value: ";
    const std::string problem = error.what();
    return problem.substr(problem.starts_with(kOwnPlace) ? kOwnPlace.size() : 0);
  }
}

}  // namespace

std::vector<std::string_view> built_in_systems() {
  std::vector<std::string_view> names(kBuiltIn.size());
  std::transform(kBuiltIn.begin(), kBuiltIn.end(), names.begin(),
                 [](const BuiltIn& one) { return one.name; });
  return names;
}

System parse_system(std::string text, const std::string& name) {
  const TomlValue root = parse_toml(text, name);
  check_version(root);
  root.allow_keys({"version", "gpu", "compute", "server", "fabric", "nccl"});
  System system{.name = name, .text = std::move(text)};
  for (const std::string_view table : {"gpu", "compute", "server", "fabric", "nccl"})
    read_table(root, table, system);
  return system;
}

System load_system(const std::string& name_or_path) {
  for (const BuiltIn& built_in : kBuiltIn) {
    if (built_in.name == name_or_path) return parse_system(std::string(built_in.text), name_or_path);
  }
  if (std::error_code unreadable; name_or_path.find_first_of("./") == std::string::npos &&
                                  !std::filesystem::exists(name_or_path, unreadable)) {
    throw InputError("{} is neither a built-in system nor a file; {}", quote_word(name_or_path),
                     suggest_spelling(name_or_path, built_in_systems()));
  }
  return parse_system(read_text_file(name_or_path, kMaxTomlBytes), name_or_path);
}

void change_system(System& system, const TomlValue& changes) {
  for (const std::string_view table : {"server", "fabric", "nccl"}) read_table(changes, table, system, false);
}

std::vector<std::string_view> system_keys() {
  std::vector<std::string_view> paths(kKeys.size());
  std::transform(kKeys.begin(), kKeys.end(), paths.begin(), [](const Key& key) { return key.path; });
  return paths;
}

void set_system_key(System& system, std::string_view key, const std::string& value,
                    const std::string& place) {
  const auto known =
      std::find_if(kKeys.begin(), kKeys.end(), [&](const Key& one) { return one.path == key; });
  if (known == kKeys.end())
    throw InputError("{}: unknown key {}; {}", place, quote_word(key), suggest_spelling(key, system_keys()));
  const auto number = parse_number(value);
  const std::string toml = number                                ? fmt::format("{}", *number)
                           : value == "true" || value == "false" ? value
                                                                 : json_string(value);
  // A setting has no quotes to tell its kind, so it is text wherever text is wanted, and a complaint about
  // its kind shows what was typed.
  std::optional<std::string> problem = try_to_set(system, *known, toml);
  if (problem && problem->starts_with("must be text"))
    problem = try_to_set(system, *known, json_string(value));
  if (!problem) return;
  const std::size_t kind = problem->find(", not ");
  if (problem->starts_with("must be ") && kind != std::string::npos)
    throw InputError("{}: {}, not {}", place, problem->substr(0, kind), quote_word(value));
  throw InputError("{}: {}", place, *problem);
}

System system_for_gpu_type(std::string_view gpu_type) {
  for (const auto& [prefix, name] :
       {std::pair{"H", "h100"}, {"GH", "h100"}, {"B", "b200"}, {"GB", "gb200-nvl72"}}) {
    const std::string_view rest = gpu_type.substr(std::min(gpu_type.size(), std::string_view(prefix).size()));
    if (gpu_type.starts_with(prefix) && parse_whole_number(rest)) return load_system(name);
  }
  return load_system("a100");
}

}  // namespace cnuas::predict
