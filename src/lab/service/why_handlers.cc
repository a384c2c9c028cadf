#include "lab/control/why_operations.h"
#include "lab/service/handler.h"
#include "lab/why/explanations.h"

namespace cnuas::lab {
namespace {

Sliced<WhyReport> why(Request& request) {
  const Blade* blade = request.blade_if_given();
  const std::uint64_t since = entries_wanted_after(request.arguments);
  const std::size_t most = most_entries_wanted(request.arguments);
  Journal& journal = request.lab.journal();
  WhyReport report;
  std::vector<const JournalEntry*> chosen;
  for (const JournalEntry& entry : journal.entries()) {
    const auto is_at = [&](AdapterRef end) { return end.blade == &blade->plan(); };
    if (blade != nullptr && !is_at(entry.adapter) &&
        !(entry.finding.peer && is_at(entry.finding.peer->adapter)))
      continue;
    if (entry.ongoing) report.ongoing.push_back(entry.id);
    if (entry.id > since) chosen.push_back(&entry);
  }
  report.left_out = chosen.size() - std::min(most, chosen.size());
  for (const JournalEntry* entry : std::span(chosen).subspan(report.left_out))
    report.entries.push_back(describe_entry(*entry, request.lab.loop().scheduler().now()));
  report.made = journal.made();
  report.last_id = journal.last_id();
  const Leftovers leftovers = request.lab.leftovers();
  co_await request.leave_data_thread();
  report.left_over = leftovers.still_running();
  co_return report;
}

}  // namespace

void add_why_handlers(Handlers& all) { all.add("why", why); }

}  // namespace cnuas::lab
