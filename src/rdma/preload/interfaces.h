// A blade's network interfaces: lo, and cnuasN for each adapter. The host's others are left out of lists,
// because middleware would offer their addresses to its peers while its servers listen on the blade's.
#pragma once

#include <optional>

namespace cnuas::rdma::preload {

// Answers the SIOCGIF* ioctls with 0 or minus an errno. Nothing if the request is for the real kernel.
std::optional<int> control_interface(unsigned long request, void* argument);

}  // namespace cnuas::rdma::preload
