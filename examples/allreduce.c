// An MPI all-reduce that checks every element on every rank. docs/middleware.md says how to run it on blades.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { kMostElements = 1 << 18 };

static long contribution(int rank, int index) { return (long)(rank + 1) * (index + 1); }

static int count_wrong(long* values, int count, int rank, int ranks) {
  for (int i = 0; i < count; ++i) values[i] = contribution(rank, i);
  MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
  int wrong = 0;
  for (int i = 0; i < count; ++i) wrong += values[i] != (long)ranks * (ranks + 1) / 2 * (i + 1);
  return wrong;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank, ranks, length;
  char host[MPI_MAX_PROCESSOR_NAME];
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Get_processor_name(host, &length);

  // From one element, which travels inline, to 2 MiB, which the receiver fetches by RDMA.
  static long values[kMostElements];
  int wrong = 0;
  for (int count = 1; count <= kMostElements; count *= 8) wrong += count_wrong(values, count, rank, ranks);

  printf("rank %d of %d on %s: %d wrong sums\n", rank, ranks, host, wrong);
  MPI_Finalize();
  return wrong == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
