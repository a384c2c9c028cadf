#include "lab/why/journal.h"

#include <sys/socket.h>

#include <algorithm>

#include "lab/why/explanations.h"
#include "rdma/host/protocol.h"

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

pid_t process_at(const os::Fd& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer.pid;
}

}  // namespace

Journal::Journal(Lab& lab) : lab_(lab) {
  for (const Blade& blade : lab.blades()) {
    for (std::size_t index = 0; index < blade.adapters.size(); ++index) {
      const AdapterRef adapter{&blade, index};
      subscriptions_.push_back(adapter.nic().mishap_observers().add(
          [this, adapter](const Mishap& mishap) { on_mishap(adapter, mishap); }));
      subscriptions_.push_back(adapter.nic().success_observers().add(
          [this, adapter](const rdma::VerbCall& call) { on_success(adapter, call); }));
    }
  }
}

void Journal::on_mishap(AdapterRef adapter, const Mishap& mishap) {
  const Process process{adapter.blade, mishap.process};
  if (mishap.kind == Mishap::Kind::kHang) {
    // An adapter reports one only as the queue pair is destroyed.
    const auto end = good_ends_.find(process);
    const bool has_ended_well = end != good_ends_.end() && mishap.when - end->second < kJustAfter;
    const HangKey key{adapter, mishap.qp, mishap.cause};
    if (has_ended_well && is_only_leftover(diagnose(lab_, adapter, mishap).cause)) {
      withdraw(ongoing_[key]);
    } else {
      note_hang(adapter, mishap).ongoing = false;
    }
    ongoing_.erase(key);
  } else if (mishap.kind != Mishap::Kind::kVerb) {
    note_failure(adapter, mishap);
  } else if (!probes_of(process).is_trial(mishap.call, mishap.cause)) {
    // Work that is done by now speaks only for earlier refusals.
    for (rdma::Nic* nic : adapter.blade->adapters) {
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
  const Instant now = lab_.loop().scheduler().now();
  std::erase_if(good_ends_, [now](const auto& end) { return now - end.second > kJustAfter; });
  good_ends_[process] = now;
  for (rdma::Nic* adapter : process.first->adapters) adapter->report_work();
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
          : diagnose(lab_, adapter, mishap);
  if (entries_.size() == kEntriesKept) entries_.pop_front();
  ++made_;
  last_id_ = lab_.journal_ids().next();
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
  for (const Blade& blade : lab_.blades()) {
    for (rdma::Nic* adapter : blade.adapters) {
      adapter->record_inherited_failures();
      adapter->report_work();
    }
  }
  for (JournalEntry& entry : entries_) entry.ongoing = false;
  std::size_t hangs = 0;
  for (const Blade& blade : lab_.blades()) {
    for (std::size_t index = 0; index < blade.adapters.size() && hangs < kMostHangs; ++index) {
      for (const Mishap& hang : blade.adapters[index]->hangs()) {
        if (hangs++ < kMostHangs) note_hang({&blade, index}, hang);
      }
    }
  }
  std::erase_if(ongoing_, [this](const auto& hang) {
    const JournalEntry* entry = find(hang.second);
    return entry == nullptr || !entry->ongoing;
  });
  return entries_;
}

void Journal::listen_on(const Blade& blade) {
  const std::filesystem::path root = lab_.directory().blade(blade.plan->name);
  listeners_.emplace_back(
      lab_.loop(), root / rdma::host::kWhySocket, SOCK_STREAM, [this, &blade](os::Fd socket) {
        const std::string text = last_words_for(blade, process_at(socket));
        send(socket.get(), text.data(), text.size(), MSG_NOSIGNAL);  // far less than a socket holds
      });
  listeners_.emplace_back(lab_.loop(), root / rdma::host::kGoodEndSocket, SOCK_STREAM,
                          [this, &blade](os::Fd socket) {
                            on_good_end({&blade, process_at(socket)});
                          });
}

std::string Journal::last_words_for(const Blade& blade, pid_t process) {
  const Instant now = lab_.loop().scheduler().now();
  std::vector<const JournalEntry*> own;
  for (const JournalEntry& entry : entries()) {
    const Mishap& mishap = entry.mishap;
    const bool unowned = (mishap.inherited || (mishap.process == 0 && mishap.kind == Mishap::Kind::kEvent)) &&
                         now - mishap.when < kJustBefore;
    if (entry.adapter.blade == &blade && (mishap.process == process || unowned)) own.push_back(&entry);
  }
  return explain_failed_program(own, now);
}

}  // namespace cnuas::lab
