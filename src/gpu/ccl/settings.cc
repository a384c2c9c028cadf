#include "gpu/ccl/settings.h"

#include <fmt/core.h>
#include <unistd.h>

#include "base/number_text.h"
#include "base/spelling.h"
#include "gpu/rack/protocol.h"

namespace cnuas::gpu::ccl {

std::string text_setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

int number_setting(const char* name, int fallback, int least, int most) {
  const std::string text = text_setting(name);
  if (text.empty()) return fallback;
  if (const auto value = number_within(text, least, most)) return *value;
  throw JobError(JobError::Cause::kArgument, fmt::format("{}: {} is not a whole number from {} to {}", name,
                                                         quote_word(text), least, most));
}

Duration patience() { return std::chrono::seconds(number_setting("CNUAS_CCL_TIMEOUT", 300, 1, 1'000'000)); }

bool is_on_blade() {
  return !text_setting(rack::kSocketVariable).empty() || access("/run/cnuas/busybox", F_OK) == 0;
}

}  // namespace cnuas::gpu::ccl
