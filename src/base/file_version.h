// The one check of the `version` with which every kind of TOML file begins.
#pragma once

#include <string_view>

#include "base/toml_reader.h"

namespace cnuas {

struct FileFormat {
  std::string_view name;  // "lab files", if the message is to say which kind was expected
  int newest_version = 1;
  bool version_is_optional = false;
};

// Refuses a file that a later release wrote, or that does not give its version.
void check_version(const TomlValue& file, const FileFormat& format = {});

}  // namespace cnuas
