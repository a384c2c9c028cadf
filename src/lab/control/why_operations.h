// `cnuas why`: the journal's entries as people and programs read them.
#pragma once

#include "lab/control/leftovers.h"

namespace cnuas::lab {

inline constexpr std::size_t kJournalEntriesKept = 1000;

// In the order of rdma::Mishap::Kind.
inline constexpr std::array<std::string_view, 6> kEntryKindNames{"event", "completion", "verb",
                                                                 "drop",  "hang",       "stall"};

// One end of a connection.
struct WhyEnd {
  std::string blade;
  std::string device;
  std::optional<int> process;
  std::optional<std::uint32_t> qp;
};

struct WhyPeer {
  Inline<WhyEnd> end;
  std::optional<std::string> state;
};

struct WhyEntry {
  Inline<WhyEnd> end;
  std::uint64_t id = 0;
  double time = 0;
  double seconds_ago = 0;
  OneOf<kEntryKindNames> kind;
  std::optional<std::string> status;
  std::optional<int> status_number;
  std::string cause;
  std::string what;
  std::optional<std::string> why;
  std::optional<std::string> remedy;
  std::optional<WhyPeer> peer;
  bool ongoing = false;
  std::uint64_t repeats = 0;
  bool went_on = false;
};

struct WhyReport {
  std::vector<WhyEntry> entries;
  std::size_t left_out = 0;
  std::vector<std::uint64_t> ongoing;  // ids
  std::uint64_t made = 0;
  std::uint64_t last_id = 0;
  LeftOverList left_over;
};

// What the arguments of `why` ask for. Both throw InputError.
std::uint64_t entries_wanted_after(const NamedValues& arguments);
std::size_t most_entries_wanted(const NamedValues& arguments);

// What follows the output of a program that has failed: the last few of its entries that can be to blame.
// Nothing, if there are none.
std::string explain_failed_program(const std::vector<WhyEntry>& entries);

}  // namespace cnuas::lab
