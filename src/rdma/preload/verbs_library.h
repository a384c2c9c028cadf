#pragma once

namespace cnuas::rdma::preload {

// Of the functions in libibverbs that we interpose.
inline constexpr char kVerbsVersion[] = "IBVERBS_1.1";

// Ours, or null if we leave that function alone.
void* interposed_verb(const char* name);

// dlvsym, with no change to what it finds.
void* look_up_version(void* library, const char* name, const char* version);

}  // namespace cnuas::rdma::preload
