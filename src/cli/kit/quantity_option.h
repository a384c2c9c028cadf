// Options whose value is a rate, a size or a time.
#pragma once

#include "base/quantity.h"
#include "cli/kit/command.h"

namespace cnuas::cli {

// Nothing if the option is not given. Throws InputError.
template <typename Quantity>
std::optional<Quantity> quantity_of(const Arguments& arguments, const std::string& option,
                                    const Accepted<Quantity>& accepted) {
  const std::optional<std::string> text = arguments.text(option);
  return text ? std::optional(accepted.parse(*text, option)) : std::nullopt;
}

// For a time that is in seconds if it has no unit.
inline std::optional<double> seconds_of(const Arguments& arguments, const std::string& option, Duration min,
                                        Duration max) {
  const std::optional<Duration> time = quantity_of<Duration>(arguments, option, {min, max, "s"});
  return time ? std::optional(std::chrono::duration<double>(*time).count()) : std::nullopt;
}

}  // namespace cnuas::cli
