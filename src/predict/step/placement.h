// Which GPUs of each NVLink domain a job's ranks are put on.
#pragma once

#include "predict/step/job.h"

namespace cnuas::predict::step {

// As the layout says. Or else as an operator would have it: as many as keep its TP, EP and CP groups whole,
// or cut one that no domain holds into equal parts.
std::int64_t gpus_used_per_domain(const Layout& layout, std::int64_t domain_gpus);

// Of "TP", "EP" and "CP", those that one domain could hold, and of which some group lies in two.
std::vector<std::string_view> straddling_groups(const Layout& layout, std::int64_t domain_gpus);

}  // namespace cnuas::predict::step
