// Collectives, sends and receives; groups of them; and their place on streams.
#include <fmt/core.h>

#include <future>

#include "gpu/ccl/api.h"
#include "gpu/device/host_view.h"
#include "gpu/link/arithmetic.h"

namespace cnuas::gpu::ccl {
namespace {

using Cause = JobError::Cause;

constexpr std::uint64_t kMaxCount = std::uint64_t{1} << 48;

struct Call {
  Signature signature;
  HostView input, output, factor_on_device;
  std::array<std::uint8_t, 8> factor{};
};

// One communicator's calls of one group. They run together, on the first of their streams.
struct Batch {
  std::shared_ptr<ncclComm> comm;
  std::vector<cudaStream_t> streams;
  std::vector<Call> calls;
  Communicator::Turn turn = 0;
};

struct Group {
  int depth = 0;
  std::vector<std::function<void()>> makers;
  std::vector<Batch> batches;
  std::optional<JobError> refusal;
};

thread_local Group group;

void run_calls(Batch& batch) {
  std::vector<Operation> operations;
  for (Call& call : batch.calls) {
    const Bytes factor = call.factor_on_device.load();
    std::copy(factor.begin(), factor.end(), call.factor.begin());
    operations.push_back({call.signature, call.input.load().data(), call.output.room().data(), call.factor});
  }
  batch.comm->communicator->run(operations);
  for (Call& call : batch.calls) call.output.store();
}

// NCCL would leave the stream hanging. We end it, and fail the next synchronisation so that it is noticed.
void run_on_stream(cudaStream_t, cudaError_t fault, void* owned) {
  const std::unique_ptr<Batch> batch(static_cast<Batch*>(owned));
  Communicator& communicator = *batch->comm->communicator;
  const bool succeeded = communicator.take(batch->turn, [&] {
    if (fault != cudaSuccess)
      refuse(fmt::format("the device of rank {} has faulted: {}", communicator.rank(),
                         cudaGetErrorString(fault)),
             Cause::kDevice);
    run_calls(*batch);
  });
  if (!succeeded && !communicator.was_aborted()) batch->comm->session->passing_error = cudaErrorLaunchFailure;
}

cudaError_t make_wait(cudaStream_t waiter, cudaStream_t awaited) {
  cudaEvent_t event = nullptr;
  cudaError_t error = cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  if (error == cudaSuccess) error = cudaEventRecord(event, awaited);
  if (error == cudaSuccess) error = cudaStreamWaitEvent(waiter, event, 0);
  cudaEventDestroy(event);
  return error;
}

void submit(Batch&& batch) {
  const std::vector<cudaStream_t> streams = batch.streams;
  const std::span others = std::span(streams).subspan(1);
  // The null stream is that of the communicator's device.
  int callers_device = 0;
  cudaGetDevice(&callers_device);
  cudaSetDevice(batch.comm->session->ordinal());
  for (cudaStream_t other : others) make_wait(streams.front(), other);
  batch.turn = batch.comm->communicator->book();
  auto* owned = new Batch(std::move(batch));
  const cudaError_t error = cudaStreamAddCallback(streams.front(), run_on_stream, owned, 0);
  for (cudaStream_t other : others) make_wait(other, streams.front());
  cudaSetDevice(callers_device);
  if (error == cudaSuccess) return;
  run_on_stream(nullptr, error, owned);
  refuse(cudaGetErrorString(error), Cause::kDevice);
}

void end_group() {
  Group ended = std::exchange(group, {});
  if (ended.refusal) throw JobError(*ended.refusal);
  run_side_by_side(ended.makers);
  for (Batch& batch : ended.batches) submit(std::move(batch));
}

HostView view_of(const ncclComm& comm, const void* buffer, std::size_t bytes, const char* role) {
  try {
    return {comm.session->device(), reinterpret_cast<std::uint64_t>(buffer), bytes};
  } catch (const std::exception& error) {
    refuse(fmt::format("the {} is not in the memory of device {}: {}", role, comm.session->ordinal(),
                       error.what()));
  }
}

struct Arguments {
  Kind kind;
  const void* input;
  void* output;
  std::size_t count;
  ncclDataType_t type;
  ncclRedOp_t op = ncclSum;
  int root = 0;
};

Call check(const ncclComm& comm, const Arguments& given) {
  const int rank = comm.communicator->rank(), ranks = comm.communicator->size();
  const auto made = comm.operators.find(given.op);
  const bool is_made = made != comm.operators.end() && made->second.type == given.type;
  if (static_cast<unsigned>(given.type) >= ncclNumTypes)
    refuse(fmt::format("there is no data type {}", static_cast<int>(given.type)));
  if (static_cast<unsigned>(given.op) >= ncclNumOps && !is_made)
    refuse(fmt::format("there is no reduction {} for this type", static_cast<int>(given.op)));
  if (given.root < 0 || given.root >= ranks)
    refuse(fmt::format("rank {} is not one of {}", given.root, ranks));
  if (given.count > kMaxCount)
    refuse(fmt::format("a count of {} is more than any device holds", given.count));
  const Signature signature{given.kind, static_cast<link::Element>(given.type),
                            is_made ? Operator::kScaledSum : static_cast<Operator>(given.op),
                            static_cast<std::uint16_t>(given.root), given.count};
  Call call{signature, view_of(comm, given.input, signature.input_bytes(rank, ranks), "send buffer"),
            view_of(comm, given.output, signature.output_bytes(rank, ranks), "receive buffer")};
  if (is_made) call.factor = made->second.factor;
  if (is_made && made->second.on_device != nullptr)
    call.factor_on_device = view_of(comm, made->second.on_device, size_of(signature.element), "factor");
  return call;
}

void add_to_group(const std::shared_ptr<ncclComm>& comm, cudaStream_t stream, Call call) {
  auto batch = std::ranges::find(group.batches, comm, &Batch::comm);
  if (batch == group.batches.end()) batch = group.batches.insert(batch, {comm});
  if (std::ranges::count(batch->streams, stream) == 0) batch->streams.push_back(stream);
  batch->calls.push_back(std::move(call));
}

ncclResult_t enqueue(const Arguments& given, ncclComm_t handle, cudaStream_t stream,
                     const char* function = __builtin_FUNCTION()) {
  const auto body = [&] {
    try {
      const std::shared_ptr<ncclComm> comm = find_working(handle);
      add_to_group(comm, stream, check(*comm, given));
    } catch (const JobError& error) {
      if (group.depth != 0) group.refusal = error;
      throw;
    }
    if (group.depth == 0) end_group();
  };
  return api(body, function);
}

}  // namespace

void make_with_group(std::function<void()> make) {
  group.depth == 0 ? make() : group.makers.push_back(std::move(make));
}

void run_side_by_side(const std::vector<std::function<void()>>& tasks) {
  std::vector<std::future<void>> running;
  running.reserve(tasks.size());
  for (const std::function<void()>& task : tasks) running.push_back(std::async(std::launch::async, task));
  for (std::future<void>& task : running) task.get();
}

}  // namespace cnuas::gpu::ccl

using namespace cnuas::gpu::ccl;

ncclResult_t ncclGroupStart() {
  ++group.depth;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  return api([] {
    if (group.depth == 0) refuse("no group has been started", Cause::kUsage);
    if (--group.depth == 0) end_group();
  });
}

ncclResult_t ncclAllReduce(const void* input, void* output, size_t count, ncclDataType_t type, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t stream) {
  return enqueue({Kind::kAllReduce, input, output, count, type, op}, comm, stream);
}

ncclResult_t ncclAllGather(const void* input, void* output, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream) {
  return enqueue({Kind::kAllGather, input, output, count, type}, comm, stream);
}

ncclResult_t ncclReduceScatter(const void* input, void* output, size_t count, ncclDataType_t type,
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  return enqueue({Kind::kReduceScatter, input, output, count, type, op}, comm, stream);
}

ncclResult_t ncclBroadcast(const void* input, void* output, size_t count, ncclDataType_t type, int root,
                           ncclComm_t comm, cudaStream_t stream) {
  return enqueue({Kind::kBroadcast, input, output, count, type, ncclSum, root}, comm, stream);
}

ncclResult_t ncclBcast(void* buffer, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                       cudaStream_t stream) {
  return enqueue({Kind::kBroadcast, buffer, buffer, count, type, ncclSum, root}, comm, stream);
}

ncclResult_t ncclReduce(const void* input, void* output, size_t count, ncclDataType_t type, ncclRedOp_t op,
                        int root, ncclComm_t comm, cudaStream_t stream) {
  return enqueue({Kind::kReduce, input, output, count, type, op, root}, comm, stream);
}

ncclResult_t ncclSend(const void* input, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return enqueue({Kind::kSend, input, nullptr, count, type, ncclSum, peer}, comm, stream);
}

ncclResult_t ncclRecv(void* output, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return enqueue({Kind::kReceive, nullptr, output, count, type, ncclSum, peer}, comm, stream);
}
