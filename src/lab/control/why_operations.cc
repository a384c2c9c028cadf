#include "lab/control/why_operations.h"

#include <fmt/core.h>

#include "base/error.h"
#include "lab/control/merge.h"
#include "lab/control/operation.h"

namespace cnuas::lab {
namespace {

constexpr std::int64_t kShownByDefault = 10;
constexpr std::size_t kMostLastWords = 3;

std::string render_end(const WhyEnd& end) {
  std::string text = fmt::format("{} {}", end.blade, end.device);
  if (end.qp) text += fmt::format(" QP {:#x}", *end.qp);
  if (end.process) text += fmt::format(" (process {})", *end.process);
  return text;
}

std::string render_heading(const WhyEntry& entry) {
  std::string heading =
      fmt::format("#{}, {:.0f} s ago, {}", entry.id, entry.seconds_ago, render_end(entry.end));
  if (entry.peer) heading += " to " + render_end(entry.peer->end);
  if (entry.kind == "hang") heading += entry.ongoing ? ": hangs" : ": hung";
  if (entry.kind == "stall") heading += ": stalled";
  if (entry.status) heading += fmt::format(": {} ({})", *entry.status, entry.status_number.value_or(0));
  if (entry.repeats != 0) heading += fmt::format(", and {} times more", entry.repeats);
  if (entry.kind == "verb" && entry.went_on) heading += ", and the program went on";
  return heading;
}

std::string render_entries(const std::vector<WhyEntry>& entries) {
  std::string text;
  const auto add_line = [&](const char* label, const std::optional<std::string>& words) {
    if (words) text += fmt::format("  {:<7} {}\n", label, *words);
  };
  for (const WhyEntry& entry : entries) {
    text += fmt::format("{}{}\n", text.empty() ? "" : "\n", render_heading(entry));
    add_line("cause", entry.cause);
    add_line("what", entry.what);
    add_line("why", entry.why);
    add_line("remedy", entry.remedy);
  }
  return text;
}

std::string render_why(const WhyReport& report) {
  std::string text = render_entries(report.entries);
  if (report.left_out != 0) {
    text = fmt::format("{} earlier entries are left out; --last N shows more.\n\n{}", report.left_out, text);
  } else if (report.entries.empty()) {
    text =
        "No completion has failed, no verb was refused, and nothing hangs.\n"
        "This covers the RDMA adapters, but not a guest's kernel, CnuasLink or power.\n"
        "What programs only tried for is left out; `cnuas nic BLADE` shows it.\n";
  }
  return text + render_leftovers(report.left_over);
}

void merge_why(Merge<WhyReport> merge) {
  merge.join(&WhyReport::entries, &WhyEntry::id);
  merge.join(&WhyReport::ongoing, std::identity());
  WhyReport& report = merge.merged();
  for (const WhyReport* other : merge.others()) {
    report.left_out += other->left_out;
    report.made += other->made;
    report.last_id = std::max(report.last_id, other->last_id);
    add_leftovers(report.left_over, other->left_over);
  }
  const std::size_t surplus =
      report.entries.size() - std::min(report.entries.size(), most_entries_wanted(merge.arguments()));
  report.entries.erase(report.entries.begin(), report.entries.begin() + static_cast<std::ptrdiff_t>(surplus));
  report.left_out += surplus;
}

std::uint64_t count_in(const NamedValues& arguments, const char* name, std::int64_t fallback) {
  const std::int64_t value = arguments.integer(name).value_or(fallback);
  if (value < 0) throw InputError("'{}' is {}; give 0 or more", name, value);
  return value;
}

}  // namespace

std::uint64_t entries_wanted_after(const NamedValues& arguments) { return count_in(arguments, "since", 0); }

std::size_t most_entries_wanted(const NamedValues& arguments) {
  return count_in(arguments, "last", arguments.contains("since") ? kJournalEntriesKept : kShownByDefault);
}

std::string explain_failed_program(const std::vector<WhyEntry>& entries) {
  std::vector<WhyEntry> suspects;
  for (const WhyEntry& entry : entries) {
    if (entry.went_on) continue;
    if (suspects.size() == kMostLastWords) suspects.erase(suspects.begin());
    suspects.push_back(entry);
  }
  if (suspects.empty()) return "";
  return "\ncnuas: the program has failed, and this is what its adapter saw:\n" + render_entries(suspects);
}

void add_why_operations(std::vector<Operation>& all) {
  using Kind = Parameter::Kind;
  all.push_back(
      {.name = "why",
       .summary = "Explain recent failed completions, refused verbs and hangs, from both ends",
       .parameters = {{"BLADE", "Only entries with this blade at one end", Kind::kText},
                      {"--since", "Only entries with a higher id than this", Kind::kInteger},
                      {"--last", "Only this many of the newest (10, or all with --since)", Kind::kInteger}},
       .result = rendered_by(render_why),
       // Even for one blade, since its entries include those of its peers.
       .scope = Scope::kEveryHost,
       .merge = merged_by(merge_why)});
}

}  // namespace cnuas::lab
