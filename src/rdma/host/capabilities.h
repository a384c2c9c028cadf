#pragma once

#include <linux/capability.h>
#include <sys/types.h>

namespace cnuas::rdma::host {

// Linux's capable(), for CAP_NET_RAW and the like. What a process holds only inside a user namespace of its
// own, as on a blade with its own network, does not count unless it is root outside as well.
bool is_capable(pid_t process, unsigned capability);

}  // namespace cnuas::rdma::host
