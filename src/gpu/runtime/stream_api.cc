// Streams, and their calls to the host.
#include <thread>

#include "gpu/runtime/runtime.h"

using namespace cnuas::gpu;
using namespace cnuas::gpu::runtime;

namespace {

// A thread that waits for a command runs it, but a program's callback must not find itself on its own thread.
void call_back(Session& session, const std::function<void()>& call) {
  session.flush_printed();
  const auto run = [&] {
    Runtime::is_in_callback() = true;
    call();
    Runtime::is_in_callback() = false;
  };
  CommandQueue::is_on_a_queues_thread() ? run() : std::thread(run).join();
}

// The legacy stream answers for all that take turns with it, and any other only for itself.
std::vector<Mark> work_of(const Stream& stream) {
  if (stream.is_legacy()) return stream.session->before(stream);
  return {{stream.queue, stream.queue->last()}};
}

}  // namespace

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return api([&] {
    cudaStream_t& handle = out(stream);
    check_flags(flags, cudaStreamNonBlocking);
    handle = the_runtime().streams.add(the_runtime().session()->new_stream(flags == cudaStreamDefault));
  });
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

// CUDA clamps a priority to the device's range, and ours has only 0.
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int) {
  return cudaStreamCreateWithFlags(stream, flags);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return api([&] {
    the_runtime().session();
    for (int* bound : {least, greatest}) {
      if (bound != nullptr) *bound = 0;
    }
  });
}

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) {
  return api([&] {
    out(flags) = the_runtime().stream(stream).blocking ? cudaStreamDefault : cudaStreamNonBlocking;
  });
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
  return api([&] {
    the_runtime().stream(stream);
    out(priority) = 0;
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return api([&] {
    the_runtime().stream(stream);
    the_runtime().streams.remove(stream);
  });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return api([&] {
    const Stream found = the_runtime().stream(stream);
    if (!all_reached(work_of(found))) refuse(cudaErrorNotReady);
    found.session->finish({});
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return api([&] {
    const Stream found = the_runtime().stream(stream);
    found.session->finish(work_of(found));
  });
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* data,
                                  unsigned flags) {
  return api([&] {
    const Stream found = the_runtime().stream(stream);
    check_flags(flags, kLibraryCallback);
    const auto command = [stream, data, flags, call = &out(callback), session = found.session.get()] {
      if (flags == kLibraryCallback) return call(stream, session->fault(), data);
      call_back(*session, [&] { call(stream, session->fault(), data); });
    };
    found.session->submit(found, command, true);
  });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return api([&] {
    const Stream found = the_runtime().stream(stream);
    found.session->submit(found, [data, call = &out(function), session = found.session.get()] {
      call_back(*session, [&] { call(data); });
    });
  });
}
