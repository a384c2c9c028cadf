// Users' text, made safe for each place that it is written to.
#pragma once

#include <string>
#include <string_view>

namespace cnuas::predict {

// With U+FFFD in place of control characters, which a terminal would obey and XML cannot hold.
std::string printable(std::string_view text);
// For HTML and SVG, between tags or in an attribute.
std::string escape_markup(std::string_view text);
// In quotes. Bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text);
// Quoted if need be, and behind an apostrophe if a spreadsheet would take it for a formula.
std::string csv_cell(std::string_view text);

}  // namespace cnuas::predict
