// What the environment says to CnuasCCL and OpenSHMEM. The functions throw JobError for a senseless value.
#pragma once

#include <optional>
#include <string>

#include "gpu/ccl/job_error.h"

namespace cnuas::gpu::ccl {

// `cnuas launch` sets these.
inline constexpr char kRankVariable[] = "CNUAS_RANK";
inline constexpr char kSizeVariable[] = "CNUAS_WORLD_SIZE";
inline constexpr char kRendezvousVariable[] = "NCCL_COMM_ID";
inline constexpr char kSecretVariable[] = "CNUAS_JOB_SECRET";
inline constexpr char kRecordVariable[] = "CNUAS_RECORD";
// Each rank has a socket to every other, and a process may have 1,024 descriptors by default.
inline constexpr int kMaxRanks = 256;

// Empty if it is not set.
std::string text_setting(const char* name);
int number_setting(const char* name, int fallback, int least, int most);

// How long a rank waits for the others, with nothing arriving, before it gives up.
Duration patience();
// Whether this is a blade of a lab. Elsewhere nothing leaves loopback.
bool is_on_blade();

}  // namespace cnuas::gpu::ccl
