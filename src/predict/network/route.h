#pragma once

#include <optional>
#include <span>

#include "predict/network/archive.h"
#include "predict/network/units.h"

namespace cnuas::predict {

using PortIndex = std::uint16_t;  // a port's position in its station
using Hop = std::uint16_t;        // a port's position in its switch or host

inline constexpr int kHopBits = 10;
inline constexpr Hop kDeliver = 0xFFFF;

// The ports that a packet has still to leave switches by. Six small ones, which is every path of a
// three-tier fabric, fit in the word itself and cost no cache miss. A longer route is a position in
// FlowTable::long_routes, and a route that the switches choose is only its destination.
class Route {
 public:
  Route() = default;
  static Route at(std::size_t position) { return Route(kLong | position); }
  static Route chosen_on_the_way_to(NodeId gpu) { return Route(kChosen | gpu); }
  static std::optional<Route> packed(std::span<const Hop> hops) {
    if (hops.size() > kPackedHops) return std::nullopt;
    std::uint64_t word = 0;
    for (std::size_t i = 0; i < hops.size(); ++i) {
      if (hops[i] >= kHopMask) return std::nullopt;
      word |= std::uint64_t{hops[i] + 1U} << i * kHopBits;
    }
    return Route(word);
  }

  bool has_packed_hop() const { return static_cast<std::int64_t>(word_) > 0; }
  Hop take_packed_hop() { return static_cast<Hop>((std::exchange(word_, word_ >> kHopBits) & kHopMask) - 1); }
  // Gives kDeliver at the end. Not for a route that the switches choose.
  Hop take_next(const Hop* long_routes) {
    return word_ >= kLong ? long_routes[word_++ - kLong] : take_packed_hop();
  }
  bool is_chosen_on_the_way() const { return word_ >= kChosen; }
  NodeId destination() const { return static_cast<NodeId>(word_); }

  std::uint64_t word() const { return word_; }
  bool operator==(const Route&) const = default;
  void archive(Archive& archive) { archive(word_); }

 private:
  static constexpr std::uint64_t kLong = std::uint64_t{2} << 62;
  static constexpr std::uint64_t kChosen = std::uint64_t{3} << 62;
  static constexpr std::size_t kPackedHops = 6;
  static constexpr std::uint64_t kHopMask = (1U << kHopBits) - 1;

  explicit Route(std::uint64_t word) : word_(word) {}

  std::uint64_t word_ = 0;
};

}  // namespace cnuas::predict
