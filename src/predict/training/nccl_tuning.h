// Which algorithm and protocol NCCL takes for a collective, and what they cost besides the links' time. The
// rules and figures are those of NCCL 2.27 (graph/tuning.cc and enqueue.cc).
#pragma once

#include "predict/network/nccl_settings.h"
#include "predict/training/nccl_graph.h"
#include "predict/training/trace.h"

namespace cnuas::predict {

struct Method {
  std::optional<Algorithm> algorithm;  // none for sends and receives, which an all-to-all is made of
  Protocol protocol = Protocol::kSimple;
  bool uses_nvswitch = false;  // to reduce or to copy
  // Of each edge across the network. Every channel has its own, and so a hash of its own.
  std::uint32_t connections = 2;
  // In nanoseconds.
  double latency = 0;       // from the kernel's start until the pipeline of chunks is full
  double kernel_time = 0;   // the least that the data can take, however fast the links are
  double network_hops = 0;  // on the longest way of a chunk

  // Flags travel with the data.
  double wire_factor() const {
    return protocol == Protocol::kLl ? 2 : protocol == Protocol::kLl128 ? 128.0 / 120 : 1;
  }
};

// An algorithm or protocol that `settings` ask for is taken if this collective has it.
Method choose_method(Pattern pattern, std::int64_t bytes, const Communicator& communicator,
                     const NcclSettings& settings);

}  // namespace cnuas::predict
