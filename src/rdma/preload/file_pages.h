// Finds the files under a region, for the lab to watch (see host/file_guard.h).
#pragma once

#include "rdma/host/memory_protocol.h"
#include "rdma/preload/open_file.h"

namespace cnuas::rdma::preload {

// Reading the list of mappings would make every registration slow, so we remember where files have been
// mapped. These three call nothing in libc (see raw_call.h).
void note_all_mapped_files();
void note_mapped_file(host::PageRange pages);
bool may_have_mapped_file(host::PageRange pages);

// For a region that has just been registered on `device`, with host::kMayBeOnFiles.
void show_files_to_lab(OpenFile& device, std::uint32_t region_handle, host::PageRange pages);

}  // namespace cnuas::rdma::preload
