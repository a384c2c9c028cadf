#include "lab/control/log.h"

#include <array>
#include <cstdio>
#include <ctime>

namespace cnuas::lab {

// Not fmt::print, which throws: a full disk must not end the lab.
void log_line(std::string_view text) {
  const std::time_t now = std::time(nullptr);
  std::array<char, 32> stamp{};
  std::strftime(stamp.data(), stamp.size(), "%FT%TZ", std::gmtime(&now));
  std::fprintf(stderr, "%s %.*s\n", stamp.data(), static_cast<int>(text.size()), text.data());
}

}  // namespace cnuas::lab
