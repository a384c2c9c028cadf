#pragma once

#include <nlohmann/json.hpp>

namespace cnuas::api {

// Bytes that are not UTF-8, as in some file names, become U+FFFD. With no indent it is one line.
inline std::string json_text(const nlohmann::json& value, int indent = -1) {
  return value.dump(indent, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace cnuas::api
