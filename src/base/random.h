#pragma once

#include <cstdint>

namespace cnuas {

// SplitMix64. Unlike <random>'s distributions it gives the same numbers with every standard library,
// and its whole state is one word, so that each port or link can have a stream of its own.
class RandomStream {
 public:
  constexpr explicit RandomStream(std::uint64_t seed) : state_(seed) {}

  constexpr std::uint64_t next() {
    std::uint64_t mixed = state_ += 0x9E37'79B9'7F4A'7C15;
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58'476D'1CE4'E5B9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94D0'49BB'1331'11EB;
    return mixed ^ (mixed >> 31);
  }

  // In [0, bound). The bias is below bound / 2^64.
  constexpr std::uint64_t below(std::uint64_t bound) { return next() % bound; }
  // In [0, 1).
  constexpr double fraction() { return static_cast<double>(next() >> 11) * 0x1.0p-53; }
  constexpr bool chance(double probability) { return fraction() < probability; }

  // Seeding a new stream with this continues the sequence.
  constexpr std::uint64_t state() const { return state_; }

 private:
  std::uint64_t state_;
};

}  // namespace cnuas
