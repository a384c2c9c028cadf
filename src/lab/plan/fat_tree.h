// The fat-tree shorthand: a folded Clos network without oversubscription, in as few levels as will do.
#pragma once

#include "lab/plan/plan_builder.h"

namespace cnuas::lab {

struct FatTreeSpec {
  std::size_t blades = 0;
  std::size_t adapters_per_blade = 1;
  std::size_t radix = 0;  // the ports of every switch
  AdapterSettings settings;
};

// The leaves are racks a to z, aa, ab and so on. Above them are spine0, spine1, ... and perhaps core0, ...
void add_fat_tree(PlanBuilder& builder, const TomlValue& origin, const FatTreeSpec& tree);

}  // namespace cnuas::lab
