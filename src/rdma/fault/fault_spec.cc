#include "rdma/fault/fault_spec.h"

#include <algorithm>
#include <cstring>

#include "base/quantity.h"
#include "rdma/nic/verb_names.h"

namespace cnuas::rdma {
namespace {

using Effect = FaultSpec::Effect;
using Text = std::string_view;

using namespace std::chrono_literals;

constexpr Accepted<Duration> kDelay{0ms, 1min, "ms"};
constexpr Accepted<Duration> kWait{0ms, 24h, "ms"};
constexpr Accepted<Duration> kSpan{1ms, 24h, "ms"};

// In the order of PacketKind.
const std::vector<Text> kPacketKinds{"send", "write", "read",  "read-response", "atomic", "ack",
                                     "nak",  "cnp",   "pause", "management",    "other",  "any"};

void choose(FaultSpec& fault, Effect effect) {
  if (fault.effect != Effect::kNone && fault.effect != effect)
    throw InputError("this fault has another effect already, so add one for each");
  fault.effect = effect;
}

template <double FaultSpec::*Chance>
void parse_chance(FaultSpec& fault, Text text) {
  choose(fault, Effect::kDamage);
  try {
    fault.*Chance = parse_number(text, 0, 1);
  } catch (const InputError&) {
    throw InputError("give a chance from 0 to 1, such as 0.05 for 5%");
  }
}

template <Effect Chosen>
void parse_flag(FaultSpec& fault, Text text) {
  if (parse_boolean(text)) choose(fault, Chosen);
}

void parse_packets(FaultSpec& fault, Text text) {
  fault.packets = static_cast<PacketKind>(parse_choice(text, kPacketKinds));
}

void parse_verb(FaultSpec& fault, Text text) {
  choose(fault, Effect::kFailVerb);
  std::vector<Text> verbs;
  for (const VerbName& verb : kVerbNames) verbs.emplace_back(verb.name);
  fault.verb = verbs[parse_choice(fmt::format("{}{}", text.starts_with("ibv_") ? "" : "ibv_", text), verbs)];
}

void parse_errno(FaultSpec& fault, Text text) {
  for (int code = 1; code <= EHWPOISON; ++code) {
    const char* name = strerrorname_np(code);
    if (name != nullptr && text == name) fault.error = code;
  }
  if (!fault.error) throw InputError("give a name from errno(3), such as ENOMEM or EINVAL");
}

void parse_qp(FaultSpec& fault, Text text) {
  choose(fault, Effect::kQpError);
  try {
    fault.qp = text == "all" ? FaultSpec::kEveryQp : parse_integer(text, 2, 0xFF'FFFE);
  } catch (const InputError&) {
    throw InputError("give a queue pair's number from `cnuas nic`, such as 0x200, or all");
  }
}

}  // namespace

const std::vector<Setting<FaultSpec>>& fault_settings() {
  using enum Parameter::Kind;
  static const std::vector<Setting<FaultSpec>> kAll{
      {"loss", "The chance, from 0 to 1, that a frame is lost", kNumber, parse_chance<&FaultSpec::loss>},
      {"corrupt", "The chance that a bit of it flips", kNumber, parse_chance<&FaultSpec::corruption>},
      {"duplicate", "The chance that it arrives twice", kNumber, parse_chance<&FaultSpec::duplication>},
      {"reorder", "The chance that it is held back for up to 1 ms", kNumber,
       parse_chance<&FaultSpec::reordering>},
      {"delay_ms", "Delay every frame by this long", kValue,
       [](FaultSpec& fault, Text text) {
         choose(fault, Effect::kDamage);
         fault.delay = kDelay.parse(text);
       }},
      {"drop",
       "Drop the nth packet of this kind: send, write, read, read-response, atomic, ack, nak, cnp, pause, "
       "management, other or any",
       kText,
       [](FaultSpec& fault, Text text) {
         choose(fault, Effect::kDrop);
         parse_packets(fault, text);
       }},
      {"down", "Take the link down", kFlag, parse_flag<Effect::kDown>},
      {"flap_ms", "Take the link down for this long, then up for as long, and so on", kValue,
       [](FaultSpec& fault, Text text) {
         choose(fault, Effect::kFlap);
         fault.flap = kSpan.parse(text);
       }},
      {"fail", "Fail the nth call of this verb, such as ibv_reg_mr", kText, parse_verb},
      {"errno", "The error that the verb gives (ENOMEM)", kText, parse_errno},
      {"qp_error", "Force this queue pair, or all, into the error state", kText, parse_qp},
      {"fatal", "Raise a fatal device event; the adapter is dead while the fault lasts", kFlag,
       parse_flag<Effect::kFatal>},
      {"packets", "Look only at packets of this kind", kText, parse_packets},
      {"direction", "Look only at what goes out of the blade, or only at what comes in (both)", kText,
       [](FaultSpec& fault, Text text) {
         const std::size_t chosen = parse_choice(text, {"out", "in", "both"});
         if (chosen != 2) fault.direction = chosen == 0 ? Direction::kSent : Direction::kReceived;
       }},
      {"nth", "Start at this packet or call, counting from 1", kInteger,
       [](FaultSpec& fault, Text text) { fault.nth = parse_integer(text, 1, UINT32_MAX); }},
      {"count", "Act on this many packets or calls (1 for --drop and --fail, and otherwise all)", kInteger,
       [](FaultSpec& fault, Text text) { fault.count = parse_integer(text, 1, UINT32_MAX); }},
      {"after_ms", "Wait this long before acting or counting", kValue,
       [](FaultSpec& fault, Text text) { fault.after = kWait.parse(text); }},
      {"for_ms", "End this long after first acting", kValue,
       [](FaultSpec& fault, Text text) { fault.lasts = kSpan.parse(text); }},
      {"seed", "The same seed gives the same decisions for the same packets (1)", kInteger,
       [](FaultSpec& fault, Text text) { fault.seed = parse_integer(text, 0, UINT32_MAX); }}};
  return kAll;
}

void FaultSpec::set(const Setting<FaultSpec>& setting, std::string text) {
  setting.apply(*this, text);
  if (setting.kind == Parameter::Kind::kFlag && !parse_boolean(text)) return;
  given.emplace_back(&setting, std::move(text));
}

void FaultSpec::check() const {
  const auto has = [&](Text name) {
    return std::ranges::any_of(given, [&](const auto& item) { return item.first->key() == name; });
  };
  if (effect == Effect::kNone) {
    throw InputError(
        "the fault would do nothing; give one of 'loss', 'corrupt', 'duplicate', 'reorder', 'delay_ms', "
        "'drop', 'down', 'flap_ms', 'fail', 'qp_error' and 'fatal'");
  }
  const bool acts_on_packets = effect == Effect::kDamage || effect == Effect::kDrop;
  const bool filters = has("packets") || has("direction");
  if (error && effect != Effect::kFailVerb) throw InputError("'errno' goes with 'fail'; name the verb too");
  if (error && verb == "ibv_post_send")
    throw InputError("a failed ibv_post_send completes with IBV_WC_GENERAL_ERR; leave 'errno' out");
  if (effect == Effect::kDrop && has("packets"))
    throw InputError("'drop' names the packets; leave 'packets' out");
  if (effect == Effect::kFailVerb && filters)
    throw InputError("'fail' counts calls and not packets; leave 'packets' and 'direction' out");
  if (acts_on_packets || effect == Effect::kFailVerb) return;
  if (count) throw InputError("this fault strikes once, so it takes no 'count'; 'for_ms' ends it");
  if (filters && !nth)
    throw InputError("this fault affects all traffic; 'packets' and 'direction' only say what 'nth' counts");
}

std::string FaultSpec::options() const {
  std::string text;
  for (auto [setting, value] : given) {
    std::erase(value, ' ');  // so that "5 ms" can be pasted into a shell
    text += fmt::format("{}{}{}", text.empty() ? "" : " ", setting->names,
                        setting->kind == Parameter::Kind::kFlag ? "" : " " + value);
  }
  return text;
}

}  // namespace cnuas::rdma
