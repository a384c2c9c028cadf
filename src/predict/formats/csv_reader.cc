#include "predict/formats/csv_reader.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/dimension.h"
#include "base/error.h"
#include "base/number_text.h"

namespace cnuas::predict {
namespace {

constexpr std::size_t kMaxLinesAboveHeader = 100;
constexpr std::size_t kMaxColumns = 16'384;  // a spreadsheet's own limit

class RowReader {
 public:
  RowReader(std::string_view text, char separator) : text_(text), separator_(separator) {}

  bool at_end() const { return text_.empty(); }
  std::size_t line() const { return line_; }
  std::size_t columns() const { return columns_; }  // of the last row, with its empty ones
  bool quote_is_open() const { return quoted_; }

  CsvRow next() {
    CsvRow row{line_};
    std::string cell;
    std::size_t column = 0;
    for (bool row_ended = false; !row_ended;) {
      const char letter = take();
      if (letter == '"' && quoted_ && text_.starts_with('"')) {
        cell += take();
      } else if (letter == '"' && (quoted_ || trimmed(cell).empty())) {
        quoted_ = !quoted_;
        if (quoted_) cell.clear();
      } else if ((quoted_ && !at_end()) || (letter != separator_ && letter != '\n')) {
        cell += letter;
      } else {
        if (!trimmed(cell).empty() && column < kMaxColumns) {
          row.cells.resize(column);
          row.cells.emplace_back(trimmed(cell));
        }
        ++column;
        cell.clear();
        row_ended = letter == '\n';
      }
    }
    columns_ = column;
    return row;
  }

 private:
  // Every kind of line end is one '\n', and so is the end of the text.
  char take() {
    if (at_end()) return '\n';
    const char letter = text_.front();
    text_.remove_prefix(text_.starts_with("\r\n") ? 2 : 1);
    if (letter != '\r' && letter != '\n') return letter;
    ++line_;
    return '\n';
  }

  std::string_view text_;
  char separator_;
  std::size_t line_ = 1;
  std::size_t columns_ = 0;
  bool quoted_ = false;
};

// How long the mark between two groups of digits is, if the text begins with one.
std::size_t group_mark_length(std::string_view text, char decimal_mark) {
  for (const std::string_view mark :
       {decimal_mark == '.' ? "," : ".", " ", "'", "\u2019", "\u00A0", "\u202F"}) {
    if (text.starts_with(mark)) return mark.size();
  }
  return 0;
}

std::size_t decimals_of(std::string_view cell) {
  const std::size_t mark = cell.find_last_not_of("0123456789");
  return mark != cell.npos && (cell[mark] == '.' || cell[mark] == ',') ? cell.size() - mark - 1 : 0;
}

// CSV may end without a line break, so a cut shows only where the last row falls short of all the others.
bool last_row_looks_cut(const CsvTable& table, std::size_t its_columns) {
  constexpr std::size_t kFewestToCompare = 3;
  const auto above = std::span(table.rows).first(table.rows.size() - 1);
  if (!above.empty() &&
      std::ranges::all_of(above, [&](const CsvRow& row) { return row.cells.size() > its_columns; }))
    return true;
  const std::vector<std::string>& last = table.rows.back().cells;
  return above.size() >= kFewestToCompare && std::ranges::all_of(above, [&](const CsvRow& row) {
           const std::size_t usual = decimals_of(table.rows.front().cells.back());
           return row.cells.size() == its_columns && decimals_of(row.cells.back()) == usual &&
                  (last.size() < its_columns || decimals_of(last.back()) < usual);
         });
}

}  // namespace

std::optional<CsvTable> parse_csv(std::string_view text, const std::string& file,
                                  const std::function<bool(const CsvRow&)>& is_header) {
  for (const char separator : {',', ';', '\t', '|'}) {
    RowReader reader(text, separator);
    while (!reader.at_end() && reader.line() <= kMaxLinesAboveHeader) {
      CsvTable table{separator, reader.next()};
      if (!is_header(table.header)) continue;
      while (!reader.at_end()) {
        CsvRow row = reader.next();
        if (reader.quote_is_open())
          throw InputError("{}:{}: a quotation mark is never closed; close or remove it", file, row.line);
        if (row.cells.empty() || row.cells.front().starts_with('#') || row.cells == table.header.cells)
          continue;
        table.rows.push_back(std::move(row));
        if (reader.at_end() && !text.ends_with('\n') && !text.ends_with('\r') &&
            last_row_looks_cut(table, reader.columns())) {
          throw InputError(
              "{}:{}: the last row looks cut short; remove it, or if it is whole, end it with a line break",
              file, table.rows.back().line);
        }
      }
      return table;
    }
  }
  return std::nullopt;
}

std::optional<double> parse_local_number(std::string_view text, char mark) {
  std::string plain = text.starts_with('-') ? "-" : "";
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  for (bool first = true;; first = false) {
    const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
    const std::size_t gap = group_mark_length(text.substr(digits), mark);
    if (first ? gap > 0 && (digits == 0 || digits > 3 || text.front() == '0') : digits != 3)
      return std::nullopt;
    plain += text.substr(0, digits);
    text.remove_prefix(digits + gap);
    if (gap == 0) break;
  }
  plain += text;
  if (text.starts_with(mark)) plain[plain.size() - text.size()] = '.';
  const auto value = number_from<double>(plain);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

}  // namespace cnuas::predict
