#pragma once

#include <string>
#include <vector>

namespace cnuas {

using TableRow = std::vector<std::string>;

// Lines of left-aligned columns, for a terminal. Rows may differ in length.
std::string format_table(const std::vector<TableRow>& rows);

}  // namespace cnuas
