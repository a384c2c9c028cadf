// CSV as spreadsheets save it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cnuas::predict {

struct CsvRow {
  std::size_t line = 0;
  std::vector<std::string> cells;  // trimmed, and without the empty ones at the end
};

struct CsvTable {
  char separator = ',';
  CsvRow header;
  std::vector<CsvRow> rows;  // without empty ones, comments and repeats of the header
};

// The header is the first row that `is_header` accepts, under a comma, a semicolon, a tab or a bar; titles
// above it are passed over. Gives nothing if there is none near the top. `file` is only for messages.
std::optional<CsvTable> parse_csv(std::string_view text, const std::string& file,
                                  const std::function<bool(const CsvRow&)>& is_header);

// A number whose decimal mark is `mark`, '.' or ','. The other mark, a space or an apostrophe may stand
// between groups of three digits.
std::optional<double> parse_local_number(std::string_view text, char mark);

}  // namespace cnuas::predict
