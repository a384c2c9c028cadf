#include "lab/probes.h"

#include <algorithm>
#include <utility>

namespace cnuas::lab {
namespace {

using rdma::Cause;
using rdma::VerbCall;

constexpr std::size_t kMostOpen = 64;
// Programs may make a few things and only then look whether one of them failed.
constexpr unsigned kStepsUntilOutlived = 3;

// Whether the program is getting on with its work, rather than looking round or clearing up after a failure.
bool is_step_forward(const VerbCall& call) {
  if (call.new_state) return *call.new_state != IBV_QPS_RESET && *call.new_state != IBV_QPS_ERR;
  constexpr std::string_view kForward[] = {"ibv_alloc_",  "ibv_create_",  "ibv_reg_",     "ibv_attach_",
                                           "rdma_create", "rdma_bind",    "rdma_resolve", "rdma_listen",
                                           "rdma_accept", "rdma_connect", "rdma_join"};
  return std::ranges::any_of(kForward, [&](std::string_view start) { return call.verb.starts_with(start); });
}

// A queue pair that is left in the wrong state fails only later, so its cause must still be there then.
bool has_lasting_effect(const VerbCall& call) {
  return call.verb == "ibv_modify_qp" || call.verb == "ibv_post_send";
}

}  // namespace

bool Probes::is_trial(const VerbCall& call, Cause cause) const {
  using Verbs = std::pair<std::string_view, std::string_view>;
  constexpr Verbs kTrials[] = {{"ibv_create_qp", "ibv_destroy_qp"},
                               {"ibv_create_cq", "ibv_destroy_cq"},
                               {"ibv_create_srq", "ibv_destroy_srq"}};
  return (cause == Cause::kBadArgument || cause == Cause::kUnsupported) && call.verb == verb_before_ &&
         std::ranges::count(kTrials, Verbs(verb_before_, last_verb_)) != 0;
}

void Probes::note_refusal(const VerbCall& call, Cause cause, std::uint64_t entry) {
  if (cause == Cause::kInjectedFault) return;  // it was asked for, so it is wanted in the journal
  if (open_.size() == kMostOpen) open_.erase(open_.begin());
  open_.push_back({call, cause, entry});
}

std::map<std::uint64_t, Probes::Verdict> Probes::note_success(const VerbCall& call) {
  if (!call.verb.starts_with("ibv_query_")) verb_before_ = std::exchange(last_verb_, call.verb);
  std::map<std::uint64_t, Verdict> settled;
  for (Refusal& refusal : open_) {
    if (const std::optional<Verdict> verdict = judge(refusal, call)) settled[refusal.entry] = *verdict;
  }
  std::erase_if(open_, [&](const Refusal& refusal) { return settled.contains(refusal.entry); });
  return settled;
}

std::optional<Probes::Verdict> Probes::judge(Refusal& refusal, const VerbCall& success) {
  // Running out of something is worth knowing even if a second try works.
  if (success == refusal.call && refusal.steps_since == 0)
    return refusal.cause == Cause::kLimitReached ? Verdict::kOutlived : Verdict::kProbe;
  if (!is_step_forward(success)) return std::nullopt;
  if ((refusal.cause == Cause::kUnsupported || refusal.cause == Cause::kNotPermitted) &&
      !refusal.call.new_state)
    return Verdict::kProbe;
  const bool is_far_on = ++refusal.steps_since >= kStepsUntilOutlived || success.new_state == IBV_QPS_RTS;
  return is_far_on && !has_lasting_effect(refusal.call) ? std::optional(Verdict::kOutlived) : std::nullopt;
}

}  // namespace cnuas::lab
