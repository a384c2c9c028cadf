#include "lab/journal.h"

#include <sys/socket.h>

#include <algorithm>

#include "lab/explanations.h"
#include "rdma/host/protocol.h"

namespace cnuas::lab {
namespace {

using rdma::Mishap;
using namespace std::chrono_literals;

// A diagnosis can look at every adapter and link, and thousands of queue pairs can fail together.
constexpr unsigned kDiagnosesPerSecond = 256;
constexpr std::size_t kMostHangs = 256;
// What rdma_cm records names no process, so it goes to whichever fails this soon after.
constexpr Duration kJustBefore = 2s;

}  // namespace

Journal::Journal(Lab& lab) : lab_(lab) {
  for (const Blade& blade : lab.blades()) {
    for (std::size_t index = 0; index < blade.adapters.size(); ++index) {
      subscriptions_.push_back(blade.adapters[index]->mishap_observers().add(
          [this, adapter = AdapterRef{&blade, index}](const Mishap& mishap) { on_mishap(adapter, mishap); }));
    }
  }
}

void Journal::on_mishap(AdapterRef adapter, const Mishap& mishap) {
  if (mishap.kind == Mishap::Kind::kHang) {
    // An adapter reports one only as the queue pair is destroyed.
    note_hang(adapter, mishap).ongoing = false;
    ongoing_.erase({adapter, mishap.qp, mishap.cause});
    return;
  }
  const auto identity = [](const Mishap& one) { return std::tie(one.process, one.qp, one.what); };
  if (!entries_.empty() && entries_.back().adapter == adapter &&
      identity(entries_.back().mishap) == identity(mishap) &&
      mishap.when - entries_.back().mishap.when < 1s) {
    ++entries_.back().repeats;
  } else {
    add(adapter, mishap);
  }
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
  return entries_.emplace_back(JournalEntry{lab_.journal_ids().next(), std::chrono::system_clock::now(),
                                            adapter, mishap, std::move(finding)});
}

JournalEntry* Journal::find(std::uint64_t id) {
  const auto found = std::ranges::lower_bound(entries_, id, {}, &JournalEntry::id);
  return found != entries_.end() && found->id == id ? &*found : nullptr;
}

const std::deque<JournalEntry>& Journal::entries() {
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
  listeners_.emplace_back(lab_.loop(), lab_.directory().blade(blade.plan->name) / rdma::host::kWhySocket,
                          SOCK_STREAM, [this, &blade](os::Fd socket) {
                            ucred asker{};
                            socklen_t size = sizeof asker;
                            getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &asker, &size);
                            const std::string text = last_words_for(blade, asker.pid);
                            send(socket.get(), text.data(), text.size(),
                                 MSG_NOSIGNAL);  // far less than a socket holds
                          });
}

std::string Journal::last_words_for(const Blade& blade, pid_t process) {
  const Instant now = lab_.loop().scheduler().now();
  std::vector<const JournalEntry*> own;
  for (const JournalEntry& entry : entries()) {
    const Mishap& mishap = entry.mishap;
    const bool unowned =
        mishap.process == 0 && mishap.kind == Mishap::Kind::kEvent && now - mishap.when < kJustBefore;
    if (entry.adapter.blade == &blade && (mishap.process == process || unowned)) own.push_back(&entry);
  }
  // Libraries try for features as a matter of course, so such a refusal counts only if nothing followed it.
  const JournalEntry* last = own.empty() ? nullptr : own.back();
  std::erase_if(own, [last](const JournalEntry* entry) {
    return entry != last && entry->finding.cause == rdma::Cause::kUnsupported;
  });
  if (own.size() > kMostLastWords) own.erase(own.begin(), own.end() - kMostLastWords);
  return explain_failed_program(own, now);
}

}  // namespace cnuas::lab
