// Collectives, sends and receives, and their place on streams.
#include <fmt/core.h>

#include "gpu/ccl/group.h"
#include "gpu/link/arithmetic.h"

namespace cnuas::gpu::ccl {
namespace {

using Cause = JobError::Cause;

constexpr std::uint64_t kMaxCount = std::uint64_t{1} << 48;

void run_calls(Batch& batch) {
  std::vector<Operation> operations;
  for (Call& call : batch.calls) {
    const Bytes factor = call.factor_on_device.load();
    std::copy(factor.begin(), factor.end(), call.factor.begin());
    operations.push_back({call.signature, call.input.load().data(), call.output.room().data(), call.factor});
  }
  batch.comm->communicator()->run(operations);
  for (Call& call : batch.calls) call.output.store();
}

// NCCL would leave the stream hanging. We end it, and fail the next synchronisation so that it is noticed.
void run_on_stream(cudaStream_t, cudaError_t fault, void* owned) {
  const std::unique_ptr<Batch> batch(static_cast<Batch*>(owned));
  Communicator& communicator = *batch->comm->communicator();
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

// While it lasts, the communicator's device is the thread's, and so the null stream is that device's.
class OnDeviceOf {
 public:
  explicit OnDeviceOf(const ncclComm& comm) {
    cudaGetDevice(&callers_);
    cudaSetDevice(comm.session->ordinal());
  }
  OnDeviceOf(const OnDeviceOf&) = delete;
  ~OnDeviceOf() { cudaSetDevice(callers_); }

 private:
  int callers_ = 0;
};

// NCCL launches a kernel on the stream, which fails for another device's. So does recording an event.
void check_stream(ncclComm& comm, cudaStream_t stream) {
  if (stream == nullptr || stream == comm.checked_stream) return;
  const OnDeviceOf on_device(comm);
  if (const cudaError_t error = make_wait(stream, stream)) {
    refuse(fmt::format("the stream is not one of device {}: {}", comm.session->ordinal(),
                       cudaGetErrorString(error)),
           Cause::kDevice);
  }
  comm.checked_stream = stream;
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

Call call_for(const ncclComm& comm, const Arguments& given) {
  const int rank = comm.communicator()->rank(), ranks = comm.communicator()->size();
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

ncclResult_t enqueue(const Arguments& given, ncclComm_t handle, cudaStream_t stream,
                     const char* function = __builtin_FUNCTION()) {
  const auto body = [&] {
    const std::shared_ptr<ncclComm> comm = find_working(handle);
    try {
      check_stream(*comm, stream);
      add_to_group(comm, stream, call_for(*comm, given));
    } catch (const JobError& error) {
      if (!comm->blocking) comm->fail(error);
      throw;
    }
  };
  return grouped(std::ref(body), function);
}

}  // namespace

void check_transfers_to_self(const Batch& batch) {
  const int rank = batch.comm->communicator()->rank();
  std::vector<std::size_t> sent, received;
  for (const Call& call : batch.calls) {
    if (!call.signature.is_collective() && call.signature.root == rank)
      (call.signature.kind == Kind::kSend ? sent : received).push_back(call.signature.bytes());
  }
  if (sent != received) {
    refuse(fmt::format("each send of rank {} to itself needs a receive of the same size in the same group",
                       rank),
           Cause::kUsage);
  }
}

void submit(Batch&& batch) {
  const std::vector<cudaStream_t> streams = batch.streams;
  const std::span others = std::span(streams).subspan(1);
  const OnDeviceOf on_device(*batch.comm);
  for (cudaStream_t other : others) make_wait(streams.front(), other);
  batch.turn = batch.comm->communicator()->book();
  auto* owned = new Batch(std::move(batch));
  const cudaError_t error =
      cudaStreamAddCallback(streams.front(), run_on_stream, owned, driver::kLibraryCallback);
  for (cudaStream_t other : others) make_wait(other, streams.front());
  if (error == cudaSuccess) return;
  run_on_stream(nullptr, error, owned);
  refuse(cudaGetErrorString(error), Cause::kDevice);
}

}  // namespace cnuas::gpu::ccl

using namespace cnuas::gpu::ccl;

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
