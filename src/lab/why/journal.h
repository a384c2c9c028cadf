// The lab's recent failures and its hangs, each explained when it was found. `cnuas why` reads this.
#pragma once

#include <deque>
#include <map>

#include "lab/control/why_operations.h"
#include "lab/why/diagnosis.h"
#include "lab/why/probes.h"

namespace cnuas::lab {

struct JournalEntry {
  std::uint64_t id = 0;  // from 1, rising
  std::chrono::system_clock::time_point time;
  AdapterRef adapter;
  rdma::Mishap mishap;
  Finding finding;
  bool ongoing = false;       // a hang that was still there at the last look
  std::uint64_t repeats = 0;  // the same again, with nothing between
  bool went_on = false;       // the program has gone well past it, so it is not what made that fail
};

class Journal {
 public:
  static constexpr std::size_t kEntriesKept = kJournalEntriesKept;

  // All of a guest is process 0.
  using Process = std::pair<const BladePlan*, pid_t>;

  explicit Journal(Fabric& fabric);

  // Oldest first. Hangs are looked for at each call, so they cost nothing while nobody asks.
  const std::deque<JournalEntry>& entries();
  std::uint64_t last_id() const { return last_id_; }
  std::uint64_t made() const { return made_; }
  Numbering& ids() { return ids_; }

  // Withdraws what only seemed to be wrong with a process that has ended well.
  void on_good_end(Process process);
  // The entries that concern a process that has just failed.
  std::vector<const JournalEntry*> entries_of(Process process);

 private:
  using HangKey = std::tuple<AdapterRef, std::uint32_t, rdma::Cause>;

  void on_mishap(AdapterRef adapter, const rdma::Mishap& mishap);
  void on_success(AdapterRef adapter, const rdma::VerbCall& call);
  Probes& probes_of(Process process);
  JournalEntry& note_failure(AdapterRef adapter, const rdma::Mishap& mishap);
  JournalEntry& note_hang(AdapterRef adapter, const rdma::Mishap& mishap);
  JournalEntry& add(AdapterRef adapter, const rdma::Mishap& mishap);
  JournalEntry* find(std::uint64_t id);
  void withdraw(std::uint64_t id);

  Fabric& fabric_;
  Numbering ids_;
  std::deque<JournalEntry> entries_;
  std::uint64_t made_ = 0;
  std::uint64_t last_id_ = 0;
  std::map<Process, Probes> probes_;
  std::map<Process, Instant> good_ends_;  // of late
  std::map<HangKey, std::uint64_t> ongoing_;
  Instant second_began_;
  unsigned diagnoses_this_second_ = 0;
  std::vector<Subscription> subscriptions_;
};

}  // namespace cnuas::lab
