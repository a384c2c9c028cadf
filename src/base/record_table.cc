#include "base/record_table.h"

#include "base/error.h"

namespace cnuas {

Table::Table(std::initializer_list<const char*> headings)
    : rows_{TableRow(headings.begin(), headings.end())} {}

void Table::add(std::initializer_list<Cell> cells) {
  CNUAS_CHECK(cells.size() == rows_.front().size());
  TableRow& row = rows_.emplace_back();
  row.reserve(cells.size());
  for (const Cell& cell : cells) row.push_back(cell.text);
}

}  // namespace cnuas
