// NCCL_ALGO and NCCL_PROTO, in NCCL's syntax: "Ring,Tree", "^NVLS" or "ring;allreduce:^ring".
#pragma once

#include <string_view>

#include "gpu/ccl/schedule.h"

namespace cnuas::gpu::ccl {

// Both throw JobError for what NCCL would not understand.
Algorithms parse_algorithms(std::string_view text);
// There is one protocol here, which serves for all of NCCL's.
void check_protocols(std::string_view text);

}  // namespace cnuas::gpu::ccl
