// Journal entries as people and programs read them.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "lab/why/journal.h"

namespace cnuas::lab {

// The most that `why` gives for these arguments.
std::size_t entries_wanted(const nlohmann::json& arguments);

nlohmann::json describe_entry(const JournalEntry& entry, Instant now);
// A list of such descriptions, for a terminal.
std::string render_entries(const nlohmann::json& entries);

// What follows the output of a program that has failed: the last few of its entries that can be to blame.
// Nothing, if there are none.
std::string explain_failed_program(const nlohmann::json& entries);
std::string explain_failed_program(const std::vector<const JournalEntry*>& entries, Instant now);

}  // namespace cnuas::lab
