// The order of cuRAND's results: a host generator deals them out from many subsequences in turn.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "gpu/include/curand_kernel.h"

namespace cnuas::gpu::runtime {

// XORWOW has 4,096 lanes, and each gives one result or one pair of normal numbers in its turn. Philox has
// 65,536, and each gives four results. A position counts XORWOW's turns, and Philox's results.
template <typename State>
class RandomLanes {
 public:
  static constexpr bool kIsXorwow = std::is_same_v<State, curandStateXORWOW>;

  RandomLanes(std::uint64_t seed, std::uint64_t position) : position_(position), lanes_(kLanes) {
    State state;
    curand_init(seed, 0, position / kEachTurn / kLanes * kEachTurn, &state);
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      lanes_[lane] = state;
      lanes_[lane].skip(lane < position / kEachTurn % kLanes ? kEachTurn : 0);
      state.skip_sequences(1);
    }
  }

  // `draw` gives an array of one result, or of two. XORWOW must be asked for whole pairs.
  template <typename T, typename Draw>
  void fill(std::span<T> results, Draw draw) {
    constexpr std::size_t kEachDraw = std::tuple_size_v<decltype(draw(lanes_.data()))>;
    std::array<T, kIsXorwow ? kEachDraw : kEachTurn> turn;
    for (auto next = results.begin(); next != results.end();) {
      State& lane = lanes_[position_ / kEachTurn % kLanes];
      State advanced = lane;
      for (auto part = turn.begin(); part != turn.end();) part = std::ranges::copy(draw(&advanced), part).out;
      const std::size_t used = position_ % kEachTurn;
      const std::size_t count = std::min<std::size_t>(turn.size() - used, results.end() - next);
      next = std::copy_n(turn.begin() + used, count, next);
      position_ += kIsXorwow ? 1 : count;
      // The rest of an unfinished turn is drawn again by the next call.
      if (position_ % kEachTurn == 0) lane = advanced;
    }
  }

 private:
  static constexpr std::size_t kLanes = kIsXorwow ? 4096 : 65536;
  static constexpr std::size_t kEachTurn = kIsXorwow ? 1 : 4;

  std::uint64_t position_;
  std::vector<State> lanes_;
};

}  // namespace cnuas::gpu::runtime
