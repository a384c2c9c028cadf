// Simulated time and rates. Both are integers, so that a run gives the same result on every machine.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

namespace cnuas::predict {

using Nanos = std::int64_t;
using BitRate = std::int64_t;  // bit/s
using NodeId = std::uint32_t;

inline constexpr Nanos kNoTime = std::numeric_limits<Nanos>::max();
inline constexpr Nanos kMicrosecond = 1000;
inline constexpr Nanos kSecond = 1'000'000'000;
inline constexpr BitRate kGbps = 1'000'000'000;

// These limits keep every sum and product of the engine inside 64 bits.
inline constexpr Nanos kMaxDuration = 1'000'000 * kSecond;
inline constexpr BitRate kMinRate = 1'000'000;
inline constexpr BitRate kMaxRate = 100'000 * kGbps;

// Rounded down, as SimAI does for each packet.
constexpr Nanos time_to_send(std::uint32_t bytes, BitRate rate) {
  return static_cast<Nanos>(std::uint64_t{bytes} * 8'000'000'000 / static_cast<std::uint64_t>(rate));
}

// value * numerator / denominator, rounded down, where the product may pass 64 bits.
constexpr std::int64_t scale(std::int64_t value, std::int64_t numerator, std::int64_t denominator) {
  return static_cast<std::int64_t>(static_cast<__int128_t>(value) * numerator / denominator);
}

// Each gives nothing unless the whole text is a finite value of that kind.
std::optional<double> parse_number(std::string_view text);
std::optional<std::int64_t> parse_whole_number(std::string_view text);  // also "5242880.0" and "1e6"
std::optional<BitRate> parse_rate(std::string_view text);               // "100Gbps", "50Mb/s"
std::optional<Nanos> parse_time(std::string_view text);                 // "0.0005ms", "25ns"

struct Dimension;
const Dimension& nanos_units();
// For people: three or four digits and a unit.
std::string format_time(Nanos time);
std::string format_bytes(std::int64_t bytes);
std::string format_rate(double bits_per_second);

}  // namespace cnuas::predict
