// The lab's recent failures and its hangs, each explained when it was found. `cnuas why` reads this.
#pragma once

#include <deque>
#include <map>

#include "lab/why/diagnosis.h"
#include "lab/why/probes.h"
#include "os/unix_socket.h"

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
  static constexpr std::size_t kEntriesKept = 1000;

  explicit Journal(Lab& lab);

  // Oldest first. Hangs are looked for at each call, so they cost nothing while nobody asks.
  const std::deque<JournalEntry>& entries();
  std::uint64_t last_id() const { return last_id_; }
  std::uint64_t made() const { return made_; }

  // Opens the sockets on which the shim asks why its process has failed, or says that it has not.
  void listen_on(const Blade& blade);

 private:
  using HangKey = std::tuple<AdapterRef, std::uint32_t, rdma::Cause>;
  // All of a guest is process 0.
  using Process = std::pair<const Blade*, pid_t>;

  void on_mishap(AdapterRef adapter, const rdma::Mishap& mishap);
  void on_success(AdapterRef adapter, const rdma::VerbCall& call);
  void on_good_end(Process process);
  Probes& probes_of(Process process);
  JournalEntry& note_failure(AdapterRef adapter, const rdma::Mishap& mishap);
  JournalEntry& note_hang(AdapterRef adapter, const rdma::Mishap& mishap);
  JournalEntry& add(AdapterRef adapter, const rdma::Mishap& mishap);
  JournalEntry* find(std::uint64_t id);
  void withdraw(std::uint64_t id);
  std::string last_words_for(const Blade& blade, pid_t process);

  Lab& lab_;
  std::deque<JournalEntry> entries_;
  std::uint64_t made_ = 0;
  std::uint64_t last_id_ = 0;
  std::map<Process, Probes> probes_;
  std::map<Process, Instant> good_ends_;  // of late
  std::map<HangKey, std::uint64_t> ongoing_;
  Instant second_began_;
  unsigned diagnoses_this_second_ = 0;
  std::vector<Subscription> subscriptions_;
  std::deque<os::UnixListener> listeners_;
};

}  // namespace cnuas::lab
