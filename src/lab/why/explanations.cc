#include "lab/why/explanations.h"

#include <cstring>

#include "lab/why/advice.h"
#include "rdma/nic/qp_transitions.h"

namespace cnuas::lab {
namespace {

// In the order of ibv_wc_status.
constexpr std::array kStatusNames{
    "SUCCESS",          "LOC_LEN_ERR",       "LOC_QP_OP_ERR",     "LOC_EEC_OP_ERR",
    "LOC_PROT_ERR",     "WR_FLUSH_ERR",      "MW_BIND_ERR",       "BAD_RESP_ERR",
    "LOC_ACCESS_ERR",   "REM_INV_REQ_ERR",   "REM_ACCESS_ERR",    "REM_OP_ERR",
    "RETRY_EXC_ERR",    "RNR_RETRY_EXC_ERR", "LOC_RDD_VIOL_ERR",  "REM_INV_RD_REQ_ERR",
    "REM_ABORT_ERR",    "INV_EECN_ERR",      "INV_EEC_STATE_ERR", "FATAL_ERR",
    "RESP_TIMEOUT_ERR", "GENERAL_ERR"};
static_assert(kStatusNames.size() == IBV_WC_GENERAL_ERR + 1);

std::optional<std::string> status_of(const rdma::Mishap& mishap) {
  if (mishap.kind == rdma::Mishap::Kind::kCompletion)
    return fmt::format("IBV_WC_{}", kStatusNames.at(mishap.status));
  const char* name = mishap.kind == rdma::Mishap::Kind::kVerb ? strerrorname_np(mishap.status) : nullptr;
  if (name == nullptr) return std::nullopt;
  return name;
}

template <typename Number>
std::optional<Number> unless_zero(Number number) {
  return number != 0 ? std::optional(number) : std::nullopt;
}

Inline<WhyEnd> describe_end(AdapterRef adapter, int process, std::uint32_t qp) {
  return {{adapter.blade->name, name_of_adapter(adapter.index), unless_zero(process), unless_zero(qp)}};
}

WhyPeer describe_peer(const ConnectionEnd& peer) {
  if (!peer.qp) return {describe_end(peer.adapter, 0, 0)};
  return {describe_end(peer.adapter, peer.qp->owner, peer.qp->number),
          std::string(peer.qp->destroyed ? "destroyed" : rdma::name_of(peer.qp->attributes.qp_state))};
}

}  // namespace

WhyEntry describe_entry(const JournalEntry& entry, Instant now) {
  const auto seconds = [](auto span) {
    return static_cast<double>(span / std::chrono::milliseconds(1)) / 1000;
  };
  const rdma::Mishap& mishap = entry.mishap;
  const Finding& finding = entry.finding;
  const Advice advice = advice_for(finding.cause);
  WhyEntry description{.end = describe_end(entry.adapter, mishap.process, mishap.qp),
                       .id = entry.id,
                       .time = seconds(entry.time.time_since_epoch()),
                       .seconds_ago = seconds(now - mishap.when),
                       .kind = mishap.kind,
                       .status = status_of(mishap),
                       .status_number = unless_zero(mishap.status),
                       .cause = advice.name,
                       .what = mishap.what,
                       .why = unless_empty(finding.why),
                       .remedy = unless_empty(finding.remedy.empty() ? advice.remedy : finding.remedy),
                       .ongoing = entry.ongoing,
                       .repeats = entry.repeats,
                       .went_on = entry.went_on};
  if (finding.peer) description.peer = describe_peer(*finding.peer);
  return description;
}

std::string explain_failed_program(const std::vector<const JournalEntry*>& entries, Instant now) {
  std::vector<WhyEntry> described;
  described.reserve(entries.size());
  for (const JournalEntry* entry : entries) described.push_back(describe_entry(*entry, now));
  return explain_failed_program(described);
}

}  // namespace cnuas::lab
