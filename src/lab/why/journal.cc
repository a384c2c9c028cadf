#include "lab/why/journal.h"

#include <algorithm>

namespace cnuas::lab {
namespace {

using rdma::Mishap;
using namespace std::chrono_literals;

// A diagnosis can look at every adapter and link, and thousands of queue pairs can fail together.
constexpr unsigned kDiagnosesPerSecond = 256;
constexpr std::size_t kMostHangs = 256;
// What rdma_cm records names no process, and what befalls a forked child may name its parent. So these go to
// whichever fails this soon after.
constexpr Duration kJustBefore = 2s;

// A process's queue pairs are destroyed well within this time of its end.
constexpr Duration kJustAfter = 10s;
// A process that is killed does not say so, so what is known of it goes only when there are this many.
constexpr std::size_t kMostProcesses = 16384;

// What any program may leave behind when it has finished, as opposed to a request that could never work.
bool is_only_leftover(rdma::Cause hang) {
  return hang == rdma::Cause::kUnarmedCq || hang == rdma::Cause::kFullSendQueue ||
         hang == rdma::Cause::kPeerGone;
}

}  // namespace

Journal::Journal(Fabric& fabric) : fabric_(fabric), ids_(fabric.plan().placement) {
  for (const AdapterRef& adapter : fabric.adapter_refs()) {
    subscriptions_.push_back(adapter.nic().mishap_observers().add(
        [this, &adapter](const Mishap& mishap) { on_mishap(adapter, mishap); }));
    subscriptions_.push_back(adapter.nic().success_observers().add(
        [this, &adapter](const rdma::VerbCall& call) { on_success(adapter, call); }));
  }
}

void Journal::on_mishap(AdapterRef adapter, const Mishap& mishap) {
  const Process process{adapter.blade, mishap.process};
  if (mishap.kind == Mishap::Kind::kHang) {
    // An adapter reports one only as the queue pair is destroyed.
    const auto end = good_ends_.find(process);
    const bool has_ended_well = end != good_ends_.end() && mishap.when - end->second < kJustAfter;
    const HangKey key{adapter, mishap.qp, mishap.cause};
    if (has_ended_well && is_only_leftover(diagnose(fabric_, adapter, mishap).cause)) {
      withdraw(ongoing_[key]);
    } else {
      note_hang(adapter, mishap).ongoing = false;
    }
    ongoing_.erase(key);
  } else if (mishap.kind != Mishap::Kind::kVerb) {
    note_failure(adapter, mishap);
  } else if (!probes_of(process).is_trial(mishap.call, mishap.cause)) {
    // Work that is done by now speaks only for earlier refusals.
    for (rdma::Nic* nic : fabric_.adapters_of(*adapter.blade)) {
      nic->report_work();
      nic->watch_for_work(mishap.process);
    }
    probes_of(process).note_refusal(mishap.call, mishap.cause, note_failure(adapter, mishap).id);
  }
}

void Journal::on_success(AdapterRef adapter, const rdma::VerbCall& call) {
  for (const auto& [id, verdict] : probes_of({adapter.blade, call.process}).note_success(call)) {
    if (JournalEntry* entry = find(id)) entry->went_on = true;
    if (verdict == Probes::Verdict::kProbe) withdraw(id);
  }
}

// It may have seemed to hang before, and will again when its queue pairs are destroyed.
void Journal::on_good_end(Process process) {
  const Instant now = fabric_.scheduler().now();
  std::erase_if(good_ends_, [now](const auto& end) { return now - end.second > kJustAfter; });
  good_ends_[process] = now;
  for (rdma::Nic* adapter : fabric_.adapters_of(*process.first)) adapter->report_work();
  for (const std::uint64_t id : probes_of(process).made_good()) withdraw(id);
  probes_.erase(process);
  std::erase_if(entries_, [&](const JournalEntry& entry) {
    return Process(entry.adapter.blade, entry.mishap.process) == process &&
           entry.mishap.kind == Mishap::Kind::kHang && is_only_leftover(entry.finding.cause);
  });
}

Probes& Journal::probes_of(Process process) {
  if (probes_.size() >= kMostProcesses) probes_.clear();
  return probes_[process];
}

JournalEntry& Journal::note_failure(AdapterRef adapter, const Mishap& mishap) {
  const auto identity = [](const Mishap& one) { return std::tie(one.process, one.qp, one.what); };
  if (entries_.empty() || entries_.back().adapter != adapter ||
      identity(entries_.back().mishap) != identity(mishap) ||
      mishap.when - entries_.back().mishap.when >= 1s || entries_.back().went_on)
    return add(adapter, mishap);
  ++entries_.back().repeats;
  return entries_.back();
}

JournalEntry& Journal::note_hang(AdapterRef adapter, const Mishap& mishap) {
  std::uint64_t& id = ongoing_[{adapter, mishap.qp, mishap.cause}];
  JournalEntry* known = find(id);
  JournalEntry& entry = known != nullptr ? *known : add(adapter, mishap);
  id = entry.id;
  entry.mishap.what = mishap.what;
  entry.ongoing = true;
  return entry;
}

JournalEntry& Journal::add(AdapterRef adapter, const Mishap& mishap) {
  if (mishap.when - second_began_ > 1s) {
    second_began_ = mishap.when;
    diagnoses_this_second_ = 0;
  }
  const bool has_far_end = mishap.qp != 0 || mishap.sought;
  Finding finding =
      has_far_end && ++diagnoses_this_second_ > kDiagnosesPerSecond
          ? Finding{mishap.cause,
                    "Too much failed at once for every peer to be looked at; see the entries before."}
          : diagnose(fabric_, adapter, mishap);
  if (entries_.size() == kEntriesKept) entries_.pop_front();
  ++made_;
  last_id_ = ids_.next();
  return entries_.emplace_back(JournalEntry{.id = last_id_,
                                            .time = std::chrono::system_clock::now(),
                                            .adapter = adapter,
                                            .mishap = mishap,
                                            .finding = std::move(finding),
                                            .went_on = mishap.kind == Mishap::Kind::kStall});
}

JournalEntry* Journal::find(std::uint64_t id) {
  const auto found = std::ranges::lower_bound(entries_, id, {}, &JournalEntry::id);
  return found != entries_.end() && found->id == id ? &*found : nullptr;
}

void Journal::withdraw(std::uint64_t id) {
  std::erase_if(entries_, [id](const JournalEntry& entry) { return entry.id == id; });
}

const std::deque<JournalEntry>& Journal::entries() {
  for (rdma::Nic& adapter : fabric_.adapters()) {
    adapter.record_inherited_failures();
    adapter.report_work();
  }
  for (JournalEntry& entry : entries_) entry.ongoing = false;
  std::size_t hangs = 0;
  for (const AdapterRef& adapter : fabric_.adapter_refs()) {
    if (hangs >= kMostHangs) break;
    for (const Mishap& hang : adapter.nic().hangs()) {
      if (hangs++ < kMostHangs) note_hang(adapter, hang);
    }
  }
  std::erase_if(ongoing_, [this](const auto& hang) {
    const JournalEntry* entry = find(hang.second);
    return entry == nullptr || !entry->ongoing;
  });
  return entries_;
}

std::vector<const JournalEntry*> Journal::entries_of(Process process) {
  const Instant now = fabric_.scheduler().now();
  std::vector<const JournalEntry*> own;
  for (const JournalEntry& entry : entries()) {
    const Mishap& mishap = entry.mishap;
    const bool unowned = (mishap.inherited || (mishap.process == 0 && mishap.kind == Mishap::Kind::kEvent)) &&
                         now - mishap.when < kJustBefore;
    if (entry.adapter.blade == process.first && (mishap.process == process.second || unowned))
      own.push_back(&entry);
  }
  return own;
}

}  // namespace cnuas::lab
