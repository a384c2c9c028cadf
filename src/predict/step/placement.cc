#include "predict/step/placement.h"

#include <numeric>

namespace cnuas::predict::step {

std::int64_t gpus_used_per_domain(const Layout& layout, std::int64_t domain_gpus) {
  if (layout.gpus_per_domain > 0) return layout.gpus_per_domain;
  if (layout.gpus <= domain_gpus) return domain_gpus;
  std::int64_t used = domain_gpus;
  std::int64_t whole = 1;  // ranks in a row that must stay together
  for (const std::int64_t span :
       {layout.tp, layout.tp * layout.ep, layout.tp * std::lcm(layout.ep, layout.cp)}) {
    if (span <= domain_gpus) {
      whole = span;
      used = domain_gpus / span * span;
      continue;
    }
    // Equal parts are not worth more than a quarter of the GPUs.
    for (std::int64_t part = used; 4 * part >= 3 * domain_gpus; part -= whole) {
      if (span % part == 0) return part;
    }
    break;
  }
  return used;
}

std::vector<std::string_view> straddling_groups(const Layout& layout, std::int64_t domain_gpus) {
  const std::int64_t used = gpus_used_per_domain(layout, domain_gpus);
  std::vector<std::string_view> names;
  const auto check = [&](std::string_view name, std::int64_t members, std::int64_t span) {
    if (members > 1 && span <= domain_gpus && layout.gpus > used && used % span != 0) names.push_back(name);
  };
  check("TP", layout.tp, layout.tp);
  check("EP", layout.ep, layout.tp * layout.ep);
  check("CP", layout.cp, layout.tp * layout.cp);
  return names;
}

}  // namespace cnuas::predict::step
