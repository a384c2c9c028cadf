// What NCCL refuses, and how its non-blocking communicators behave, as read in its source. All but the last
// part needs only one device.
#include <nccl.h>

#include <initializer_list>
#include <thread>

#include "../expect.h"

namespace {

ncclUniqueId new_id() {
  ncclUniqueId id;
  EXPECT(ncclGetUniqueId(&id) == ncclSuccess);
  return id;
}

ncclConfig_t non_blocking() {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  return config;
}

ncclResult_t state_of(ncclComm_t comm) {
  ncclResult_t state = ncclInternalError;
  EXPECT(ncclCommGetAsyncError(comm, &state) == ncclSuccess);
  return state;
}

ncclResult_t outcome_of(ncclComm_t comm) {
  while (state_of(comm) == ncclInProgress) std::this_thread::yield();
  return state_of(comm);
}

bool is_under_way(ncclResult_t result) { return result == ncclSuccess || result == ncclInProgress; }

ncclComm_t alone(ncclConfig_t config = NCCL_CONFIG_INITIALIZER) {
  ncclComm_t comm = nullptr;
  EXPECT(is_under_way(ncclCommInitRankConfig(&comm, 1, new_id(), 0, &config)));
  EXPECT(outcome_of(comm) == ncclSuccess);
  return comm;
}

template <class Change>
ncclResult_t init_with(Change change) {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  change(config);
  ncclComm_t comm = nullptr;
  const ncclResult_t result = ncclCommInitRankConfig(&comm, 1, new_id(), 0, &config);
  if (result == ncclSuccess) EXPECT(ncclCommDestroy(comm) == ncclSuccess);
  return result;
}

void configurations() {
  EXPECT(init_with([](ncclConfig_t& config) { config.magic = 0; }) == ncclInvalidArgument);
  EXPECT(init_with([](ncclConfig_t& config) { config.blocking = 2; }) == ncclInvalidArgument);
  EXPECT(init_with([](ncclConfig_t& config) { config.cgaClusterSize = -1; }) == ncclInvalidArgument);
  EXPECT(init_with([](ncclConfig_t& config) { config.maxCTAs = 0; }) == ncclInvalidArgument);
  EXPECT(init_with([](ncclConfig_t& config) { config.minCTAs = 2; }) == ncclInvalidArgument);
  EXPECT(init_with([](ncclConfig_t& config) { config.minCTAs = 4, config.maxCTAs = 2; }) ==
         ncclInvalidArgument);
  EXPECT(init_with([](ncclConfig_t& config) { config.minCTAs = 2, config.maxCTAs = 4; }) == ncclSuccess);
  EXPECT(init_with([](ncclConfig_t& config) { config.splitShare = 2; }) == ncclInvalidArgument);
  EXPECT(init_with([](ncclConfig_t& config) { config.netName = "Socket"; }) == ncclSuccess);
  EXPECT(init_with([](ncclConfig_t& config) { config.netName = "pigeon"; }) == ncclInvalidUsage);
}

void lists_of_devices(int devices) {
  ncclComm_t comms[65] = {};
  const int twice[] = {0, 0}, absent[] = {devices};
  EXPECT(ncclCommInitAll(comms, 2, twice) == ncclInvalidUsage);
  EXPECT(ncclCommInitAll(comms, 1, absent) == ncclInvalidArgument);
  EXPECT(ncclCommInitAll(comms, -1, nullptr) == ncclInvalidArgument);
  EXPECT(ncclCommInitAll(nullptr, 1, nullptr) == ncclInvalidArgument);
  EXPECT(ncclCommInitAll(comms, 0, nullptr) == ncclSuccess);
}

void two_ranks_on_one_device() {
  ncclComm_t comms[2] = {};
  ncclUniqueId id = new_id();
  ncclGroupStart();
  for (int rank : {0, 1}) EXPECT(ncclCommInitRank(&comms[rank], 2, id, rank) == ncclSuccess);
  EXPECT(ncclGroupEnd() == ncclInvalidUsage);

  id = new_id();
  ncclConfig_t config = non_blocking();
  for (int rank : {0, 1}) ncclCommInitRankConfig(&comms[rank], 2, id, rank, &config);
  for (ncclComm_t comm : comms) EXPECT(outcome_of(comm) == ncclInvalidUsage);
  int count = 0;
  EXPECT(ncclCommCount(comms[0], &count) == ncclInvalidUsage);
  for (ncclComm_t comm : comms) EXPECT(ncclCommAbort(comm) == ncclSuccess);
}

void a_peer_that_never_comes(int* buffer) {
  ncclConfig_t config = non_blocking();
  ncclComm_t comm = nullptr, part = nullptr;
  int number = 0;
  EXPECT(ncclCommInitRankConfig(&comm, 2, new_id(), 0, &config) == ncclInProgress);
  EXPECT(state_of(comm) == ncclInProgress);
  EXPECT(ncclCommCount(comm, &number) == ncclInvalidArgument);
  EXPECT(ncclCommUserRank(comm, &number) == ncclInvalidArgument);
  EXPECT(ncclCommCuDevice(comm, &number) == ncclInvalidArgument);
  EXPECT(ncclCommSplit(comm, 0, 0, &part, nullptr) == ncclInvalidArgument);
  EXPECT(state_of(comm) == ncclInProgress);
  EXPECT(ncclAllReduce(buffer, buffer, 1, ncclInt, ncclSum, comm, nullptr) == ncclInvalidArgument);
  EXPECT(ncclCommAbort(comm) == ncclSuccess);

  comm = nullptr;
  ncclGroupStart();
  EXPECT(ncclCommInitRankConfig(&comm, 2, new_id(), 1, &config) == ncclSuccess && comm != nullptr);
  EXPECT(ncclGroupEnd() == ncclInProgress);
  EXPECT(state_of(comm) == ncclInProgress);
  EXPECT(ncclCommAbort(comm) == ncclSuccess);
}

void groups_that_fail() {
  ncclComm_t comms[2] = {};
  ncclGroupStart();
  EXPECT(ncclCommInitRank(&comms[0], 2, new_id(), 0) == ncclSuccess);
  EXPECT(ncclCommInitRank(&comms[1], 2, new_id(), 2) == ncclInvalidArgument);
  EXPECT(ncclGroupEnd() == ncclInvalidArgument);

  ncclConfig_t config = non_blocking();
  ncclGroupStart();
  EXPECT(ncclCommInitRank(&comms[0], 1, new_id(), 0) == ncclSuccess);
  EXPECT(ncclCommInitRankConfig(&comms[1], 1, new_id(), 0, &config) == ncclInvalidArgument);
  EXPECT(ncclGroupEnd() == ncclInvalidArgument);
  EXPECT(ncclGroupEnd() == ncclInvalidUsage);
}

void the_life_of_a_non_blocking_communicator(int* buffer) {
  const ncclComm_t comm = alone(non_blocking());
  ncclComm_t part = nullptr;
  EXPECT(ncclCommSplit(comm, 3, 0, &part, nullptr) == ncclSuccess);
  EXPECT(outcome_of(comm) == ncclSuccess && part != nullptr);
  // A split inherits the configuration.
  ncclGroupStart();
  EXPECT(ncclCommFinalize(part) == ncclSuccess);
  EXPECT(ncclGroupEnd() == ncclInProgress);
  EXPECT(outcome_of(part) == ncclSuccess);
  EXPECT(ncclCommDestroy(part) == ncclSuccess);

  // The first send to a peer has to connect.
  ncclGroupStart();
  EXPECT(ncclSend(buffer, 1, ncclInt, 0, comm, nullptr) == ncclSuccess);
  EXPECT(ncclRecv(buffer + 1, 1, ncclInt, 0, comm, nullptr) == ncclSuccess);
  EXPECT(is_under_way(ncclGroupEnd()));
  EXPECT(outcome_of(comm) == ncclSuccess);
  OK(cudaDeviceSynchronize());

  // A refused operation becomes the communicator's state.
  EXPECT(ncclBcast(buffer, 1, ncclInt, 1, comm, nullptr) == ncclInvalidArgument);
  EXPECT(state_of(comm) == ncclInvalidArgument);
  EXPECT(ncclBcast(buffer, 1, ncclInt, 0, comm, nullptr) == ncclInvalidArgument);
  EXPECT(ncclCommAbort(comm) == ncclSuccess);
}

void handles(int* buffer) {
  const ncclComm_t comm = alone(), other = alone();
  void* registered = nullptr;
  EXPECT(ncclCommRegister(comm, buffer, 8, &registered) == ncclSuccess);
  EXPECT(ncclCommDeregister(other, registered) == ncclInvalidUsage);
  EXPECT(ncclCommDeregister(comm, registered) == ncclSuccess);
  EXPECT(ncclCommDeregister(comm, registered) == ncclInvalidUsage);
  EXPECT(ncclCommDeregister(comm, nullptr) == ncclSuccess);

  int factor = 2;
  ncclRedOp_t own, foreign;
  EXPECT(ncclRedOpCreatePreMulSum(&own, &factor, ncclInt, ncclScalarHostImmediate, comm) == ncclSuccess);
  EXPECT(ncclRedOpCreatePreMulSum(&foreign, &factor, ncclInt, ncclScalarHostImmediate, other) == ncclSuccess);
  EXPECT(ncclAllReduce(buffer, buffer, 1, ncclInt, foreign, comm, nullptr) == ncclInvalidArgument);
  EXPECT(ncclAllReduce(buffer, buffer, 1, ncclFloat, own, comm, nullptr) == ncclInvalidArgument);
  EXPECT(ncclRedOpDestroy(ncclSum, comm) == ncclInvalidArgument);
  EXPECT(ncclRedOpDestroy(own, comm) == ncclSuccess);
  EXPECT(ncclRedOpDestroy(own, comm) == ncclInvalidArgument);

  EXPECT(ncclCommFinalize(nullptr) == ncclSuccess);
  EXPECT(ncclCommFinalize(comm) == ncclSuccess);
  EXPECT(ncclCommFinalize(comm) == ncclInvalidArgument);
  EXPECT(ncclCommDestroy(comm) == ncclSuccess);

  EXPECT(ncclSend(buffer, 1, ncclInt, 0, other, nullptr) == ncclInvalidUsage);
  EXPECT(ncclCommAbort(other) == ncclSuccess);
}

// One thread makes both ranks with no group, which only non-blocking calls allow.
void two_devices() {
  ncclConfig_t config = non_blocking();
  const ncclUniqueId id = new_id();
  ncclComm_t comms[2] = {}, parts[2] = {};
  cudaStream_t streams[2];
  int* buffers[2];
  for (int rank : {0, 1}) {
    OK(cudaSetDevice(rank));
    OK(cudaStreamCreate(&streams[rank]));
    OK(cudaMallocHost(&buffers[rank], 2 * sizeof(int)));
    buffers[rank][0] = 10 + rank;
    EXPECT(is_under_way(ncclCommInitRankConfig(&comms[rank], 2, id, rank, &config)));
  }
  for (ncclComm_t comm : comms) EXPECT(outcome_of(comm) == ncclSuccess);

  EXPECT(ncclCommSplit(comms[0], 0, 1, &parts[0], nullptr) == ncclSuccess);
  EXPECT(state_of(comms[0]) == ncclInProgress && parts[0] == nullptr);
  EXPECT(ncclCommSplit(comms[1], 0, 0, &parts[1], nullptr) == ncclSuccess);
  for (ncclComm_t comm : comms) EXPECT(outcome_of(comm) == ncclSuccess);

  ncclGroupStart();
  for (int device : {0, 1}) {
    ncclSend(buffers[device], 1, ncclInt, device, parts[device], streams[device]);
    ncclRecv(buffers[device] + 1, 1, ncclInt, device, parts[device], streams[device]);
  }
  EXPECT(ncclGroupEnd() == ncclInProgress);
  for (ncclComm_t part : parts) EXPECT(outcome_of(part) == ncclSuccess);
  for (cudaStream_t stream : streams) OK(cudaStreamSynchronize(stream));
  EXPECT(buffers[0][1] == 11 && buffers[1][1] == 10);

  // A finalize lasts until the work is done, which needs the other rank.
  EXPECT(is_under_way(ncclAllReduce(buffers[0], buffers[0], 1, ncclInt, ncclSum, parts[0], streams[0])));
  EXPECT(outcome_of(parts[0]) == ncclSuccess);
  EXPECT(ncclCommFinalize(parts[0]) == ncclInProgress);
  EXPECT(ncclCommDestroy(parts[0]) == ncclInvalidArgument);
  EXPECT(is_under_way(ncclAllReduce(buffers[1], buffers[1], 1, ncclInt, ncclSum, parts[1], streams[1])));
  for (ncclComm_t part : parts) EXPECT(outcome_of(part) == ncclSuccess);
  EXPECT(buffers[0][0] == 21);
  for (ncclComm_t part : parts) EXPECT(ncclCommDestroy(part) == ncclSuccess);

  // The stream is the other device's.
  EXPECT(ncclBcast(buffers[1], 1, ncclInt, 0, comms[1], streams[0]) == ncclUnhandledCudaError);
  EXPECT(cudaGetLastError() != cudaSuccess);
  // An abort ends a split that the other rank never joins.
  EXPECT(ncclCommSplit(comms[0], 0, 0, &parts[0], nullptr) == ncclSuccess);
  for (ncclComm_t comm : comms) EXPECT(ncclCommAbort(comm) == ncclSuccess);
  EXPECT(parts[0] == nullptr);
}

}  // namespace

int main() {
  setvbuf(stdout, nullptr, _IOLBF, 0);
  int devices = 0;
  int* buffer = nullptr;
  OK(cudaGetDeviceCount(&devices));
  OK(cudaMalloc(&buffer, 8));
  lists_of_devices(devices);
  handles(buffer);
  the_life_of_a_non_blocking_communicator(buffer);
  two_ranks_on_one_device();
  a_peer_that_never_comes(buffer);
  groups_that_fail();
  configurations();
  if (devices > 1) two_devices();
  return verdict();
}
