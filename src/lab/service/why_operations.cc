// `cnuas why`, and the words of explanations.h.
#include <cstring>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "lab/service/service.h"
#include "lab/why/explanations.h"
#include "rdma/nic/qp_transitions.h"

namespace cnuas::lab {
namespace {

using nlohmann::json;
using rdma::Cause;
using rdma::Mishap;

constexpr std::int64_t kShownByDefault = 10;
constexpr std::size_t kMostLastWords = 3;

struct Advice {
  const char* name;  // programs match on these, so they never change
  const char* remedy;
};

// A switch, long as it is, so that the compiler names any cause that has no advice.
// NOLINTNEXTLINE(readability-function-size)
Advice advice_for(Cause cause) {
  switch (cause) {
    case Cause::kOther: break;
    case Cause::kBadKey:
      return {"bad_key",
              "Use the lkey or rkey of a region that is still registered, in the protection domain of the "
              "queue pair that touches it."};
    case Cause::kBadRange:
      return {"bad_range",
              "Keep the address and length inside the region. An address is a pointer in the region's owner, "
              "not an offset."};
    case Cause::kMissingAccess:
      return {"missing_access",
              "Add the flag where it is missing. Remote access needs it both in ibv_reg_mr and in the "
              "responder's qp_access_flags."};
    case Cause::kUnmappedMemory:
      return {"unmapped_memory", "Keep the buffer mapped until its region is deregistered."};
    case Cause::kNoReceive:
      return {"no_receive", "Post receives before the peer sends, and post another for each that completes."};
    case Cause::kReceiveTooSmall:
      return {"receive_too_small", "Post receives that hold the longest message; on UD, with 40 bytes more."};
    case Cause::kUnequalMtu:
      return {"unequal_mtu", "Give both ends the same path_mtu when they move to RTR."};
    case Cause::kTooManyReads:
      return {"too_many_reads",
              "Keep the requester's max_rd_atomic at or below the responder's max_dest_rd_atomic."};
    case Cause::kBadRequest:
      return {"bad_request",
              "Correct the work request; ibv_post_send(3) lists what each type of queue pair takes."};
    case Cause::kWrongQKey:
      return {"wrong_qkey", "Set the sender's remote_qkey to the qkey that the receiver was given in INIT."};
    case Cause::kCqOverflow:
      return {"cq_overflow",
              "Poll the completion queue sooner, or make it as large as all the queues that use it."};
    case Cause::kFlushed:
      return {"flushed", "Wait for outstanding sends to complete before disconnecting, and post none after."};
    case Cause::kMissingAttribute:
      return {"missing_attribute", "Fill those fields of ibv_qp_attr in, and add their bits to attr_mask."};
    case Cause::kWrongState:
      return {"wrong_state",
              "Move the queue pair through RESET, INIT, RTR and RTS, in that order, and check each result."};
    case Cause::kBadArgument:
      return {"bad_argument", "Correct that argument. `ibv_devinfo -v` shows the adapter's limits and GIDs."};
    case Cause::kLimitReached:
      return {"limit_reached",
              "Destroy what is no longer needed, or raise the limit under [limits] in the lab file."};
    case Cause::kStillInUse: return {"still_in_use", "Destroy objects in the reverse order of their making."};
    case Cause::kUnsupported:
      return {"unsupported",
              "The adapter lacks this feature. That is harmless if the program was only trying for it."};
    case Cause::kNotPermitted:
      return {"not_permitted",
              "Use a value that is open to every user. Linux keeps this one for privileged ones."};
    case Cause::kConnectionRefused:
      return {
          "connection_refused",
          "Start the server first, on that address and port; `cnuas wait BLADE` returns once it listens."};
    case Cause::kRnrStall:
      return {"rnr_stall",
              "Post receives before the peer sends. To make a late one cost less, give the receiver a "
              "min_rnr_timer "
              "of 12 (0.64 ms) with ibv_modify_qp; rdma_cm leaves it at 0, which is the longest."};
    case Cause::kEndlessRnr:
      return {
          "endless_rnr",
          "Post a receive at the peer. With an rnr_retry below 7 the send would fail instead of waiting."};
    case Cause::kUnarmedCq:
      return {"unarmed_cq",
              "Call ibv_req_notify_cq, then poll until the queue is empty, and only then sleep; do so again "
              "after every event."};
    case Cause::kFullSendQueue:
      return {"full_send_queue",
              "Set IBV_SEND_SIGNALED on at least one request in every max_send_wr and poll its completion, "
              "or set sq_sig_all."};
    case Cause::kNoAnswer:
      return {"no_answer",
              "Look for drops on the way with `cnuas switch counters SWITCH`. If a link was down for a time, "
              "or the peer was late, raise timeout or retry_cnt."};
    case Cause::kRefusedByPeer:
      return {"refused_by_peer", "The reason is known at the other end; look at its entries."};
    case Cause::kWrongGid:
      return {"wrong_gid",
              "Give the GID that ibv_query_gid returns at the peer, and use the same GID index at both ends; "
              "`cnuas addr BLADE --json` lists them."};
    case Cause::kWrongLid:
      return {"wrong_lid", "Set ah_attr.dlid to the LID that ibv_query_port returns at the peer."};
    case Cause::kWrongQpNumber:
      return {"wrong_qp_number",
              "Send to the qp_num of the peer's queue pair; `cnuas nic BLADE` lists them."};
    case Cause::kWrongQpType: return {"wrong_qp_type", "Create both queue pairs with the same qp_type."};
    case Cause::kWrongPsn: return {"wrong_psn", "Each end's rq_psn must be the other end's sq_psn."};
    case Cause::kWrongPKey:
      return {
          "wrong_pkey",
          "Choose a pkey_index at each end for the same partition, of which at least one is a full member."};
    case Cause::kPeerNotReady:
      return {"peer_not_ready",
              "Have the receiver move to RTR and say so, as over the socket that carried the addresses, "
              "before anything is sent."};
    case Cause::kPeerFailed: return {"peer_failed", "Mend that failure first; this one follows from it."};
    case Cause::kPeerGone:
      return {
          "peer_gone",
          "Find out why the peer ended. If it had finished, have it wait until this end's last completion."};
    case Cause::kLinkDown:
      return {"link_down", "Bring the link up; `cnuas switch ports SWITCH` shows each one."};
    case Cause::kCongestion:
      return {"congestion",
              "See `cnuas switch queues SWITCH`. Turn PFC or DCQCN on with `cnuas switch dcb`, or raise the "
              "queue pair's timeout."};
    case Cause::kInjectedFault:
      return {"injected_fault",
              "It was asked for; `cnuas fault list` shows the faults, and `cnuas fault clear` removes them."};
  }
  return {"other", ""};
}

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
  return {{"blade", adapter.blade->plan->name},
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
  const Blade* blade =
      arguments.contains("blade") ? &lab.blade_named(arguments["blade"].get<std::string>()) : nullptr;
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
