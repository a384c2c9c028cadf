#include "lab/why/probes.h"

#include <algorithm>
#include <set>
#include <tuple>

namespace cnuas::lab {
namespace {

using rdma::Cause;
using rdma::VerbCall;

constexpr std::size_t kMostOpen = 64;
// Programs may make a few things and only then look whether one of them failed.
constexpr unsigned kStepsUntilOutlived = 3;
// One queue that is thrown away, or one refusal before a success, is too common to show a search.
constexpr unsigned kTriesInSearch = 2;

bool makes_something(const VerbCall& call) {
  constexpr std::string_view kMakers[] = {"ibv_alloc_", "ibv_create_", "ibv_reg_", "rdma_create"};
  return std::ranges::any_of(kMakers, [&](std::string_view start) { return call.verb.starts_with(start); });
}

// Whether the program is getting on with its work, rather than looking round or clearing up after a failure.
bool is_step_forward(const VerbCall& call) {
  if (call.new_state) return *call.new_state != IBV_QPS_RESET && *call.new_state != IBV_QPS_ERR;
  constexpr std::string_view kForward[] = {"ibv_attach_", "rdma_bind",    "rdma_resolve", "rdma_listen",
                                           "rdma_accept", "rdma_connect", "rdma_join"};
  return makes_something(call) ||
         std::ranges::any_of(kForward, [&](std::string_view start) { return call.verb.starts_with(start); });
}

// A queue pair that is left in the wrong state fails only later, so its cause must still be there then.
bool has_lasting_effect(const VerbCall& call) {
  return call.verb == "ibv_modify_qp" || call.verb == "ibv_post_send";
}

bool is_same_call(const VerbCall& one, const VerbCall& other) {
  return std::tie(one.verb, one.subject, one.new_state) ==
         std::tie(other.verb, other.subject, other.new_state);
}

}  // namespace

bool Probes::is_trial(const VerbCall& call, Cause cause) const {
  return cause == Cause::kBadArgument && call.verb == "ibv_create_qp" && last_verb_ == "ibv_destroy_qp" &&
         trials_ >= kTriesInSearch && call.inline_bytes > trial_bytes_;
}

void Probes::follow_search(const VerbCall& success) {
  if (success.verb.starts_with("ibv_query_")) return;
  if (success.verb == "ibv_create_qp") {
    trials_ = last_verb_ == "ibv_destroy_qp" && success.inline_bytes > trial_bytes_ ? trials_ + 1 : 1;
    trial_bytes_ = success.inline_bytes;
  } else if (success.verb != "ibv_destroy_qp" || last_verb_ != "ibv_create_qp") {
    trials_ = 0;
  }
  last_verb_ = success.verb;
}

void Probes::note_refusal(const VerbCall& call, Cause cause, std::uint64_t entry) {
  if (cause == Cause::kInjectedFault) return;  // it was asked for, so it is wanted in the journal
  if (open_.size() == kMostOpen) open_.erase(open_.begin());
  open_.push_back({call, cause, entry});
}

std::map<std::uint64_t, Probes::Verdict> Probes::note_success(const VerbCall& call) {
  follow_search(call);
  std::set<std::uint64_t> tries;  // a refusal that is only repeated shares its entry
  for (const Refusal& refusal : open_) {
    if (refusal.steps_since == 0 && is_same_call(refusal.call, call)) tries.insert(refusal.entry);
  }
  std::map<std::uint64_t, Verdict> settled;
  for (Refusal& refusal : open_) {
    if (const std::optional<Verdict> verdict = judge(refusal, call, tries.size() >= kTriesInSearch))
      settled[refusal.entry] = *verdict;
  }
  std::erase_if(open_, [&](const Refusal& refusal) { return settled.contains(refusal.entry); });
  return settled;
}

std::vector<std::uint64_t> Probes::made_good() const {
  std::vector<std::uint64_t> entries;
  for (const Refusal& refusal : open_) {
    if (refusal.was_made_good) entries.push_back(refusal.entry);
  }
  return entries;
}

std::optional<Probes::Verdict> Probes::judge(Refusal& refusal, const VerbCall& success, bool ends_search) {
  const VerbCall& refused = refusal.call;
  const bool was_for_feature =
      (refusal.cause == Cause::kUnsupported || refusal.cause == Cause::kNotPermitted) && !refused.new_state;
  if (is_same_call(success, refused) && refusal.steps_since == 0) {
    // Running out of something is worth knowing even if a second try works.
    const bool ran_out = refusal.cause == Cause::kLimitReached;
    if (was_for_feature || ends_search || !makes_something(refused))
      return ran_out ? Verdict::kOutlived : Verdict::kProbe;
    refusal.was_made_good = !ran_out;
  }
  const Verdict once_past = was_for_feature || refusal.was_made_good ? Verdict::kProbe : Verdict::kOutlived;
  // The work may have been another queue pair's than the one that is left in the wrong state.
  if (success.verb == rdma::kCompletedWork)
    return refused.new_state ? std::nullopt : std::optional(once_past);
  if (!is_step_forward(success)) return std::nullopt;
  if (was_for_feature && success.verb != refused.verb) return Verdict::kProbe;
  const bool is_far_on = ++refusal.steps_since >= kStepsUntilOutlived || success.new_state == IBV_QPS_RTS;
  return is_far_on && (was_for_feature || !has_lasting_effect(refused)) ? std::optional(once_past)
                                                                        : std::nullopt;
}

}  // namespace cnuas::lab
