// How ranks find one another: each tells a hub where it listens, and then connects to all the others by TCP.
#pragma once

#include <netinet/in.h>

#include <optional>
#include <stop_token>
#include <vector>

#include "base/bytes.h"
#include "gpu/ccl/job_error.h"
#include "os/fd.h"

namespace cnuas::gpu::ccl {

// What an ncclUniqueId holds. All ranks come from one build, and the magic number says so.
struct JobId {
  static constexpr std::uint64_t kMagic = 0x436E'7561'7343'0001;

  std::uint64_t magic = kMagic;
  std::uint64_t token = 0;
  sockaddr_in hub{};
  bool rank_0_is_hub = false;
};

// Starts a hub on a thread of this process, which ends when the ranks have met.
JobId new_job();
// The job that $NCCL_COMM_ID names, if it is set.
std::optional<JobId> job_from_environment();

// Gives a connection to each rank but this one. Like all here, it throws JobError, as it does
// soon after `stop` is requested.
std::vector<os::Fd> join(const JobId& job, int rank, int size, const std::stop_token& stop);

// For setting up, before the connections carry frames.
void tell(const os::Fd& connection, Bytes message);
void hear(const os::Fd& connection, MutableBytes message, int from_rank, const std::stop_token& stop);

std::uint64_t random_token();

}  // namespace cnuas::gpu::ccl
