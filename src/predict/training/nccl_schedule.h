// A collective under the fidelity `nccl`, as the traffic that it puts on each connection.
//
// NCCL cuts the data into chunks and keeps every edge of its rings or trees busy at once. A sender may be
// only a few chunks ahead of its receiver, so all edges move at the pace of the slowest adapter, NVLink or
// kernel. Each edge is therefore one stream at that pace, and what the first chunk needs to get through is
// added as a latency. The fabric is no part of the pace: there the streams meet whatever else is on their
// paths.
#pragma once

#include <memory>

#include "predict/network/router.h"
#include "predict/training/nccl_tuning.h"
#include "predict/training/plan.h"

namespace cnuas::predict {

struct Schedule {
  struct Stream {
    NodeId from = 0;
    NodeId to = 0;
    std::int64_t bytes = 0;
    BitRate rate;
    std::uint16_t connection = 0;
  };

  Method method;
  std::vector<Stream> streams;
  Nanos least_time = 0;  // that the streams take
  Nanos latency = 0;     // besides the network's send latency
};

class NcclScheduler {
 public:
  // `settings` must follow NCCL, and all three must outlive the scheduler.
  NcclScheduler(const Plan& plan, const Topology& topology, const NetworkSettings& settings);

  std::shared_ptr<const Schedule> schedule(const Operation& operation, std::uint32_t group);

 private:
  using Key = std::tuple<std::uint32_t, std::uint32_t, Pattern, std::int64_t, std::uint16_t, double>;

  Nanos delay_of_long_cables(const Schedule& schedule);

  const Plan& plan_;
  const Topology& topology_;
  const NetworkSettings& settings_;
  Wiring wiring_;
  std::optional<Router> router_;  // only if some cable is long
  std::map<Key, std::shared_ptr<const Schedule>> known_;
  std::size_t streams_known_ = 0;
};

}  // namespace cnuas::predict
