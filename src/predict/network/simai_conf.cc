#include "predict/network/simai_conf.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/spelling.h"
#include "predict/network/word_reader.h"

namespace cnuas::predict {
namespace {

enum class Form { kInteger, kNumber, kRate, kMap, kLinkDown };

struct Key {
  std::string_view name;
  Form form;
  double min;
  double max;
  std::optional<double> if_absent;  // SimAI's own default, where it has a usable one
};

constexpr double kMaxMicroseconds = 1e9;
constexpr std::int64_t kMaxMapEntries = 1000;
constexpr Duration kLinkDownOrigin = 2s;
constexpr std::int64_t kHpccMode = 3;

const std::vector<Key> kKeys = {
    {"PACKET_PAYLOAD_SIZE", Form::kInteger, kMinPayloadBytes, kMaxPayloadBytes, 1000},
    {"CC_MODE", Form::kInteger, 0, 255, 1},
    {"ENABLE_QCN", Form::kInteger, 0, 1, 1},
    {"USE_DYNAMIC_PFC_THRESHOLD", Form::kInteger, 0, 1, 1},
    {"BUFFER_SIZE", Form::kInteger, 1, kMaxBufferBytes >> 20, 16},
    {"KMIN_MAP", Form::kMap, 0, 4e6, {}},
    {"KMAX_MAP", Form::kMap, 0, 4e6, {}},
    {"PMAX_MAP", Form::kMap, 0, 1, {}},
    {"HAS_WIN", Form::kInteger, 0, 1, 1},
    {"VAR_WIN", Form::kInteger, 0, 1, 0},
    {"RATE_BOUND", Form::kInteger, 0, 1, 1},
    {"ALPHA_RESUME_INTERVAL", Form::kNumber, 1, kMaxMicroseconds, 55},
    {"RATE_DECREASE_INTERVAL", Form::kNumber, 1, kMaxMicroseconds, 4},
    {"RP_TIMER", Form::kNumber, 1, kMaxMicroseconds, {}},
    {"EWMA_GAIN", Form::kNumber, 0, 1, 0},
    {"FAST_RECOVERY_TIMES", Form::kInteger, 0, 1e9, 5},
    {"RATE_AI", Form::kRate, 0, 0, {}},
    {"RATE_HAI", Form::kRate, 0, 0, {}},
    {"MIN_RATE", Form::kRate, kMinRate.bits_per_second(), 0, 1e8},
    {"CLAMP_TARGET_RATE", Form::kInteger, 0, 1, 0},
    {"U_TARGET", Form::kNumber, 0, 1e9, 0.95},
    {"MI_THRESH", Form::kInteger, 0, 4e9, 5},
    {"FAST_REACT", Form::kInteger, 0, 4e9, 1},
    {"MULTI_RATE", Form::kInteger, 0, 4e9, 1},
    {"SAMPLE_FEEDBACK", Form::kInteger, 0, 4e9, 0},
    {"L2_ACK_INTERVAL", Form::kInteger, 0, 4e9, 0},
    {"L2_CHUNK_SIZE", Form::kInteger, 0, 4e9, 0},
    {"L2_BACK_TO_ZERO", Form::kInteger, 0, 1, 0},
    {"ACK_HIGH_PRIO", Form::kInteger, 0, 1, 0},
    {"ERROR_RATE_PER_LINK", Form::kNumber, 0, 1, 0},
    {"LINK_DOWN", Form::kLinkDown, 0, 0, 0},
};

// Each takes one word and changes no result: SimAI ignores it, or uses it for output or another CC_MODE.
const std::vector<std::string_view> kInertKeys = {"GLOBAL_T",
                                                  "PAUSE_TIME",
                                                  "DATA_RATE",
                                                  "LINK_DELAY",
                                                  "NIC_TOTAL_PAUSE_TIME",
                                                  "SIMULATOR_STOP_TIME",
                                                  "FLOW_FILE",
                                                  "INT_MULTI",
                                                  "PINT_LOG_BASE",
                                                  "PINT_PROB",
                                                  "DCTCP_RATE_AI",
                                                  "FCT_OUTPUT_FILE",
                                                  "PFC_OUTPUT_FILE",
                                                  "ENABLE_TRACE",
                                                  "TRACE_FILE",
                                                  "TRACE_OUTPUT_FILE",
                                                  "QLEN_MON_FILE",
                                                  "BW_MON_FILE",
                                                  "RATE_MON_FILE",
                                                  "CNP_MON_FILE",
                                                  "MON_START",
                                                  "MON_END",
                                                  "QP_MON_INTERVAL",
                                                  "BW_MON_INTERVAL",
                                                  "QLEN_MON_INTERVAL"};

const Key* find_key(std::string_view name) {
  const auto key =
      std::find_if(kKeys.begin(), kKeys.end(), [&](const Key& known) { return known.name == name; });
  return key == kKeys.end() ? nullptr : &*key;
}

bool is_key(std::string_view word) {
  return find_key(word) != nullptr ||
         std::find(kInertKeys.begin(), kInertKeys.end(), word) != kInertKeys.end();
}

[[noreturn]] void refuse_unknown_key(const WordReader& words, std::string_view word) {
  if (parse_number(word))
    words.refuse(
        fmt::format("{} stands where a key should; the key before it has too many values", quote_word(word)));
  words.refuse(
      fmt::format("unknown key {}; {}", quote_word(word), suggest_spelling(word, SimaiConf::keys())));
}

// SimAI has no comments. It skips the words that it does not know, so only a key in one does harm.
void skip_comment(WordReader& words) {
  while (!words.at_line_end()) {
    if (const std::string_view word = words.word(""); is_key(word))
      words.refuse(fmt::format("SimAI.conf has no comments, so SimAI would read this {}; remove it", word));
  }
}

std::vector<double> read_values(WordReader& words, const Key& key) {
  const auto whole = [&](std::string_view what, double min, double max) {
    const std::string name = fmt::format("{}{}", what, key.name);
    return static_cast<double>(
        words.integer(name, static_cast<std::int64_t>(min), static_cast<std::int64_t>(max)));
  };
  switch (key.form) {
    case Form::kInteger: return {whole("", key.min, key.max)};
    case Form::kNumber: return {words.number(key.name, key.min, key.max)};
    case Form::kRate:
      return {static_cast<double>(
          words.rate(key.name, BitRate::bps(static_cast<std::int64_t>(key.min))).bits_per_second())};
    case Form::kLinkDown:
      return {whole("the time of ", 0, 1e11), whole("a node of ", 0, 1e6), whole("a node of ", 0, 1e6)};
    case Form::kMap: break;
  }
  std::vector<double> pairs;
  std::vector<std::string_view> values;
  for (auto count = static_cast<int>(whole("the count of ", 0, kMaxMapEntries)); count > 0; --count) {
    pairs.push_back(whole("a rate in ", 1, kMaxRate.bits_per_second()));
    pairs.push_back(words.number(fmt::format("a value in {}", key.name), key.min, key.max));
    words.refuse_cut_number(values);
  }
  return pairs;
}

}  // namespace

SimaiConf::SimaiConf(std::string_view text, std::string file) : file_(std::move(file)) {
  read(text, file_, false);
}

std::vector<std::string_view> SimaiConf::keys() {
  std::vector<std::string_view> names;
  names.reserve(kKeys.size() + kInertKeys.size());
  for (const Key& key : kKeys) names.push_back(key.name);
  names.insert(names.end(), kInertKeys.begin(), kInertKeys.end());
  return names;
}

bool SimaiConf::changes_results(std::string_view key) {
  // These two are read only so that a scenario can check them.
  return find_key(key) != nullptr && key != "USE_DYNAMIC_PFC_THRESHOLD" && key != "L2_CHUNK_SIZE";
}

bool SimaiConf::is_only_for_hpcc(std::string_view key) {
  return key == "U_TARGET" || key == "MI_THRESH" || key == "FAST_REACT" || key == "MULTI_RATE" ||
         key == "SAMPLE_FEEDBACK";
}

bool SimaiConf::names_hpcc() const { return integer("CC_MODE") == kHpccMode; }

void SimaiConf::override(std::string_view text, const std::string& place) { read(text, place, true); }

void SimaiConf::read(std::string_view text, const std::string& file, bool overriding) {
  for (WordReader words(text, file, !overriding); !words.at_end();) {
    const std::string name(words.word("a key"));
    if (name.starts_with('#')) {
      skip_comment(words);
      continue;
    }
    if (!is_key(name)) refuse_unknown_key(words, name);
    if (values_.contains(name) && !overriding)
      words.refuse(fmt::format("{} was already set at {}; remove one of the two", name, values_[name].place));
    Value value{words.place()};
    if (const Key* key = find_key(name)) {
      value.numbers = read_values(words, *key);
    } else if (is_key(words.word("the value of " + name))) {
      throw InputError("{}: {} has no value; give it one or remove it", value.place, name);
    }
    values_[name] = value;
  }
}

void SimaiConf::refuse(std::string_view key, std::string_view problem) const {
  const auto value = values_.find(key);
  throw InputError("{}: {} {}", value == values_.end() ? file_ : value->second.place, key, problem);
}

double SimaiConf::number(std::string_view key) const {
  if (const auto value = values_.find(key); value != values_.end()) return value->second.numbers.front();
  const std::optional<double> fallback = find_key(key)->if_absent;
  if (!fallback) refuse(key, "is missing, and SimAI has no usable default for it; add it");
  return *fallback;
}

void SimaiConf::require(std::string_view key, double value, std::string_view reason) const {
  const auto given = values_.find(key);
  if (given == values_.end()) {
    if (number(key) != value)
      refuse(key, fmt::format("is missing, so SimAI would take {}; add the line '{} {}': {}", number(key),
                              key, value, reason));
    return;
  }
  for (const double actual : given->second.numbers) {
    if (actual != value) refuse(key, fmt::format("must be {}, not {}: {}", value, actual, reason));
  }
}

double SimaiConf::at_rate(std::string_view key, const Topology& topology, const Link& link) const {
  if (const auto value = values_.find(key); value != values_.end()) {
    const std::vector<double>& pairs = value->second.numbers;
    for (std::size_t end = pairs.size(); end > 0; end -= 2) {
      if (pairs[end - 2] == static_cast<double>(link.rate.bits_per_second())) return pairs[end - 1];
    }
  }
  refuse(key, fmt::format("has no entry for {}, the rate of the link from {} to {}; add one for {}",
                          format_rate(link.rate), topology.node_name(link.a), topology.node_name(link.b),
                          link.rate.bits_per_second()));
}

void SimaiConf::apply_ecn(std::map<BitRate, EcnRamp>& ramps, const Topology& topology, bool whole) const {
  if (whole || has("ENABLE_QCN") ? integer("ENABLE_QCN") == 0 : ramps.empty()) return ramps.clear();
  std::set<BitRate> done;
  for (const Link& link : topology.links) {
    const bool marks = topology.is_fabric_switch(link.a) || topology.is_fabric_switch(link.b);
    if (!marks || !done.insert(link.rate).second) continue;
    const bool is_new = !ramps.contains(link.rate);
    EcnRamp& ramp = ramps[link.rate];
    for (const auto& [key, bytes] :
         {std::pair{"KMIN_MAP", &ramp.kmin_bytes}, {"KMAX_MAP", &ramp.kmax_bytes}}) {
      if (is_new || has(key)) *bytes = static_cast<std::int64_t>(at_rate(key, topology, link) * 1000);
    }
    if (is_new || has("PMAX_MAP")) ramp.pmax = at_rate("PMAX_MAP", topology, link);
    if (ramp.kmin_bytes > ramp.kmax_bytes)
      refuse("KMIN_MAP", fmt::format("is above KMAX_MAP at {}; lower it", format_rate(link.rate)));
  }
}

void SimaiConf::apply_dcqcn(DcqcnSettings& dcqcn, bool whole) const {
  const auto sets = [&](std::string_view key) { return whole || has(key); };
  const std::map<std::int64_t, std::string_view> other_modes{{7, "TIMELY"}, {8, "DCTCP"}, {10, "HPCC-PINT"}};
  const std::int64_t mode = integer("CC_MODE");
  if (other_modes.contains(mode))
    refuse("CC_MODE",
           fmt::format("{} is {}, which is not modelled; use 1 for DCQCN, 3 for HPCC, or 0 for none", mode,
                       other_modes.at(mode)));
  if (sets("CC_MODE")) dcqcn.enabled = mode == 1;
  if (!dcqcn.enabled) return;
  for (const auto& [key, rate] : {std::pair{"MIN_RATE", &dcqcn.min_rate},
                                  {"RATE_AI", &dcqcn.additive_increase},
                                  {"RATE_HAI", &dcqcn.hyper_increase}}) {
    if (sets(key)) *rate = BitRate::bps(integer(key));
  }
  for (const auto& [key, interval] : {std::pair{"ALPHA_RESUME_INTERVAL", &dcqcn.alpha_interval},
                                      {"RATE_DECREASE_INTERVAL", &dcqcn.decrease_interval},
                                      {"RP_TIMER", &dcqcn.increase_interval}}) {
    if (sets(key)) *interval = integer(key) * 1us;
  }
  if (sets("EWMA_GAIN")) dcqcn.gain = Fraction(number("EWMA_GAIN"));
  if (sets("FAST_RECOVERY_TIMES"))
    dcqcn.fast_recovery_times = static_cast<std::uint32_t>(integer("FAST_RECOVERY_TIMES"));
  if (sets("CLAMP_TARGET_RATE")) dcqcn.clamp_target_rate = integer("CLAMP_TARGET_RATE") == 1;
}

void SimaiConf::apply_hpcc(HpccSettings& hpcc, bool whole) const {
  const auto sets = [&](std::string_view key) { return whole || has(key); };
  if (sets("MULTI_RATE")) require("MULTI_RATE", 0, "a rate for each hop is not modelled");
  require("SAMPLE_FEEDBACK", 0, "reacting only to hops with a queue is not modelled");
  if (number("U_TARGET") < kLeastTargetLoad || number("U_TARGET") > 1)
    refuse("U_TARGET", fmt::format("is a share of a link's rate; make it from {} to 1", kLeastTargetLoad));
  if (sets("U_TARGET")) hpcc.target_load = Fraction(number("U_TARGET"));
  if (sets("MI_THRESH")) hpcc.max_stage = static_cast<std::uint32_t>(integer("MI_THRESH"));
  if (sets("FAST_REACT")) hpcc.fast_react = integer("FAST_REACT") != 0;
  if (sets("RATE_AI")) hpcc.additive_increase = BitRate::bps(integer("RATE_AI"));
  if (sets("MIN_RATE")) hpcc.min_rate = BitRate::bps(integer("MIN_RATE"));
}

void SimaiConf::apply_transport(Transport& transport, bool whole) const {
  const auto sets = [&](std::string_view key) { return whole || has(key); };
  if (sets("PACKET_PAYLOAD_SIZE"))
    transport.payload_bytes = static_cast<std::uint32_t>(integer("PACKET_PAYLOAD_SIZE"));
  if (sets("HAS_WIN") && integer("HAS_WIN") == 0) transport.window_bytes = 0;
  if (sets("HAS_WIN") && integer("HAS_WIN") == 1 && transport.window_bytes == 0)
    transport.window_bytes.reset();
  if (sets("VAR_WIN")) transport.variable_window = integer("VAR_WIN") == 1;
  if (sets("RATE_BOUND")) transport.paced = integer("RATE_BOUND") == 1;
  if (sets("L2_ACK_INTERVAL")) {
    require(
        "L2_ACK_INTERVAL", 1,
        "1 acknowledges every packet, and with any other value SimAI leaves some messages unacknowledged");
    transport.ack_every_packets = 1;
  }
  if (transport.variable_window && transport.ack_every_packets > 1 && transport.window_bytes != 0)
    refuse(has("VAR_WIN") ? "VAR_WIN" : "HAS_WIN",
           "would let a shrinking window close on packets that ask for no ACK; set L2_ACK_INTERVAL to 1 too");
  apply_dcqcn(transport.dcqcn, whole);
  if (names_hpcc()) apply_hpcc(transport.hpcc, whole);
}

void SimaiConf::apply(NetworkSettings& settings, Topology& topology, bool whole) const {
  require("L2_BACK_TO_ZERO", 0, "going back to a chunk's start is not modelled");
  if (whole || has("BUFFER_SIZE")) settings.buffer_bytes = integer("BUFFER_SIZE") << 20;
  settings.acks_ignore_pause = integer("ACK_HIGH_PRIO") == 1;
  apply_ecn(settings.ecn_by_rate, topology, whole);
  for (Transport& transport : settings.transports) apply_transport(transport, whole);

  const double default_loss = number("ERROR_RATE_PER_LINK");
  for (Link& link : topology.links) link.loss = link.loss == 0 ? default_loss : link.loss;
  if (const std::int64_t after = integer("LINK_DOWN"); after != 0) {
    const std::vector<double>& values = values_.find("LINK_DOWN")->second.numbers;
    const auto one = static_cast<NodeId>(values[1]);
    const auto other = static_cast<NodeId>(values[2]);
    const auto link = topology.find_link(one, other);
    if (!link) refuse("LINK_DOWN", "names no link: " + topology.explain_missing_link(one, other));
    settings.failures.push_back({kLinkDownOrigin + after * 1us, *link});
  }
}

NetworkSettings SimaiConf::settings_for(Topology& topology) const {
  NetworkSettings settings;
  apply(settings, topology, true);
  return settings;
}

void SimaiConf::lay_over(NetworkSettings& settings, Topology& topology) const {
  apply(settings, topology, false);
}

std::vector<std::string> SimaiConf::notes() const {
  const auto given = values_.find("LINK_DOWN");
  if (given == values_.end() || given->second.numbers == std::vector<double>(3)) return {};
  const std::int64_t after = integer("LINK_DOWN");
  const std::string effect =
      after == 0 ? "with a time of 0 fails no link"
                 : fmt::format("counts its {} us from {}", after, format_time(kLinkDownOrigin));
  return {fmt::format("{}: LINK_DOWN {}, as in SimAI; --set link_down=NODE:NODE:TIME counts from the start",
                      given->second.place, effect)};
}

}  // namespace cnuas::predict
