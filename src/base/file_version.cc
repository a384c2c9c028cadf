#include "base/file_version.h"

#include <fmt/core.h>

namespace cnuas {

void check_version(const TomlValue& file, const FileFormat& format) {
  const TomlValue* version = file.find("version");
  if (version == nullptr) {
    if (format.version_is_optional) return;
    file.refuse(fmt::format("the key 'version' is missing; begin the file with: version = {}",
                            format.newest_version));
  }
  if (const std::int64_t found = version->integer(1, INT32_MAX); found > format.newest_version) {
    version->refuse(fmt::format("this Cnuas reads {}{}version {}, not {}; use a newer Cnuas", format.name,
                                format.name.empty() ? "" : " up to ", format.newest_version, found));
  }
}

}  // namespace cnuas
