// The settings that --set, --vary and SimAI's environment variables can give.
#include <algorithm>

#include "base/spelling.h"
#include "predict/scenario/draft.h"

namespace cnuas::predict {
namespace {

class Value {
 public:
  explicit Value(const Setting& setting) : setting_(setting) {}

  const std::string& name() const { return setting_.name; }
  const std::string& text() const { return setting_.value; }
  const std::string& place() const { return setting_.place; }
  bool is_none() const { return text() == "none"; }

  double number(double min, double max) const {
    const auto number = parse_number(text());
    if (!number || *number < min || *number > max) refuse(fmt::format("a number from {} to {}", min, max));
    return *number;
  }
  std::int64_t integer(std::int64_t max, std::int64_t min = 0) const {
    const auto number = parse_whole_number(text());
    if (!number || *number < min || *number > max)
      refuse(fmt::format("a whole number from {} to {}", min, max));
    return *number;
  }
  Duration time(const Accepted<Duration>& accepted = kTimeOfRun) const {
    return accepted.parse(text(), place() + ": must be a time");
  }
  BitRate rate() const {
    return Accepted<BitRate>{{}, kMaxRate, ""}.parse(text(), place() + ": must be a rate");
  }
  std::size_t choice(const std::vector<std::string_view>& words) const {
    const auto found = std::find(words.begin(), words.end(), text());
    if (found == words.end())
      throw InputError("{}: {} is not known; {}", place(), quote_word(text()),
                       suggest_spelling(text(), words));
    return found - words.begin();
  }
  // The parts of a value of the form `example`, which has colons between them.
  std::vector<Setting> parts(std::string_view example) const {
    std::vector<Setting> parts{{.place = place()}};
    for (const char letter : text()) {
      if (letter == ':') {
        parts.push_back({.place = place()});
      } else {
        parts.back().value += letter;
      }
    }
    if (std::ssize(parts) != 1 + std::count(example.begin(), example.end(), ':'))
      refuse(fmt::format("of the form {}, or none", example));
    return parts;
  }
  std::int64_t size(std::int64_t max) const {
    return bytes_within(1, max).parse(text(), place() + ": must be a size").in_bytes();
  }
  // Also as nccl-tests and NCCL spell it: all_reduce, alltoall, AllGather.
  Pattern collective() const {
    const auto letters = [](std::string_view name) {
      std::string kept;
      for (const char letter : name) {
        if (letter != '-' && letter != '_')
          kept += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
      }
      return kept;
    };
    for (std::size_t pattern = 0; pattern < kCollectiveNames.size(); ++pattern) {
      if (letters(kCollectiveNames[pattern]) == letters(text())) return static_cast<Pattern>(pattern);
    }
    return static_cast<Pattern>(choice(kCollectiveNames));
  }
  Routing routing() const { return static_cast<Routing>(choice(kRoutingNames)); }
  std::uint32_t queue_pairs() const { return static_cast<std::uint32_t>(integer(kMaxQueuePairs, 1)); }
  std::uint8_t traffic_class() const { return static_cast<std::uint8_t>(integer(kMaxTrafficClass)); }
  NodeId node() const { return static_cast<NodeId>(integer(kMaxGpus + kMaxSwitches)); }

 private:
  [[noreturn]] void refuse(std::string_view wanted) const {
    throw InputError("{}: must be {}, not {}", place(), wanted, quote_word(text()));
  }

  const Setting& setting_;
};

struct Known {
  std::string_view name;
  bool needs_trace;
  void (*apply)(const Value&, Draft&);
};

// As in SimAI only 1 is on, but "true" is not left to mean off without a word.
bool switched_on(const Value& value) { return value.choice({"0", "1"}) == 1; }

// The first value of a fault's setting replaces the scenario's list, and later ones add to it.
// Gives the parts of the fault to add, or nothing for "none".
template <typename Fault>
std::vector<Setting> fault_parts(const Value& value, std::string_view form, std::vector<Fault>& list,
                                 const Draft& draft) {
  if (!draft.names_set.contains(value.name())) list.clear();
  return value.is_none() ? std::vector<Setting>() : value.parts(form);
}

const std::vector<Known> kSettings = {
    {"trace", true, [](const Value& value, Draft& draft) { use_workload_file(value.text(), draft); }},
    {"chakra", true, [](const Value& value, Draft& draft) { use_chakra(value.text(), draft); }},
    {"topology", false, [](const Value& value, Draft& draft) { draft.use_topology(value.text()); }},
    {"system", false, [](const Value& value, Draft& draft) { draft.use_system(value.text()); }},
    {"lab", false, [](const Value& value, Draft& draft) { draft.lab = value.text(); }},
    {"gpus", false, [](const Value& value, Draft& draft) { draft.gpus = value.integer(kMaxGpus, 1); }},
    {"collective", false, [](const Value& value, Draft& draft) { draft.collective = value.collective(); }},
    {"size", false, [](const Value& value, Draft& draft) { draft.size = value.size(kMaxCollectiveBytes); }},
    {"placement", false,
     [](const Value& value, Draft& draft) {
       if (draft.jobs.empty())
         throw InputError("{}: applies only to a scenario with [[job]] tables", value.place());
       draft.placement = static_cast<Placement>(value.choice(kPlacements));
     }},
    {"conf", true,
     [](const Value& value, Draft& draft) { draft.use_conf(read_input(value.text(), FileKind::kConf)); }},
    {"seed", false, [](const Value& value, Draft& draft) { draft.seed = value.integer(INT64_MAX); }},
    {"duration", false,
     [](const Value& value, Draft& draft) {
       draft.scenario.duration = value.is_none() ? kNoTime : value.time().count();
     }},
    {"fidelity", false, [](const Value&, Draft&) {}},  // see Draft::fidelity
    {"pipeline_schedule", true,
     [](const Value& value, Draft& draft) {
       draft.schedule = static_cast<PipelineSchedule>(value.choice(kSchedules));
     }},
    {"data_queue", true,
     [](const Value& value, Draft& draft) {
       draft.workload().options.newest_first = value.choice(kDataQueues) == 1;
     }},
    {"broadcast", true,
     [](const Value& value, Draft& draft) {
       draft.workload().options.broadcast = value.choice({"false", "true"}) == 1;
     }},
    {"buffer_bytes", false,
     [](const Value& value, Draft& draft) { draft.buffer_bytes = value.size(kMaxBufferBytes); }},
    {"transport", false,
     [](const Value& value, Draft& draft) {
       draft.transport.kind = static_cast<TransportKind>(value.choice(kTransportNames));
     }},
    {"pfc", false,
     [](const Value& value, Draft& draft) {
       draft.transport.pfc = value.choice({"false", "true"}) == 1;
     }},
    {"hpcc.target_load", false,
     [](const Value& value, Draft& draft) {
       draft.transport.target_load = Fraction(value.number(kLeastTargetLoad, 1));
     }},
    {"hpcc.additive_increase", false,
     [](const Value& value, Draft& draft) { draft.transport.additive_increase = value.rate(); }},
    {"hpcc.max_stage", false,
     [](const Value& value, Draft& draft) {
       draft.transport.max_stage = static_cast<std::uint32_t>(value.integer(UINT32_MAX));
     }},
    {"nscc.target_delay", false,
     [](const Value& value, Draft& draft) {
       draft.transport.nscc.target_delay = value.time({1ns, 1s, ""});
     }},
    {"nscc.queue_bdps", false,
     [](const Value& value, Draft& draft) { draft.transport.nscc.queue_bdps = value.number(0.1, 100); }},
    {"nscc.ecn_min", false,
     [](const Value& value, Draft& draft) { draft.transport.nscc.ecn_min = value.number(0, 1); }},
    {"nscc.ecn_max", false,
     [](const Value& value, Draft& draft) { draft.transport.nscc.ecn_max = value.number(0, 1); }},
    {"routing", false, [](const Value& value, Draft& draft) { draft.routing = value.routing(); }},
    {"queue_pairs", false, [](const Value& value, Draft& draft) { draft.queue_pairs = value.queue_pairs(); }},
    {"traffic_class", true,
     [](const Value& value, Draft& draft) {
       if (value.is_none()) return draft.traffic_classes.clear();
       const std::vector<Setting> parts = value.parts("KIND:CLASS");
       constexpr std::array kKinds{Activity::kTp, Activity::kEp, Activity::kPp, Activity::kDp};
       draft.traffic_classes[kKinds[Value(parts[0]).choice({"tp", "ep", "pp", "dp"})]] =
           Value(parts[1]).traffic_class();
     }},
    {"ack_class", false,
     [](const Value& value, Draft& draft) {
       draft.ack_class = value.is_none() ? std::nullopt : std::optional(value.traffic_class());
     }},
    {"AS_SEND_LAT", false,
     [](const Value& value, Draft& draft) { draft.send_latency = value.integer(1s / 1us) * 1us; }},
    {"AS_NVLS_ENABLE", true, [](const Value& value, Draft& draft) { draft.nvls = switched_on(value); }},
    {"AS_PXN_ENABLE", true, [](const Value& value, Draft& draft) { draft.pxn = switched_on(value); }},
    {"loss_rate", false,
     [](const Value& value, Draft& draft) { draft.faults.loss = value.is_none() ? 0 : value.number(0, 1); }},
    {"retransmit_timeout_ns", false,
     [](const Value& value, Draft& draft) {
       draft.faults.retransmit_timeout = value.is_none() ? 0ns : value.time(kTimer);
     }},
    {"lossy_link", false,
     [](const Value& value, Draft& draft) {
       auto& links = draft.faults.lossy_links;
       if (const auto parts = fault_parts(value, "NODE:NODE:RATE", links, draft); !parts.empty())
         links.push_back({value.place(),
                          Value(parts[0]).node(),
                          Value(parts[1]).node(),
                          {},
                          Value(parts[2]).number(0, 1)});
     }},
    {"link_down", false,
     [](const Value& value, Draft& draft) {
       auto& links = draft.faults.failing_links;
       if (const auto parts = fault_parts(value, "NODE:NODE:TIME", links, draft); !parts.empty())
         links.push_back(
             {value.place(), Value(parts[0]).node(), Value(parts[1]).node(), Value(parts[2]).time()});
     }},
    {"slow_link", false,
     [](const Value& value, Draft& draft) {
       auto& links = draft.faults.slow_links;
       if (const auto parts = fault_parts(value, "NODE:NODE:FACTOR", links, draft); !parts.empty())
         links.push_back({.place = value.place(),
                          .one = Value(parts[0]).node(),
                          .other = Value(parts[1]).node(),
                          .factor = Value(parts[2]).number(1, kMaxSlowdown)});
     }},
    {"flapping_link", false,
     [](const Value& value, Draft& draft) {
       auto& links = draft.faults.flapping_links;
       if (const auto parts = fault_parts(value, "NODE:NODE:TIME:AWAY:PERIOD:TIMES", links, draft);
           !parts.empty())
         links.push_back({.place = value.place(),
                          .one = Value(parts[0]).node(),
                          .other = Value(parts[1]).node(),
                          .fails_at = Value(parts[2]).time(),
                          .away = Value(parts[3]).time(),
                          .period = Value(parts[4]).time(),
                          .times = Value(parts[5]).integer(kMaxFlaps, 1)});
     }},
    {"slow_rank", false,
     [](const Value& value, Draft& draft) {
       auto& ranks = draft.faults.slow_ranks;
       if (const auto parts = fault_parts(value, "RANK:FACTOR", ranks, draft); !parts.empty())
         ranks.push_back({value.place(), Value(parts[0]).node(), Value(parts[1]).number(1, kMaxSlowdown)});
     }},
};

const Known* find_setting(std::string_view name) {
  const auto known =
      std::find_if(kSettings.begin(), kSettings.end(), [&](const Known& one) { return one.name == name; });
  return known == kSettings.end() ? nullptr : &*known;
}

void remember_if_for_one_transport(const Setting& setting, Draft& draft) {
  if (setting.name.starts_with("hpcc.") || setting.name.starts_with("nscc.") ||
      SimaiConf::is_only_for_hpcc(setting.name))
    draft.transport.parameters[setting.name] = setting.place;
}

}  // namespace

std::vector<std::string_view> run_setting_names() {
  std::vector<std::string_view> names;
  names.reserve(kSettings.size());
  for (const Known& known : kSettings) names.push_back(known.name);
  for (const std::string_view key : SimaiConf::keys()) names.push_back(key);
  for (const std::string_view key : system_keys()) names.push_back(key);
  return names;
}

Setting parse_setting(const std::string& text, const std::string& option,
                      const std::vector<std::string_view>& names) {
  const std::size_t equals = text.find('=');
  if (equals == std::string::npos)
    throw InputError("{}: {} must be of the form NAME=VALUE", option, quote_word(text));
  const std::string name = text.substr(0, equals);
  if (std::ranges::count(names, name) == 0 && std::ranges::count(run_setting_names(), name) != 0)
    throw InputError(
        "{}: {} is for a trace, and not for a model's step; write one with cnuas sim trace --model, and give "
        "it to "
        "cnuas sim run or sweep with -w",
        option, name);
  if (std::find(names.begin(), names.end(), name) == names.end())
    throw InputError("{}: unknown setting {}; {}", option, quote_word(name), suggest_spelling(name, names));
  return {name, text.substr(equals + 1), fmt::format("{} {}", option, name)};
}

Fidelity read_fidelity(const Setting& setting) {
  return static_cast<Fidelity>(Value(setting).choice(kFidelities));
}

Routing routing_in(const Setting& setting) { return Value(setting).routing(); }
std::uint32_t queue_pairs_in(const Setting& setting) { return Value(setting).queue_pairs(); }

bool names_file(const Setting& setting) {
  constexpr std::array<std::string_view, 6> kFiles = {"trace", "chakra", "topology", "conf", "system", "lab"};
  return std::find(kFiles.begin(), kFiles.end(), setting.name) != kFiles.end();
}

void apply_setting_of_a_file(const Setting& setting, Draft& draft) {
  find_setting(setting.name)->apply(Value(setting), draft);
  remember_if_for_one_transport(setting, draft);
}

void apply_setting(const Setting& setting, Draft& draft) {
  const Known* known = find_setting(setting.name);
  if (draft.hand_written && known != nullptr && known->needs_trace)
    throw InputError("{}: applies only to a trace, and this scenario is hand-written", setting.place);
  const bool for_jobs =
      setting.name.starts_with("AS_") || setting.name == "conf" || setting.name == "traffic_class";
  if (!draft.jobs.empty() && known != nullptr && known->needs_trace && !for_jobs)
    throw InputError("{}: applies only to one trace, and this scenario has [[job]] tables", setting.place);
  if (known != nullptr) {
    known->apply(Value(setting), draft);
  } else if (setting.name.find('.') != std::string::npos) {
    draft.system_settings.push_back(setting);
  } else {
    draft.conf.override(setting.name + " " + setting.value, setting.place);
    if (setting.name == "BUFFER_SIZE") draft.buffer_bytes.reset();
    if (!SimaiConf::changes_results(setting.name))
      draft.scenario.notes.push_back(setting.place +
                                     ": this key changes no result, here or in SimAI's DCQCN");
  }
  remember_if_for_one_transport(setting, draft);
  draft.names_set.insert(setting.name);
  if (setting.name == "duration") return;
  if (!names_file(setting)) draft.scenario.identity += fmt::format("{}={}\n", setting.name, setting.value);
  if (!draft.scenario.workload) return;
  Provenance& provenance = draft.scenario.workload->provenance;
  provenance.pins_environment |= setting.name.starts_with("AS_");
  provenance.overrides.emplace_back(setting.name, setting.value);
}

}  // namespace cnuas::predict
