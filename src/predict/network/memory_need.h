#pragma once

#include "predict/network/settings.h"

namespace cnuas::predict {

// About the most that a run takes if so many messages are open at once.
std::int64_t memory_needed(const Topology& topology, const NetworkSettings& settings, std::int64_t messages);

// What this process may still take: the least that the machine, its control group and its limits allow.
std::int64_t memory_available();

}  // namespace cnuas::predict
