// The simulator's clock, and the limits of its rates and times.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "base/quantity.h"

namespace cnuas::predict {

using namespace std::chrono_literals;

// What describes a fabric is a Duration or a BitRate. A running simulation counts nanoseconds in a plain
// integer, which its tables pack and its checkpoints store.
using Nanos = std::int64_t;
using NodeId = std::uint32_t;

inline constexpr Nanos kNoTime = std::numeric_limits<Nanos>::max();
inline constexpr Nanos kMicrosecond = 1000;
inline constexpr Nanos kSecond = 1'000'000'000;
inline constexpr BitRate kGbps = BitRate::gbps(1);

// These limits keep every sum and product of the engine inside 64 bits.
inline constexpr Nanos kMaxDuration = 1'000'000 * kSecond;
inline constexpr BitRate kMinRate = BitRate::mbps(1);
inline constexpr BitRate kMaxRate = BitRate::gbps(100'000);

// Rounded down, as SimAI does for each packet.
constexpr Nanos time_to_send(std::uint32_t bytes, BitRate rate) {
  return static_cast<Nanos>(std::uint64_t{bytes} * 8'000'000'000 /
                            static_cast<std::uint64_t>(rate.bits_per_second()));
}

// value * numerator / denominator, rounded down, where the product may pass 64 bits.
constexpr std::int64_t scale(std::int64_t value, std::int64_t numerator, std::int64_t denominator) {
  return static_cast<std::int64_t>(static_cast<__int128_t>(value) * numerator / denominator);
}
constexpr std::int64_t scale(std::int64_t value, BitRate numerator, BitRate denominator) {
  return scale(value, numerator.bits_per_second(), denominator.bits_per_second());
}

// Each gives nothing unless the whole text is a finite value of that kind.
std::optional<double> parse_number(std::string_view text);
std::optional<std::int64_t> parse_whole_number(std::string_view text);  // also "5242880.0" and "1e6"

using cnuas::format_time;
inline std::string format_time(Nanos time) { return format_time(Duration(time)); }

}  // namespace cnuas::predict
