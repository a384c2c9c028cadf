// System calls on a management device; see "Management devices" in protocol.h.
// Results are the call's, or minus an errno.
#pragma once

#include "rdma/preload/open_file.h"

namespace cnuas::rdma::preload {

// It never waits.
ssize_t read_mad(OpenFile& file, int fd, std::span<char> buffer);
ssize_t write_mad(OpenFile& file, int fd, std::span<const char> bytes);
ssize_t control_mad(OpenFile& file, unsigned long request, void* argument);

}  // namespace cnuas::rdma::preload
