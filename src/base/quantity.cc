#include "base/quantity.h"

#include <array>
#include <cmath>

#include "base/error.h"

namespace cnuas {
namespace {

struct Prefix {
  std::string_view upper;
  std::string_view lower;
  double decimal;
  double binary;
};

// Nobody means millibits or millibytes, so the case of a prefix tells nothing.
constexpr std::array<Prefix, 4> kPrefixes = {
    {{"G", "g", 1e9, 0x1p30}, {"M", "m", 1e6, 0x1p20}, {"T", "t", 1e12, 0x1p40}, {"K", "k", 1e3, 0x1p10}}};

Dimension make_rate_units() {
  Dimension rates{R"(a rate such as "400 Gb/s" or "50 GB/s")",
                  {{"Tb/s", 1e12}, {"Gb/s", 1e9}, {"Mb/s", 1e6}, {"kb/s", 1e3}, {"b/s", 1}},
                  {{"bps", 1}, {"bit/s", 1}, {"B/s", 8}, {"Bps", 8}}};
  for (const Prefix& prefix : kPrefixes) {
    const std::string both = fmt::format("{0}b/s (bits a second) or {0}B/s (bytes a second)", prefix.upper);
    for (const std::string_view letter : {prefix.upper, prefix.lower}) {
      const auto spelled = [&](std::string_view ending) { return fmt::format("{}{}", letter, ending); };
      for (const std::string_view bits : {"bps", "b/s", "", "b", "bit", "bit/s"})
        rates.other_spellings.push_back({spelled(bits), prefix.decimal});
      for (const std::string_view bytes : {"B/s", "Bps"})
        rates.other_spellings.push_back({spelled(bytes), 8 * prefix.decimal});
      rates.other_spellings.push_back({spelled("iB/s"), 8 * prefix.binary});
      for (const std::string_view unclear : {"B", "B/S", "BPS"})
        rates.ambiguities.push_back({spelled(unclear), both});
    }
  }
  return rates;
}

Dimension make_size_units() {
  Dimension sizes{R"(a size such as 4096 or "64 KiB")",
                  {{"TiB", 0x1p40}, {"GiB", 0x1p30}, {"MiB", 0x1p20}, {"KiB", 0x1p10}, {"B", 1}},
                  {{"", 1}, {"kB", 1e3}, {"MB", 1e6}, {"GB", 1e9}, {"TB", 1e12}},
                  {{"KB", "kB (1,000 bytes) or KiB (1,024 bytes)"}}};
  for (const Prefix& prefix : kPrefixes) {
    for (const std::string_view letter : {prefix.upper, prefix.lower}) {
      // A letter alone counts in 1,024s, as in nccl-tests, dd and QEMU.
      sizes.other_spellings.push_back({std::string(letter), prefix.binary});
      sizes.ambiguities.push_back({fmt::format("{}b", letter), "bits or bytes"});
    }
  }
  return sizes;
}

// How each type is counted: in which table, and in which of its sizes.
template <typename Quantity>
struct Counted;

template <>
struct Counted<BitRate> {
  static constexpr double kResolution = 1;
  static const Dimension& units() { return rate_units(); }
  static std::int64_t count(BitRate rate) { return rate.bits_per_second(); }
  static BitRate make(std::int64_t count) { return BitRate::bps(count); }
};

template <>
struct Counted<ByteSize> {
  static constexpr double kResolution = 1;
  static const Dimension& units() { return size_units(); }
  static std::int64_t count(ByteSize size) { return size.in_bytes(); }
  static ByteSize make(std::int64_t count) { return ByteSize::bytes(count); }
};

template <>
struct Counted<Duration> {
  static constexpr double kResolution = 1000;
  static const Dimension& units() { return time_units(); }
  static std::int64_t count(Duration time) { return time.count(); }
  static Duration make(std::int64_t count) { return Duration(count); }
};

}  // namespace

const Dimension& rate_units() {
  static const Dimension kUnits = make_rate_units();
  return kUnits;
}

const Dimension& size_units() {
  static const Dimension kUnits = make_size_units();
  return kUnits;
}

const Dimension& time_units() {
  static const Dimension kUnits{
      R"(a time such as "250 ns" or "20 ms")",
      {{"s", 1e12}, {"ms", 1e9}, {"us", 1e6}, {"ns", 1e3}, {"ps", 1}},
      {{"\u00B5s", 1e6}, {"\u03BCs", 1e6}, {"usec", 1e6}, {"min", 60e12}, {"h", 3600e12}},
      {{"m", "min (minutes) or ms (milliseconds)"}}};
  return kUnits;
}

const Dimension& nanosecond_units() {
  static const Dimension kUnits{"", {{"s", 1e9}, {"ms", 1e6}, {"us", 1e3}, {"ns", 1}}};
  return kUnits;
}

template <typename Quantity>
Quantity Accepted<Quantity>::parse(std::string_view text) const {
  using Kind = Counted<Quantity>;
  const auto in_table = [](auto count) { return static_cast<double>(count) * Kind::kResolution; };
  const double count = std::round(Kind::units().parse(text, bare_unit, Kind::kResolution));
  Kind::units().check_range(in_table(count), in_table(Kind::count(min)), in_table(Kind::count(max)));
  return Kind::make(static_cast<std::int64_t>(count));
}

template <typename Quantity>
Quantity Accepted<Quantity>::parse(std::string_view text, std::string_view place) const {
  try {
    return parse(text);
  } catch (const InputError& problem) {
    throw InputError("{}: {}", place, problem.what());
  }
}

template <typename Quantity>
Quantity Accepted<Quantity>::read(const TomlValue& value) const {
  using Kind = Counted<Quantity>;
  // A count of bytes, say, is exact: it has no fraction, and its limits are told as counts.
  const Unit* bare = bare_unit.empty() ? nullptr : Kind::units().find(bare_unit);
  if (value.kind() != TomlValue::Kind::kText && bare != nullptr && bare->size == Kind::kResolution)
    return Kind::make(value.integer(Kind::count(min), Kind::count(max)));
  const std::string text = quantity_text(value);
  try {
    return parse(text);
  } catch (const InputError& problem) {
    value.refuse(problem.what());
  }
}

template <typename Quantity>
Quantity Accepted<Quantity>::read_or(const TomlValue& table, std::string_view key, Quantity fallback) const {
  const TomlValue* value = table.find(key);
  return value != nullptr ? read(*value) : fallback;
}

template struct Accepted<BitRate>;
template struct Accepted<ByteSize>;
template struct Accepted<Duration>;

std::string format_rate(BitRate rate) {
  return rate_units().format(static_cast<double>(rate.bits_per_second()));
}

std::string format_time(Duration time) {
  return nanosecond_units().format(static_cast<double>(time.count()));
}

std::string format_time(Picos time) { return time_units().format(static_cast<double>(time.count())); }

std::string format_size(ByteSize size) { return size_units().format(static_cast<double>(size.in_bytes())); }

std::string format_bytes(std::int64_t bytes) {
  static const Dimension kUnits{"", {{"TB", 1e12}, {"GB", 1e9}, {"MB", 1e6}, {"kB", 1e3}, {"B", 1}}};
  return kUnits.format(static_cast<double>(bytes));
}

}  // namespace cnuas
