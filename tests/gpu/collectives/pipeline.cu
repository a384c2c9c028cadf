// Each rank passes a megabyte on to the next once it has it, and then all sum a word.
#include <nccl.h>

#include "job.h"

int main() {
  constexpr int kCount = 1 << 18;
  const int rank = setting("RANK", 0), ranks = setting("WORLD_SIZE", 1);
  ncclUniqueId id;
  ncclComm_t comm;
  OK(ncclGetUniqueId(&id));
  OK(ncclCommInitRank(&comm, ranks, id, rank));
  int* values = to_device(std::vector(kCount, rank + 1));
  if (rank > 0) OK(ncclRecv(values, kCount, ncclInt, rank - 1, comm, nullptr));
  if (rank + 1 < ranks) OK(ncclSend(values, kCount, ncclInt, rank + 1, comm, nullptr));
  OK(ncclAllReduce(values, values, 1, ncclInt, ncclSum, comm, nullptr));
  REQUIRE(to_host(values, 1)[0] == ranks);
  OK(ncclCommDestroy(comm));
  puts("passed");
}
