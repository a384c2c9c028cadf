#include "predict/timing/observations.h"

#include <algorithm>

#include "base/error.h"
#include "base/spelling.h"
#include "predict/formats/csv_reader.h"

namespace cnuas::predict::timing {
namespace {

constexpr std::size_t kAbsent = SIZE_MAX;

// "Time (us)" and "time_us" both give {"time", "us"}.
std::vector<std::string> words_of(std::string_view heading) {
  std::vector<std::string> words(1);
  for (const char letter : heading) {
    if (std::string_view(" _-/()[]").find(letter) == std::string_view::npos) {
      words.back() += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.size() > 1 && words.back().empty()) words.pop_back();
  return words;
}

std::size_t resource_named(const std::vector<std::string>& words) {
  if (words.size() != 1) return kResources;
  return std::find(kResourceNames.begin(), kResourceNames.end(), words[0]) - kResourceNames.begin();
}

bool is_header(const CsvRow& row) {
  bool has_time = false;
  bool has_count = false;
  for (const std::string& cell : row.cells) {
    const std::vector<std::string> words = words_of(cell);
    has_time |= words[0] == "time";
    has_count |= resource_named(words) != kResources;
  }
  return has_time && has_count;
}

struct Columns {
  std::array<std::size_t, kResources> counts{kAbsent, kAbsent, kAbsent, kAbsent, kAbsent};
  std::size_t component = kAbsent;
  std::size_t time = kAbsent;
  double picos_per_unit = 0;
};

Columns read_header(const CsvRow& header, const std::string& file, std::vector<std::string>& notes) {
  const std::string place = fmt::format("{}:{}", file, header.line);
  std::vector<std::string_view> known(kResourceNames.begin(), kResourceNames.end());
  known.emplace_back("component");
  Columns columns;
  for (std::size_t index = 0; index < header.cells.size(); ++index) {
    const std::string quoted = quote_word(header.cells[index]);
    const std::vector<std::string> words = words_of(header.cells[index]);
    std::size_t* column = nullptr;
    if (const std::size_t resource = resource_named(words); resource != kResources) {
      column = &columns.counts[resource];
    } else if (words.size() == 1 && words[0] == "component") {
      column = &columns.component;
    } else if (words[0] == "time") {
      const Unit* unit = words.size() == 2 ? time_units().find(words[1]) : nullptr;
      if (unit == nullptr) {
        throw InputError(
            "{}: the column {} has no unit of time; call it time_s, time_ms, time_us, time_ns or time_ps",
            place, quoted);
      }
      column = &columns.time;
      columns.picos_per_unit = unit->size;
    } else if (const std::string hint = suggest_spelling(words[0], known);
               hint.starts_with("did you mean") && words[0] != "notes") {
      throw InputError("{}: the column {} is not known; {}", place, quoted, hint);
    } else {
      if (!header.cells[index].empty())
        notes.push_back(fmt::format("{}: the column {} is not used", place, quoted));
      continue;
    }
    if (*column != kAbsent) throw InputError("{}: the column {} is there twice; remove one", place, quoted);
    *column = index;
  }
  return columns;
}

std::string_view cell_of(const CsvRow& row, std::size_t column) {
  return column < row.cells.size() ? std::string_view(row.cells[column]) : "";
}

// An empty count is zero, and any other is whole.
std::optional<double> number_in(std::string_view cell, bool is_count, char mark) {
  if (is_count && cell.empty()) return 0;
  const std::optional<double> number = parse_local_number(cell, mark);
  return number && is_count && std::trunc(*number) != *number ? std::nullopt : number;
}

// The first number that can be read in only one way settles it for the file. If there is none, the separator
// does, unless that would make 1.234 or 1,234 a thousand times larger on a guess.
char decimal_mark(const CsvTable& table, const Columns& columns, const std::string& file) {
  const char usual = table.separator == ';' ? ',' : '.';
  const char other = usual == '.' ? ',' : '.';
  std::vector<std::size_t> numeric(columns.counts.begin(), columns.counts.end());
  numeric.push_back(columns.time);
  std::string doubt;
  for (const CsvRow& row : table.rows) {
    for (const std::size_t column : numeric) {
      const std::string_view cell = cell_of(row, column);
      const std::optional<double> as_usual = number_in(cell, column != columns.time, usual);
      const std::optional<double> as_other = number_in(cell, column != columns.time, other);
      if (as_usual.has_value() != as_other.has_value()) return as_usual ? usual : other;
      if (as_usual > as_other && doubt.empty()) {
        doubt = fmt::format(
            "{}:{}: {} may be {} or {}; write it without a thousands separator, or with a fourth decimal",
            file, row.line, quote_word(cell), *as_usual, *as_other);
      }
    }
  }
  if (!doubt.empty()) throw InputError("{}", doubt);
  return usual;
}

// A spreadsheet may have changed the letter case of a name.
const Component& component_named(const Profile& profile, std::string_view name, const std::string& place) {
  const Component* similar = nullptr;
  for (const Component& component : profile.components) {
    if (component.name == name) return component;
  }
  for (const Component& component : profile.components) {
    if (similar == nullptr && words_of(component.name) == words_of(name)) similar = &component;
  }
  return similar != nullptr ? *similar : profile.component(name, place);
}

}  // namespace

Demand message_demand(std::int64_t bytes, std::int64_t mtu) {
  return {0, 0, bytes, std::max<std::int64_t>(1, (bytes + mtu - 1) / mtu), 1};
}

double Observation::analytic() const {
  return component->analytic_time(demand) + (round_trip ? component->analytic_time(message_demand(0, 1)) : 0);
}

double Observation::predicted() const {
  return component->predicted_time(demand) +
         (round_trip ? component->predicted_time(message_demand(0, 1)) : 0);
}

std::vector<Observation> ObservationFile::parse(std::string_view text) {
  const bool from_perftest = text.find("#bytes") != text.npos && text.find("#iterations") != text.npos;
  std::vector<Observation> observations = from_perftest ? parse_perftest(text) : parse_table(text);
  if (observations.empty()) throw InputError("{}: has a heading but no measurements below it", file);
  for (const Observation& observation : observations) {
    if (!(observation.measured >= 1))
      throw InputError("{}: the time must be at least 1 ps", observation.place);
    if (!to_picos(observation.measured) || !to_picos(observation.analytic()) ||
        !to_picos(observation.predicted()))
      throw InputError("{}: the time, as measured or as modelled, {}", observation.place, kOverflow);
  }
  return observations;
}

std::vector<Observation> ObservationFile::parse_table(std::string_view text) {
  const std::optional<CsvTable> table = parse_csv(text, file, is_header);
  if (!table) {
    throw InputError(
        "{}:1: is neither perftest's output nor CSV with a heading such as 'component,bytes,time_us'; it "
        "needs "
        "a time, and one or more of instructions, cycles, bytes, packets and operations",
        file);
  }
  const Columns columns = read_header(table->header, file, notes);
  const char mark = decimal_mark(*table, columns, file);
  std::vector<Observation> observations;
  for (const CsvRow& row : table->rows) {
    Observation observation{fmt::format("{}:{}", file, row.line), component};
    const std::string& place = observation.place;
    if (row.cells.size() > table->header.cells.size()) {
      throw InputError("{}: has {} cells under {} headings; put a number with a comma in it in quotes", place,
                       row.cells.size(), table->header.cells.size());
    }
    const auto read = [&](std::size_t column) {
      const std::optional<double> number = number_in(cell_of(row, column), column != columns.time, mark);
      if (number && *number >= 0 && *number <= kMaxCount) return *number;
      throw InputError("{}: {} is {}; give a {}number from 0 to {}, with '{}' as the decimal mark", place,
                       quote_word(table->header.cells[column]), quote_word(cell_of(row, column)),
                       column == columns.time ? "" : "whole ", kMaxCount, mark);
    };
    observation.measured = read(columns.time) * columns.picos_per_unit;
    for (std::size_t resource = 0; resource < kResources; ++resource)
      observation.demand[resource] = std::llround(read(columns.counts[resource]));
    if (const std::string_view name = cell_of(row, columns.component); !name.empty())
      observation.component = &component_named(profile, name, place);
    if (observation.component == nullptr)
      throw InputError("{}: names no component; add a 'component' column, or give --component", place);
    if (const std::string problem = observation.component->missing_rate(observation.demand); !problem.empty())
      throw InputError("{}: {}", place, problem);
    observations.push_back(std::move(observation));
  }
  return observations;
}

}  // namespace cnuas::predict::timing
