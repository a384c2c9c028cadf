// A table for a terminal, made from the members of records.
#pragma once

#include <concepts>
#include <initializer_list>

#include "base/record.h"
#include "base/text_table.h"

namespace cnuas {

// A value as a table shows it: nothing is "-", a list has commas between its items, and numbers are as in
// JSON.
struct Cell {
  Cell(std::string value) : text(std::move(value)) {}
  Cell(std::string_view value) : text(value) {}
  Cell(const char* value) : text(value) {}
  Cell(bool value) : text(value ? "true" : "false") {}
  Cell(double value) : text(Scalar(value).as_typed()) {}
  template <std::integral Integer>
  Cell(Integer value) : text(std::to_string(value)) {}
  template <const auto& kWords>
  Cell(OneOf<kWords> value) : text(value.word()) {}
  template <typename Type>
  Cell(const std::optional<Type>& value) : text(value ? Cell(*value).text : "-") {}
  template <typename Type>
  Cell(const std::vector<Type>& items) {
    for (const Type& item : items) text += (text.empty() ? "" : ",") + Cell(item).text;
    if (text.empty()) text = "-";
  }

  std::string text;
};

class Table {
 public:
  Table(std::initializer_list<const char*> headings);

  void add(std::initializer_list<Cell> cells);
  bool empty() const { return rows_.size() == 1; }
  std::string text() const { return format_table(rows_); }

 private:
  std::vector<TableRow> rows_;
};

}  // namespace cnuas
