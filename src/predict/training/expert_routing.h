#pragma once

#include <cstdint>
#include <vector>

namespace cnuas::predict {

inline constexpr std::int64_t kMaxExperts = 65'536;
inline constexpr std::int64_t kMaxRoutedCopies = 1 << 24;  // tokens times topk

// An all-to-all whose sizes come from routing tokens to experts of unequal popularity.
struct ExpertRouting {
  std::uint64_t seed = 0;
  std::int64_t experts = 0;  // a multiple of the group's size
  std::int64_t topk = 0;
  std::int64_t tokens = 0;  // per rank
  std::int64_t bytes_per_copy = 0;
  bool zipf = true;
  std::uint64_t matrix = 0;
  std::uint64_t first_group = 0;  // added to a group's index to choose its random streams
  bool transpose = false;

  // The bytes from member s to member d are at s * members + d. A member's own share is included.
  std::vector<std::int64_t> pair_bytes(std::uint32_t group, std::uint32_t members) const;
};

}  // namespace cnuas::predict
