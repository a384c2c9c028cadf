// Rates, sizes and times as types, so that one cannot be taken for another, nor bits for bytes.
// All are integers, so that adding them up gives the same result on every machine.
// base/quantity.h reads and prints them.
#pragma once

#include <compare>
#include <concepts>
#include <cstdint>

#include "base/clock.h"

namespace cnuas {

// For the timing models, in which one instruction takes less than a nanosecond. Other times are a Duration.
using Picos = std::chrono::duration<std::int64_t, std::pico>;

class BitRate {
 public:
  constexpr BitRate() = default;
  static constexpr BitRate bps(std::int64_t bits_per_second) { return BitRate(bits_per_second); }
  static constexpr BitRate mbps(std::int64_t megabits) { return BitRate(megabits * 1'000'000); }
  static constexpr BitRate gbps(std::int64_t gigabits) { return BitRate(gigabits * 1'000'000'000); }

  constexpr std::int64_t bits_per_second() const { return bits_per_second_; }
  constexpr double bytes_per_nanosecond() const { return static_cast<double>(bits_per_second_) / 8e9; }
  constexpr bool is_zero() const { return bits_per_second_ == 0; }

  constexpr auto operator<=>(const BitRate&) const = default;
  constexpr BitRate operator+(BitRate other) const { return bps(bits_per_second_ + other.bits_per_second_); }
  constexpr BitRate operator-(BitRate other) const { return bps(bits_per_second_ - other.bits_per_second_); }
  constexpr BitRate& operator+=(BitRate other) { return *this = *this + other; }
  constexpr BitRate& operator-=(BitRate other) { return *this = *this - other; }
  constexpr BitRate operator*(std::integral auto times) const {
    return bps(bits_per_second_ * static_cast<std::int64_t>(times));
  }
  friend constexpr BitRate operator*(std::integral auto times, BitRate rate) { return rate * times; }
  constexpr BitRate operator/(std::integral auto shares) const {  // rounded down
    return bps(bits_per_second_ / static_cast<std::int64_t>(shares));
  }

 private:
  constexpr explicit BitRate(std::int64_t bits_per_second) : bits_per_second_(bits_per_second) {}

  std::int64_t bits_per_second_ = 0;
};

class ByteSize {
 public:
  constexpr ByteSize() = default;
  static constexpr ByteSize bytes(std::int64_t count) { return ByteSize(count); }
  static constexpr ByteSize kib(std::int64_t count) { return ByteSize(count << 10); }
  static constexpr ByteSize mib(std::int64_t count) { return ByteSize(count << 20); }
  static constexpr ByteSize gib(std::int64_t count) { return ByteSize(count << 30); }

  constexpr std::int64_t in_bytes() const { return bytes_; }
  constexpr std::int64_t in_kib() const { return bytes_ >> 10; }  // these two round down
  constexpr std::int64_t in_mib() const { return bytes_ >> 20; }

  constexpr auto operator<=>(const ByteSize&) const = default;

 private:
  constexpr explicit ByteSize(std::int64_t count) : bytes_(count) {}

  std::int64_t bytes_ = 0;
};

}  // namespace cnuas
