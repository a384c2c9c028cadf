// An adapter's questions to whichever subnet administrator its port has been told of: Linux's ib_sa.
#pragma once

#include <map>
#include <memory>

#include "rdma/nic/nic_port.h"
#include "rdma/subnet/sa_records.h"

namespace cnuas::rdma::subnet {

// Make one per InfiniBand port. Each `done` is called once, from the scheduler, unless its subscription is
// dropped first. Its `error` is 0 or, as in Linux, EINVAL if the administrator refused or knows of no such
// thing, ETIMEDOUT if it was silent, and EAGAIN if no subnet manager has made the port active.
// A subscription may outlive the client.
class SaClient {
 public:
  SaClient(Scheduler& scheduler, NicPort& port);
  ~SaClient();

  // A reversible path from this port, in the default partition.
  [[nodiscard]] Subscription find_path(const Gid& destination, std::uint64_t service_id, Duration timeout,
                                       std::function<void(int error, const PathRecord&)> done);

  // Makes the group if need be, with `qkey` and otherwise like the broadcast group. `join_state` is
  // MemberRecord::kFullMember or kSendOnlyFullMember. Dropping the subscription leaves the group, once no
  // other join on this port needs it. A new subnet manager is told of the port's groups.
  [[nodiscard]] Subscription join(const Gid& group, std::uint32_t qkey, std::uint8_t join_state,
                                  std::function<void(int error, const MemberRecord&)> done);

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace cnuas::rdma::subnet
