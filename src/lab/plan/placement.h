#pragma once

#include "lab/plan/plan.h"

namespace cnuas::lab {

// Gives each host a run of neighbouring racks, with about as many blades as the others, and deals out the
// switches that have no blades. Every host works out the same. Throws InputError for a lab that cannot be
// split so.
Placement place_on_hosts(const LabPlan& plan, std::size_t hosts, std::size_t own_host);

}  // namespace cnuas::lab
