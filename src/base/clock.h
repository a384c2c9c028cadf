// Time as the emulation models see it. They are told the time and never read a clock.
#pragma once

#include <chrono>

namespace cnuas {

using Duration = std::chrono::nanoseconds;
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;

inline constexpr Instant kNever = Instant::max();
inline constexpr Instant kAtOnce = Instant::min();

}  // namespace cnuas
