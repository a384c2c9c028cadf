// The system calls that take pages out of a file, and so out of every mapping of it.
#pragma once

#include <optional>

#include "rdma/preload/mappings.h"
#include "rdma/preload/raw_call.h"

namespace cnuas::rdma::preload {

// Of the whole pages that go.
struct FileCut : host::FilePages {
  bool takes_private_copies = false;  // as truncating does, and punching a hole does not
};

// Nothing for any other call, or one that Linux will refuse. It calls nothing in libc (see raw_call.h).
std::optional<FileCut> cut_made_by(const RawCall& call);

}  // namespace cnuas::rdma::preload
