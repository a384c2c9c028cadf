// `cnuas why`, and the words of explanations.h.
#include <cstring>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "lab/running/lab.h"
#include "lab/service/service.h"
#include "lab/why/advice.h"
#include "lab/why/explanations.h"
#include "rdma/nic/qp_transitions.h"

namespace cnuas::lab {
namespace {

using nlohmann::json;
using rdma::Mishap;

constexpr std::int64_t kShownByDefault = 10;
constexpr std::size_t kMostLastWords = 3;

constexpr std::array kKindNames{"event", "completion", "verb", "drop", "hang", "stall"};
// In the order of ibv_wc_status.
constexpr std::array kStatusNames{
    "SUCCESS",          "LOC_LEN_ERR",       "LOC_QP_OP_ERR",     "LOC_EEC_OP_ERR",
    "LOC_PROT_ERR",     "WR_FLUSH_ERR",      "MW_BIND_ERR",       "BAD_RESP_ERR",
    "LOC_ACCESS_ERR",   "REM_INV_REQ_ERR",   "REM_ACCESS_ERR",    "REM_OP_ERR",
    "RETRY_EXC_ERR",    "RNR_RETRY_EXC_ERR", "LOC_RDD_VIOL_ERR",  "REM_INV_RD_REQ_ERR",
    "REM_ABORT_ERR",    "INV_EECN_ERR",      "INV_EEC_STATE_ERR", "FATAL_ERR",
    "RESP_TIMEOUT_ERR", "GENERAL_ERR"};
static_assert(kStatusNames.size() == IBV_WC_GENERAL_ERR + 1);

json status_of(const Mishap& mishap) {
  if (mishap.kind == Mishap::Kind::kCompletion)
    return fmt::format("IBV_WC_{}", kStatusNames.at(mishap.status));
  const char* name = mishap.kind == Mishap::Kind::kVerb ? strerrorname_np(mishap.status) : nullptr;
  return name != nullptr ? json(name) : json();
}

json null_if_zero(std::int64_t number) { return number != 0 ? json(number) : json(); }
json null_if_empty(const std::string& text) { return text.empty() ? json() : json(text); }

json describe_end(AdapterRef adapter, int process, std::uint32_t qp) {
  return {{"blade", adapter.blade->name},
          {"device", name_of_adapter(adapter.index)},
          {"process", null_if_zero(process)},
          {"qp", null_if_zero(qp)}};
}

json describe_peer(const ConnectionEnd& peer) {
  json description = describe_end(peer.adapter, peer.qp ? peer.qp->owner : 0, peer.qp ? peer.qp->number : 0);
  description["state"] =
      !peer.qp ? json()
               : json(peer.qp->destroyed ? "destroyed" : rdma::name_of(peer.qp->attributes.qp_state));
  return description;
}

std::string render_end(const json& end) {
  std::string text = fmt::format("{} {}", cell_text(end["blade"]), cell_text(end["device"]));
  if (!end["qp"].is_null()) text += fmt::format(" QP {:#x}", end["qp"].get<std::uint32_t>());
  if (!end["process"].is_null()) text += fmt::format(" (process {})", cell_text(end["process"]));
  return text;
}

std::string render_heading(const json& entry) {
  std::string heading = fmt::format("#{}, {:.0f} s ago, {}", cell_text(entry["id"]),
                                    entry["seconds_ago"].get<double>(), render_end(entry));
  if (!entry["peer"].is_null()) heading += " to " + render_end(entry["peer"]);
  if (entry["kind"] == "hang") heading += entry["ongoing"] == true ? ": hangs" : ": hung";
  if (entry["kind"] == "stall") heading += ": stalled";
  if (!entry["status"].is_null())
    heading += fmt::format(": {} ({})", cell_text(entry["status"]), cell_text(entry["status_number"]));
  if (entry["repeats"] != 0) heading += fmt::format(", and {} times more", cell_text(entry["repeats"]));
  if (entry["kind"] == "verb" && entry["went_on"] == true) heading += ", and the program went on";
  return heading;
}

std::int64_t count_in(const json& arguments, const char* name, std::int64_t fallback) {
  const auto value = arguments.value(name, fallback);
  if (value < 0) throw InputError("'{}' is {}; give 0 or more", name, value);
  return value;
}

json why(Lab& lab, const json& arguments) {
  const BladePlan* blade = arguments.contains("blade")
                               ? &lab.blades().named(arguments["blade"].get<std::string>()).plan()
                               : nullptr;
  const auto since = static_cast<std::uint64_t>(count_in(arguments, "since", 0));
  const std::size_t most = entries_wanted(arguments);
  std::vector<const JournalEntry*> chosen;
  json ongoing = json::array();
  for (const JournalEntry& entry : lab.journal().entries()) {
    const bool at_peer = entry.finding.peer && entry.finding.peer->adapter.blade == blade;
    if (blade != nullptr && entry.adapter.blade != blade && !at_peer) continue;
    if (entry.ongoing) ongoing.push_back(entry.id);
    if (entry.id > since) chosen.push_back(&entry);
  }
  const std::size_t left_out = chosen.size() - std::min(most, chosen.size());
  json entries = json::array();
  for (const JournalEntry* entry : std::span(chosen).subspan(left_out))
    entries.push_back(describe_entry(*entry, lab.loop().scheduler().now()));
  return lab.leftovers().added_to({{"entries", std::move(entries)},
                                   {"left_out", left_out},
                                   {"ongoing", std::move(ongoing)},
                                   {"made", lab.journal().made()},
                                   {"last_id", lab.journal().last_id()}});
}

std::string render_why(const json& result) {
  if (result["left_out"] != 0) {
    return fmt::format("{} earlier entries are left out; --last N shows more.\n\n{}",
                       cell_text(result["left_out"]), render_entries(result["entries"]));
  }
  return result["entries"].empty()
             ? "No completion has failed, no verb was refused, and nothing hangs.\nThis covers the RDMA "
               "adapters, but not a guest's kernel, CnuasLink or power.\nWhat programs only tried for is "
               "left out; "
               "`cnuas nic BLADE` shows it.\n"
             : render_entries(result["entries"]);
}

}  // namespace

std::size_t entries_wanted(const json& arguments) {
  return count_in(arguments, "last", arguments.contains("since") ? Journal::kEntriesKept : kShownByDefault);
}

json describe_entry(const JournalEntry& entry, Instant now) {
  const auto seconds = [](auto span) {
    return static_cast<double>(span / std::chrono::milliseconds(1)) / 1000;
  };
  const Mishap& mishap = entry.mishap;
  const Finding& finding = entry.finding;
  const Advice advice = advice_for(finding.cause);
  json description = describe_end(entry.adapter, mishap.process, mishap.qp);
  description.update({{"id", entry.id},
                      {"time", seconds(entry.time.time_since_epoch())},
                      {"seconds_ago", seconds(now - mishap.when)},
                      {"kind", kKindNames.at(static_cast<std::size_t>(mishap.kind))},
                      {"status", status_of(mishap)},
                      {"status_number", null_if_zero(mishap.status)},
                      {"cause", advice.name},
                      {"what", mishap.what},
                      {"why", null_if_empty(finding.why)},
                      {"remedy", null_if_empty(finding.remedy.empty() ? advice.remedy : finding.remedy)},
                      {"peer", finding.peer ? describe_peer(*finding.peer) : json()},
                      {"ongoing", entry.ongoing},
                      {"repeats", entry.repeats},
                      {"went_on", entry.went_on}});
  return description;
}

std::string render_entries(const json& entries) {
  std::string text;
  for (const json& entry : entries) {
    text += fmt::format("{}{}\n", text.empty() ? "" : "\n", render_heading(entry));
    for (const char* member : {"cause", "what", "why", "remedy"}) {
      if (!entry[member].is_null()) text += fmt::format("  {:<7} {}\n", member, cell_text(entry[member]));
    }
  }
  return text;
}

std::string explain_failed_program(const json& entries) {
  json suspects = json::array();
  for (const json& entry : entries) {
    if (entry["went_on"] == true) continue;
    if (suspects.size() == kMostLastWords) suspects.erase(0);
    suspects.push_back(entry);
  }
  if (suspects.empty()) return "";
  return "\ncnuas: the program has failed, and this is what its adapter saw:\n" + render_entries(suspects);
}

std::string explain_failed_program(const std::vector<const JournalEntry*>& entries, Instant now) {
  json described = json::array();
  for (const JournalEntry* entry : entries) described.push_back(describe_entry(*entry, now));
  return explain_failed_program(described);
}

void add_why_operations(std::vector<Operation>& all) {
  using Kind = Parameter::Kind;
  using Use = Parameter::Use;
  all.push_back(
      {"why",
       "Explain recent failed completions, refused verbs and hangs, from both ends",
       {{"blade", "Only those with this blade at one end", Kind::kText, Use::kOptional},
        {"since", "Only entries with a higher id than this", Kind::kInteger, Use::kNamed},
        {"last", "Only this many of the newest (10, or all with --since)", Kind::kInteger, Use::kNamed}},
       false,
       why,
       [](const json& result) { return render_why(result) + render_leftovers(result); }});
}

}  // namespace cnuas::lab
