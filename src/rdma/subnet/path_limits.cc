#include "rdma/subnet/path_limits.h"

#include <infiniband/verbs.h>

namespace cnuas::rdma::subnet {
namespace {

// From our own downwards. The codes were given out as rates were invented, so they are in no order.
constexpr std::uint8_t kRates[] = {IBV_RATE_100_GBPS, IBV_RATE_80_GBPS, IBV_RATE_60_GBPS, IBV_RATE_56_GBPS,
                                   IBV_RATE_50_GBPS,  IBV_RATE_40_GBPS, IBV_RATE_30_GBPS, IBV_RATE_28_GBPS,
                                   IBV_RATE_25_GBPS,  IBV_RATE_20_GBPS, IBV_RATE_14_GBPS, IBV_RATE_10_GBPS,
                                   IBV_RATE_5_GBPS,   IBV_RATE_2_5_GBPS};
// 4.096 us << 14, or 67 ms. Connection managers derive their acknowledgement timeout from it, and that has to
// outlast the wait for a turn on a busy host.
constexpr std::uint8_t kLifetime = 14;

using Rank = int (*)(std::uint8_t code);

int plain_rank(std::uint8_t code) { return code; }

// Any rate that is not listed is faster than ours.
int rate_rank(std::uint8_t code) {
  const auto* found = std::ranges::find(kRates, code);
  return found == std::end(kRates) ? 1 : static_cast<int>(std::begin(kRates) - found);
}

bool allows(const Wish& wish, std::uint8_t code, Rank rank) {
  if (!wish.has_value) return true;
  const int difference = rank(code) - rank(wish.wanted.value());
  switch (wish.has_selector ? wish.wanted.selector() : Selected::Selector::kExactly) {
    case Selected::Selector::kAbove: return difference > 0;
    case Selected::Selector::kBelow: return difference < 0;
    case Selected::Selector::kExactly: return difference == 0;
    case Selected::Selector::kBest: break;
  }
  return true;
}

std::optional<Selected> first_allowed(const Wish& wish, int from, int to) {
  for (int code = from; code != to; code += from < to ? 1 : -1) {
    const auto value = static_cast<std::uint8_t>(code);
    if (allows(wish, value, plain_rank)) return Selected::exactly(value);
  }
  return {};
}

}  // namespace

std::optional<Selected> grant_mtu(const Wish& wish, std::uint8_t largest) {
  return first_allowed(wish, largest, 0);
}

std::optional<Selected> grant_rate(const Wish& wish) {
  for (const std::uint8_t rate : kRates) {
    if (allows(wish, rate, rate_rank)) return Selected::exactly(rate);
  }
  return {};
}

std::optional<Selected> grant_lifetime(const Wish& wish) {
  const auto longer = first_allowed(wish, kLifetime, 64);
  return longer ? longer : first_allowed(wish, kLifetime, -1);
}

bool allows(const Wishes<MemberRecord>& wishes, const MemberRecord& group) {
  return allows(wishes.mtu, group.mtu.value(), plain_rank) &&
         allows(wishes.rate, group.rate.value(), rate_rank) &&
         allows(wishes.lifetime, group.lifetime.value(), plain_rank);
}

}  // namespace cnuas::rdma::subnet
