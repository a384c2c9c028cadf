// Journal entries as people and programs read them.
#pragma once

#include "lab/control/why_operations.h"
#include "lab/why/journal.h"

namespace cnuas::lab {

WhyEntry describe_entry(const JournalEntry& entry, Instant now);
std::string explain_failed_program(const std::vector<const JournalEntry*>& entries, Instant now);

}  // namespace cnuas::lab
