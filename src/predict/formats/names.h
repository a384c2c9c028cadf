// Names that users give to things in their files.
#pragma once

#include <fmt/core.h>

#include "base/dimension.h"

namespace cnuas::predict {

inline constexpr std::size_t kMaxNameBytes = 200;

// Text that is neither empty nor very long.
inline std::string read_name(const TomlValue& value) {
  if (trimmed(value.text()).empty()) value.refuse("is empty; give a name");
  if (value.text().size() > kMaxNameBytes)
    value.refuse(fmt::format("is longer than the limit of {} bytes", kMaxNameBytes));
  return value.text();
}

}  // namespace cnuas::predict
