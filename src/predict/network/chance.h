// Random draws, in integers. A draw is a hash of what it is drawn for, so that it does not depend on the
// order in which anything else was drawn.
#pragma once

#include <array>
#include <cstdint>

#include "base/random.h"
#include "predict/network/archive.h"

namespace cnuas::predict {

constexpr std::uint64_t draw(std::uint64_t seed, std::uint64_t identity) {
  return RandomStream(seed ^ identity * 0xD6E8'FEB8'6659'FD93).next();
}

// A number from 0 to 1, in units of 2^-63.
class Fraction {
 public:
  static constexpr int kBits = 63;

  constexpr Fraction() = default;
  // Exact for every double from 2^-10 up, and the same on every machine.
  constexpr explicit Fraction(double value) : units_(static_cast<std::uint64_t>(value * 0x1p63)) {}
  static constexpr Fraction of_units(std::uint64_t units) {
    Fraction fraction;
    fraction.units_ = units;
    return fraction;
  }
  static constexpr Fraction one() { return of_units(std::uint64_t{1} << kBits); }
  static constexpr Fraction drawn(std::uint64_t random) { return of_units(random >> (64 - kBits)); }

  constexpr std::uint64_t units() const { return units_; }
  constexpr Fraction rest() const { return of_units(one().units_ - units_); }
  constexpr std::uint64_t of(std::uint64_t whole) const {
    return static_cast<std::uint64_t>(static_cast<__uint128_t>(whole) * units_ >> kBits);
  }
  constexpr Fraction operator*(Fraction other) const { return of_units(of(other.units_)); }
  constexpr Fraction operator+(Fraction other) const { return of_units(units_ + other.units_); }
  constexpr Fraction to_the(std::uint64_t power) const {
    Fraction result = one();
    for (Fraction square = *this; power != 0; power >>= 1, square = square * square)
      result = result * ((power & 1) != 0 ? square : one());
    return result;
  }
  constexpr auto operator<=>(const Fraction&) const = default;
  void archive(Archive& archive) { archive(units_); }

 private:
  std::uint64_t units_ = 0;
};

// How many packets get through before the next is lost, if each is lost with this probability. Drawing that
// once for each loss makes the packets in between as regular as those of a sound link.
constexpr std::int64_t packets_before_loss(Fraction loss, std::uint64_t random) {
  constexpr int kDoublings = 62;
  const Fraction level = Fraction::drawn(random);
  std::array<Fraction, kDoublings> all_pass{loss.rest()};  // for 1, 2, 4, ... packets
  int known = 1;
  for (; known < kDoublings && all_pass[known - 1] > level; ++known)
    all_pass[known] = all_pass[known - 1] * all_pass[known - 1];
  std::int64_t packets = 0;
  for (Fraction so_far = Fraction::one(); known-- > 0;) {
    if (so_far * all_pass[known] <= level) continue;
    so_far = so_far * all_pass[known];
    packets += std::int64_t{1} << known;
  }
  return packets;
}

}  // namespace cnuas::predict
