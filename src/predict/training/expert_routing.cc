#include "predict/training/expert_routing.h"

#include <algorithm>
#include <numeric>

#include "base/random.h"

namespace cnuas::predict {

std::vector<std::int64_t> ExpertRouting::pair_bytes(std::uint32_t group, std::uint32_t members) const {
  RandomStream seeds(
      RandomStream(RandomStream(RandomStream(seed).next() + matrix).next() + first_group + group).next());
  std::vector<std::int64_t> by_popularity(experts);
  std::iota(by_popularity.begin(), by_popularity.end(), 0);
  for (std::size_t left = by_popularity.size(); left > 1; --left)
    std::swap(by_popularity[left - 1], by_popularity[seeds.below(left)]);

  // Only the member that holds an expert matters, so its experts' weights are summed.
  std::vector<std::uint64_t> cumulative(members);
  for (std::int64_t place = 0; place < experts; ++place)
    cumulative[by_popularity[place] / (experts / members)] +=
        zipf ? (std::uint64_t{1} << 40) / (place + 1) : 1;
  std::partial_sum(cumulative.begin(), cumulative.end(), cumulative.begin());

  std::vector<std::int64_t> bytes(std::size_t{members} * members);
  for (std::size_t source = 0; source < members; ++source) {
    RandomStream draws(seeds.next());
    for (std::int64_t copy = 0; copy < tokens * topk; ++copy) {
      const std::size_t holder =
          std::upper_bound(cumulative.begin(), cumulative.end(), draws.below(cumulative.back())) -
          cumulative.begin();
      bytes[transpose ? holder * members + source : source * members + holder] += bytes_per_copy;
    }
  }
  return bytes;
}

}  // namespace cnuas::predict
