// Questions to the kernel about this network's sockets. See sock_diag(7).
#pragma once

#include <linux/inet_diag.h>

#include <optional>
#include <vector>

namespace cnuas::os {

// The socket with those ends. Empty if there is none, or if this kernel does not say.
std::optional<inet_diag_msg> find_socket(int protocol, const inet_diag_sockid& ends);
// Those whose state has its bit in `states`. Nothing if this kernel does not say.
std::optional<std::vector<inet_diag_msg>> list_sockets(int family, int protocol, unsigned states);

}  // namespace cnuas::os
