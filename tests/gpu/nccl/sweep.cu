// usage: sweep OPERATION[,OPERATION...] BYTES...
// One rank of a job on NVIDIA's NCCL. It runs each operation at each size, and checks every element.
// With ONLY_CHOOSE=1 it runs nothing, and NCCL only logs the algorithm that it would take.
#include <nccl.h>
#include <unistd.h>

#include <functional>
#include <map>
#include <sstream>

#include "../collectives/job.h"

namespace {

const int rank = setting("RANK", 0), ranks = setting("WORLD_SIZE", 1);
ncclComm_t comm;
cudaStream_t stream;

// Small whole numbers, so that a sum is exact in any order, and different in each round.
float value(int of_rank, size_t index, int round) {
  return static_cast<float>((index * 7 + of_rank * 131L + round * 17L) % 1009);
}

float sum(size_t index, int round) {
  float total = 0;
  for (int each = 0; each < ranks; ++each) total += value(each, index, round);
  return total;
}

// Counts are of one rank's share, which is the whole for an all-reduce.
struct Operation {
  size_t inputs, outputs;  // in shares
  std::function<ncclResult_t(const float* in, float* out, size_t count)> start;
  std::function<float(size_t index, size_t count, int round)> expected;
};

ncclResult_t send_to_all(const float* in, float* out, size_t count) {
  OK(ncclGroupStart());
  for (int peer = 0; peer < ranks; ++peer) {
    OK(ncclSend(in + peer * count, count, ncclFloat, peer, comm, stream));
    OK(ncclRecv(out + peer * count, count, ncclFloat, peer, comm, stream));
  }
  return ncclGroupEnd();
}

Operation operation_named(const std::string& name) {
  const size_t all = ranks;
  const int root = ranks - 1;
  const std::map<std::string, Operation> operations = {
      {"all-reduce",
       {1, 1,
        [](auto in, auto out, size_t count) {
          return ncclAllReduce(in, out, count, ncclFloat, ncclSum, comm, stream);
        },
        [](size_t index, size_t, int round) { return sum(index, round); }}},
      {"all-gather",
       {1, all,
        [](auto in, auto out, size_t count) {
          return ncclAllGather(in, out, count, ncclFloat, comm, stream);
        },
        [](size_t index, size_t count, int round) {
          return value(static_cast<int>(index / count), index % count, round);
        }}},
      {"reduce-scatter",
       {all, 1,
        [](auto in, auto out, size_t count) {
          return ncclReduceScatter(in, out, count, ncclFloat, ncclSum, comm, stream);
        },
        [](size_t index, size_t count, int round) { return sum(rank * count + index, round); }}},
      {"broadcast",
       {1, 1,
        [=](auto in, auto out, size_t count) {
          return ncclBroadcast(in, out, count, ncclFloat, root, comm, stream);
        },
        [=](size_t index, size_t, int round) { return value(root, index, round); }}},
      {"reduce",
       {1, 1,
        [=](auto in, auto out, size_t count) {
          return ncclReduce(in, out, count, ncclFloat, ncclSum, root, comm, stream);
        },
        [=](size_t index, size_t, int round) { return rank == root ? sum(index, round) : 0; }}},
      {"send", {all, all, send_to_all, [](size_t index, size_t count, int round) {
                  return value(static_cast<int>(index / count), rank * count + index % count, round);
                }}}};
  return operations.at(name);
}

// A failure of the network does not end the kernel, so a program must look for it.
void finish() {
  ncclResult_t error = ncclSuccess;
  while (error == ncclSuccess && cudaStreamQuery(stream) == cudaErrorNotReady) {
    OK(ncclCommGetAsyncError(comm, &error));
    usleep(50);
  }
  if (error == ncclSuccess) return OK(cudaStreamSynchronize(stream));
  std::printf("NCCL failed: %s\n", ncclGetErrorString(error));
  std::fflush(stdout);
  ncclCommAbort(comm);
  std::exit(3);
}

cudaGraphExec_t captured(const std::function<ncclResult_t()>& work) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  OK(work());
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiate(&executable, graph));
  OK(cudaGraphDestroy(graph));
  return executable;
}

void check(const Operation& operation, size_t count) {
  constexpr size_t kPadding = 4;  // LL128 reads whole words of 16 bytes
  std::vector<float> input(operation.inputs * count + kPadding);
  float *in = to_device(input), *out = to_device(std::vector<float>(operation.outputs * count + kPadding));
  const auto start = [&] { return operation.start(in, out, count); };
  cudaGraphExec_t graph = setting("IN_GRAPH", 0) != 0 ? captured(start) : nullptr;
  for (int round = 0; round < setting("ROUNDS", 2); ++round) {
    for (size_t index = 0; index < input.size(); ++index) input[index] = value(rank, index, round);
    OK(cudaMemcpy(in, input.data(), input.size() * sizeof(float), cudaMemcpyHostToDevice));
    graph != nullptr ? OK(cudaGraphLaunch(graph, stream)) : OK(start());
    finish();
    const std::vector<float> output = to_host(out, operation.outputs * count);
    for (size_t index = 0; index < output.size(); ++index)
      REQUIRE(output[index] == operation.expected(index, count, round));
  }
  if (graph != nullptr) OK(cudaGraphExecDestroy(graph));
  OK(cudaFree(in));
  OK(cudaFree(out));
}

void choose(const Operation& operation, size_t count) {
  ncclSimInfo_t estimate = NCCL_SIM_INFO_INITIALIZER;
  OK(ncclGroupStart());
  OK(operation.start(nullptr, nullptr, count));
  OK(ncclGroupSimulateEnd(&estimate));
  if (rank == 0) std::printf("%s: %f us\n", doing.c_str(), estimate.estimatedTime);
}

}  // namespace

int main(int count, char** arguments) {
  ncclUniqueId id;
  OK(ncclGetUniqueId(&id));
  OK(ncclCommInitRank(&comm, ranks, id, rank));
  OK(cudaStreamCreate(&stream));
  std::istringstream names(arguments[1]);
  for (std::string name; std::getline(names, name, ',');) {
    const Operation operation = operation_named(name);
    for (int at = 2; at < count; ++at) {
      doing = name + " of " + arguments[at];
      const size_t shares = std::max(operation.inputs, operation.outputs);
      const size_t elements = std::max<size_t>(std::stoull(arguments[at]) / sizeof(float) / shares, 1);
      (setting("ONLY_CHOOSE", 0) != 0 ? choose : check)(operation, elements);
    }
  }
  OK(ncclCommDestroy(comm));
  std::puts("passed");
}
