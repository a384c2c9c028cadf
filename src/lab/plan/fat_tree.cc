#include "lab/plan/fat_tree.h"

#include <fmt/core.h>

#include <algorithm>

namespace cnuas::lab {
namespace {

using Names = std::vector<std::string>;

std::string name_of_rack(std::size_t index) {
  constexpr std::size_t kLetters = 26;
  const char last = static_cast<char>('a' + index % kLetters);
  return (index < kLetters ? "" : name_of_rack(index / kLetters - 1)) + last;
}

class TreeGrower {
 public:
  TreeGrower(PlanBuilder& builder, const TomlValue& origin, std::size_t radix)
      : builder_(builder), origin_(origin), radix_(radix) {}

  // Spreads the uplinks of each of `lower` evenly over new switches, with `cables` to each, and names those.
  Names add_level(const std::string& prefix, const Names& lower, std::size_t cables) {
    Names upper;
    for (std::size_t i = 0; i < half() / cables; ++i) {
      upper.push_back(fmt::format("{}{}", prefix, named_[prefix]++));
      builder_.add_switch(origin_, {.name = upper.back(), .ports = radix_});
      for (const std::string& below : lower) {
        for (std::size_t cable = 0; cable < cables; ++cable) {
          builder_.add_link({&origin_, below}, {&origin_, upper.back()});
        }
      }
    }
    return upper;
  }

  // The top level has no uplinks, so it takes as many parallel cables as divide evenly and fit.
  void add_top_level(const std::string& prefix, const Names& lower) {
    std::size_t cables = radix_ / lower.size();
    while (half() % cables != 0) --cables;
    add_level(prefix, lower, cables);
  }

  // Leaves form pods under spines of their own, and each pod's nth spine goes to the nth group of cores.
  void add_two_levels(const Names& leaves) {
    std::vector<Names> planes(half());
    for (std::size_t first = 0; first < leaves.size(); first += half()) {
      const Names pod(leaves.begin() + first, leaves.begin() + std::min(first + half(), leaves.size()));
      const Names spines = add_level("spine", pod, 1);
      for (std::size_t plane = 0; plane < half(); ++plane) planes[plane].push_back(spines[plane]);
    }
    for (const Names& plane : planes) add_top_level("core", plane);
  }

 private:
  std::size_t half() const { return radix_ / 2; }

  PlanBuilder& builder_;
  const TomlValue& origin_;
  std::size_t radix_;
  std::map<std::string, std::size_t> named_;
};

}  // namespace

void add_fat_tree(PlanBuilder& builder, const TomlValue& origin, const FatTreeSpec& tree) {
  const std::size_t blades_per_leaf = tree.radix / 2 / tree.adapters_per_blade;
  if (tree.radix % 2 != 0 || blades_per_leaf == 0) {
    origin.refuse(
        fmt::format("half of a leaf's ports are uplinks, so give an even 'radix' of {} or more, not {}",
                    2 * tree.adapters_per_blade, tree.radix));
  }
  const std::size_t most_blades = std::min(tree.radix * tree.radix / 2, kMaxRacks) * blades_per_leaf;
  if (tree.blades > most_blades) {
    origin.refuse(
        fmt::format("a tree of {}-port switches holds at most {} such blades, not {}; raise 'radix'",
                    tree.radix, most_blades, tree.blades));
  }

  Names leaves;
  for (std::size_t placed = 0; placed < tree.blades; placed += blades_per_leaf) {
    leaves.push_back(name_of_rack(leaves.size()));
    builder.add_rack(origin, {.top = {.name = leaves.back(), .ports = tree.radix},
                              .blades = std::min(blades_per_leaf, tree.blades - placed),
                              .adapters_per_blade = tree.adapters_per_blade,
                              .settings = tree.settings});
  }
  TreeGrower grower(builder, origin, tree.radix);
  if (leaves.size() > tree.radix) {
    grower.add_two_levels(leaves);
  } else if (leaves.size() > 1) {
    grower.add_top_level("spine", leaves);
  }
}

}  // namespace cnuas::lab
