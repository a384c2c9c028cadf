// One rank of a CnuasCCL job. Its arguments name the checks to run, and a number is a count of elements at
// which to check every collective.
#include <nccl.h>
#include <unistd.h>

#include <cmath>
#include <functional>
#include <map>
#include <thread>

#include "job.h"

const int rank = setting("RANK", 0), ranks = setting("WORLD_SIZE", 1);
ncclComm_t comm;
cudaStream_t stream;
unsigned *apart, *shared;

unsigned given_by(unsigned giver, unsigned index) { return index * 2654435761U * (giver + 1) + giver; }
unsigned sum_at(unsigned index) {
  return index * 2654435761U * (ranks * (ranks + 1) / 2) + ranks * (ranks - 1) / 2;
}

// In place, the shorter buffer is this rank's part of the longer. A guard follows the output.
template <typename Call, typename Expected>
void check(const char* name, size_t inputs, size_t outputs, bool gets_output, Call call, Expected expected) {
  constexpr unsigned kGuard = 0xA5A5A5A5;
  static std::vector<unsigned> host;
  const size_t longer = std::max(inputs, outputs);
  host.resize(longer + 1);
  for (const bool in_place : {false, true}) {
    doing = name + (" of " + std::to_string(longer)) + (in_place ? " in place" : "");
    unsigned* input = !in_place ? apart : shared + (inputs < outputs ? rank * inputs : 0);
    unsigned* output = shared + (outputs < inputs ? rank * outputs : 0);
    OK(cudaMemset(shared, kGuard & 0xFF, (longer + 1) * 4));
    for (size_t i = 0; i < inputs; ++i) host[i] = given_by(rank, i);
    OK(cudaMemcpy(input, host.data(), inputs * 4, cudaMemcpyHostToDevice));
    OK(call(input, output));
    OK(cudaStreamSynchronize(stream));
    OK(cudaMemcpy(host.data(), output, (outputs + 1) * 4, cudaMemcpyDeviceToHost));
    size_t wrong = 0;
    for (size_t i = 0; gets_output && i < outputs; ++i) wrong += host[i] != expected(i);
    REQUIRE(wrong == 0 && (in_place || host[outputs] == kGuard));
    if (in_place) continue;
    OK(cudaMemcpy(host.data(), input, inputs * 4, cudaMemcpyDeviceToHost));
    for (size_t i = 0; i < inputs; ++i) wrong += host[i] != given_by(rank, i);
    REQUIRE(wrong == 0);
  }
}

void every_collective(size_t count) {
  const unsigned each = count == 0 ? 0 : count / ranks | 1;
  const size_t all = size_t{each} * ranks;
  const int root = (count + 1) % ranks;
  const auto type = ncclUint32;
  for (unsigned** buffer : {&apart, &shared}) OK(cudaMalloc(buffer, (std::max(count, all) + 1) * 4));
  check(
      "all-reduce", count, count, true,
      [&](auto in, auto out) { return ncclAllReduce(in, out, count, type, ncclSum, comm, stream); },
      [](unsigned i) { return sum_at(i); });
  check(
      "reduce", count, count, rank == root,
      [&](auto in, auto out) { return ncclReduce(in, out, count, type, ncclSum, root, comm, stream); },
      [](unsigned i) { return sum_at(i); });
  check(
      "broadcast", count, count, true,
      [&](auto in, auto out) { return ncclBroadcast(in, out, count, type, root, comm, stream); },
      [&](unsigned i) { return given_by(root, i); });
  check(
      "all-gather", each, all, true,
      [&](auto in, auto out) { return ncclAllGather(in, out, each, type, comm, stream); },
      [&](unsigned i) { return given_by(i / each, i % each); });
  check(
      "reduce-scatter", all, each, true,
      [&](auto in, auto out) { return ncclReduceScatter(in, out, each, type, ncclSum, comm, stream); },
      [&](unsigned i) { return sum_at(rank * each + i); });
  const auto all_to_all = [&](unsigned* in, unsigned* out) {
    // Sends and receives have no in-place form.
    if (in == out) OK(cudaMemcpyAsync(in = apart, out, all * 4, cudaMemcpyDeviceToDevice, stream));
    ncclGroupStart();
    for (int peer = 0; peer < ranks; ++peer) {
      OK(ncclSend(in + peer * each, each, type, peer, comm, stream));
      OK(ncclRecv(out + peer * each, each, type, peer, comm, stream));
    }
    return ncclGroupEnd();
  };
  check("all-to-all", all, all, true, all_to_all,
        [&](unsigned i) { return given_by(i / each, rank * each + i % each); });
  OK(cudaFree(apart));
  OK(cudaFree(shared));
}

// The values keep every sum and product exact in every type.
template <typename T>
void reductions_of(ncclDataType_t type) {
  const bool is_integer = T(0.5) == T(0), is_signed = T(-1) < T(0);
  const auto value = [&](int giver, int i) {
    return (i + giver) % 5 != 0 ? 1.0 : is_signed && i % 3 == 0 ? -2.0 : 2.0;
  };
  ncclRedOp_t tripled;
  T three = 3;
  OK(ncclRedOpCreatePreMulSum(&tripled, &three, type, ncclScalarHostImmediate, comm));
  const int count = 33001 / sizeof(T);
  std::vector<T> own(count);
  for (int i = 0; i < count; ++i) own[i] = T(value(rank, i));
  T *input = to_device(own), *output = to_device(own);
  for (const ncclRedOp_t op : {ncclSum, ncclProd, ncclMax, ncclMin, ncclAvg, tripled}) {
    doing = "type " + std::to_string(type) + ", reduction " + std::to_string(op);
    OK(ncclAllReduce(input, output, count, type, op, comm, stream));
    const std::vector<T> got = to_host(output, count);
    double wanted[15];
    for (int i = 0; i < 15; ++i) {
      double total = value(0, i);
      for (int giver = 1; giver < ranks; ++giver) {
        const double next = value(giver, i);
        total = op == ncclProd  ? total * next
                : op == ncclMax ? fmax(total, next)
                : op == ncclMin ? fmin(total, next)
                                : total + next;
      }
      wanted[i] = op == tripled   ? 3 * total
                  : op != ncclAvg ? total
                  : is_integer    ? trunc(total / ranks)
                                  : total / ranks;
    }
    const double slack = op != ncclAvg || is_integer ? 0 : sizeof(T) == 2 ? 0.01 : 1e-6;
    for (int i = 0; i < count; ++i) REQUIRE(fabs(double(got[i]) - wanted[i % 15]) <= slack);
  }
  OK(ncclRedOpDestroy(tripled, comm));
}

void types() {
  reductions_of<int8_t>(ncclInt8), reductions_of<uint8_t>(ncclUint8), reductions_of<int>(ncclInt32);
  reductions_of<unsigned>(ncclUint32), reductions_of<int64_t>(ncclInt64), reductions_of<uint64_t>(ncclUint64);
  reductions_of<half>(ncclHalf), reductions_of<float>(ncclFloat), reductions_of<double>(ncclDouble);
  reductions_of<nv_bfloat16>(ncclBfloat16);
}

// NCCL scales floats before it adds them, and a device's maximum and minimum order the zeros.
void edge_values() {
  float* values = to_device(std::vector{3e38F, rank == 0 ? 0.0F : -0.0F, rank == 0 ? -0.0F : 0.0F});
  OK(ncclAllReduce(values, values, 1, ncclFloat, ncclAvg, comm, stream));
  OK(ncclAllReduce(values + 1, values + 1, 1, ncclFloat, ncclMin, comm, stream));
  OK(ncclAllReduce(values + 2, values + 2, 1, ncclFloat, ncclMax, comm, stream));
  const std::vector<float> got = to_host(values, 3);
  REQUIRE(got[0] == 3e38F && std::signbit(got[1]) && !std::signbit(got[2]));
}

__global__ void add(int* value, int amount) { *value += amount; }

void streams() {
  cudaStream_t other;
  OK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
  int* values = to_device(std::vector{0, 0});
  // The second stream is late, and the group must wait for it. Nothing waits on the host.
  OK(cudaLaunchHostFunc(
      other, [](void*) { usleep(20000); }, nullptr));
  add<<<1, 1, 0, other>>>(values + 1, 5);
  add<<<1, 1, 0, stream>>>(values, 1);
  ncclGroupStart();
  OK(ncclAllReduce(values, values, 1, ncclInt, ncclSum, comm, stream));
  OK(ncclAllReduce(values + 1, values + 1, 1, ncclInt, ncclSum, comm, other));
  OK(ncclGroupEnd());
  add<<<1, 1, 0, other>>>(values + 1, 1);
  OK(ncclAllReduce(values + 1, values + 1, 1, ncclInt, ncclSum, comm, other));
  OK(cudaDeviceSynchronize());
  REQUIRE(to_host(values, 2) == std::vector{ranks, (5 * ranks + 1) * ranks});
}

// Pairs of neighbours, in reverse order; then the even and the odd ranks.
void split() {
  int* values = to_device(std::vector{rank, 0, 0});
  ncclComm_t pair, alternate;
  OK(ncclCommSplit(comm, rank / 2, -rank, &pair, nullptr));
  OK(ncclCommSplit(comm, rank % 2, 0, &alternate, nullptr));
  OK(ncclBroadcast(values, values + 1, 1, ncclInt, 0, pair, stream));
  OK(ncclAllReduce(values, values + 2, 1, ncclInt, ncclMin, alternate, stream));
  REQUIRE(to_host(values, 3) == std::vector{rank, std::min(rank | 1, ranks - 1), rank % 2});
  OK(ncclCommDestroy(pair));
  OK(ncclCommAbort(alternate));
}

void refusals() {
  int on_host = 0, *values = to_device(std::vector{1});
  REQUIRE(ncclAllReduce(values, values, 1, ncclNumTypes, ncclSum, comm, stream) == ncclInvalidArgument);
  REQUIRE(ncclAllReduce(values, values, 1, ncclInt, ncclNumOps, comm, stream) == ncclInvalidArgument);
  REQUIRE(ncclAllReduce(values, values, 2, ncclInt, ncclSum, comm, stream) == ncclInvalidArgument);
  REQUIRE(ncclAllReduce(values, values, -1, ncclInt, ncclSum, comm, stream) == ncclInvalidArgument);
  REQUIRE(ncclAllReduce(&on_host, values, 1, ncclInt, ncclSum, comm, stream) == ncclInvalidArgument);
  REQUIRE(ncclSend(values, 1, ncclInt, ranks, comm, stream) == ncclInvalidArgument);
  REQUIRE(ncclBcast(values, 1, ncclInt, 0, nullptr, stream) == ncclInvalidArgument);
  REQUIRE(ncclGroupEnd() == ncclInvalidUsage);
  ncclComm_t none;
  REQUIRE(ncclCommInitRank(&none, 2, ncclUniqueId{}, 0) == ncclInvalidArgument);
}

// All-reduces until that fails, and says why. $ODD_COUNT is the last rank's.
void until_failure() {
  const int count = setting(rank == ranks - 1 && getenv("ODD_COUNT") ? "ODD_COUNT" : "COUNT", 1);
  float* values = to_device(std::vector<float>(count + 1));
  printf("rank %d is process %d\n", rank, getpid());
  fflush(stdout);
  ncclResult_t result = ncclSuccess;
  while (ncclAllReduce(values, values, count, ncclFloat, ncclSum, comm, stream) == 0 &&
         cudaStreamSynchronize(stream) == 0)
    usleep(2000);
  OK(ncclCommGetAsyncError(comm, &result));
  printf("rank %d got error %d: %s\n", rank, result, ncclGetLastError(comm));
  OK(ncclCommAbort(comm));
  OK(cudaFree(values));
  exit(0);
}

// Rank 0 gives up a receive that nobody answers.
void abort_a_receive() {
  if (rank != 0) until_failure();
  OK(ncclRecv(to_device(std::vector{0}), 1, ncclInt, 1, comm, stream));
  REQUIRE(cudaStreamQuery(stream) == cudaErrorNotReady);
  OK(ncclCommAbort(comm));
  OK(cudaStreamSynchronize(stream));
  exit(0);
}

void leave_early() { rank == ranks - 1 ? exit(0) : until_failure(); }

// One thread drives every device, and copies between the first two.
void one_process() {
  int count = 0;
  OK(cudaGetDeviceCount(&count));
  std::vector<ncclComm_t> comms(count);
  std::vector<int*> buffers;
  OK(ncclCommInitAll(comms.data(), count, nullptr));
  const int elements = 1'200'001;
  std::vector<int> pattern(elements), sums(elements);
  for (int i = 0; i < elements; ++i) pattern[i] = i, sums[i] = i * count;
  for (int device = 0; device < count; ++device)
    OK(cudaSetDevice(device)), buffers.push_back(to_device(pattern));
  ncclGroupStart();
  for (int device = 0; device < count; ++device)
    OK(ncclReduce(buffers[device], buffers[device], elements, ncclInt, ncclSum, 0, comms[device], nullptr));
  OK(ncclGroupEnd());
  OK(cudaMemcpyPeer(buffers[1] + 1, 1, buffers[0] + 1, 0, (elements - 1) * 4));
  REQUIRE(to_host(buffers[1], elements) == sums);
  REQUIRE(cudaMemcpyPeer(buffers[1], count, buffers[0], 0, 4) == cudaErrorInvalidDevice);
  for (ncclComm_t each : comms) OK(ncclCommDestroy(each));
}

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> checks{
      {"types", types},           {"edges", edge_values}, {"streams", streams},
      {"split", split},           {"refusals", refusals}, {"until-failure", until_failure},
      {"abort", abort_a_receive}, {"leave", leave_early}, {"one-process", one_process}};
  ncclUniqueId id;
  OK(ncclGetUniqueId(&id));
  OK(ncclCommInitRank(&comm, ranks, id, rank));
  OK(cudaStreamCreate(&stream));
  for (int i = 1; i < argc; ++i)
    isdigit(argv[i][0]) ? every_collective(atol(argv[i])) : checks.at(doing = argv[i])();
  OK(ncclCommDestroy(comm));
  puts("passed");
}
