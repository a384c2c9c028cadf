// Times an all-reduce of floats, with CnuasCCL or, under -DWITH_MPI, with MPI. Arguments: bytes, repeats.
// Rank 0 prints the median seconds of five rounds, each timed on its slowest rank.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { kRounds = 5 };
static int rank, ranks;

#if defined(WITH_MPI)
#include <mpi.h>
#include <string.h>

static void start(void) {
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
}
static float* allocate(size_t count) { return malloc(count * sizeof(float)); }
static void copy(float* to, const float* from, size_t count) { memcpy(to, from, count * sizeof *to); }
static void all_reduce(const float* input, float* output, size_t count, int takes_largest) {
  MPI_Allreduce(input, output, (int)count, MPI_FLOAT, takes_largest ? MPI_MAX : MPI_SUM, MPI_COMM_WORLD);
}
static void stop(void) { MPI_Finalize(); }
#else
#include <nccl.h>

static ncclComm_t comm;

static void start(void) {
  ncclUniqueId id;
  rank = atoi(getenv("RANK")), ranks = atoi(getenv("WORLD_SIZE"));
  if (ncclGetUniqueId(&id) || ncclCommInitRank(&comm, ranks, id, rank)) exit(1);
}
static float* allocate(size_t count) {
  void* memory = NULL;
  cudaMalloc(&memory, count * sizeof(float));
  return memory;
}
static void copy(float* to, const float* from, size_t count) {
  cudaMemcpy(to, from, count * sizeof *to, cudaMemcpyDefault);
}
static void all_reduce(const float* input, float* output, size_t count, int takes_largest) {
  if (ncclAllReduce(input, output, count, ncclFloat, takes_largest ? ncclMax : ncclSum, comm, 0) ||
      cudaStreamSynchronize(0))
    exit(1);
}
static void stop(void) { ncclCommDestroy(comm); }
#endif

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

static int ascending(const void* a, const void* b) { return *(const float*)a < *(const float*)b ? -1 : 1; }

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const size_t count = atol(argv[1]) / sizeof(float);
  const int repeats = atoi(argv[2]);
  start();
  float *values = malloc(count * sizeof *values), *input = allocate(count), *output = allocate(count);
  float *own_times = allocate(kRounds), *slowest_times = allocate(kRounds), times[kRounds];
  for (size_t i = 0; i < count; ++i) values[i] = i % 1000 + 1;
  copy(input, values, count);
  all_reduce(input, output, count, 0);
  for (int round = 0; round < kRounds; ++round) {
    const double began = now();
    for (int i = 0; i < repeats; ++i) all_reduce(input, output, count, 0);
    times[round] = (now() - began) / repeats;
  }
  copy(own_times, times, kRounds);
  all_reduce(own_times, slowest_times, kRounds, 1);
  copy(times, slowest_times, kRounds);
  copy(values, output, count);
  for (size_t i = 0; i < count; ++i) {
    if (values[i] != (i % 1000 + 1) * ranks) return 1;
  }
  qsort(times, kRounds, sizeof *times, ascending);
  if (rank == 0) printf("%g\n", times[kRounds / 2]);
  stop();
}
