#include "gpu/driver/streams.h"

#include "gpu/driver/capture.h"

namespace cnuas::gpu::driver {
namespace {

// The legacy stream answers for all that take turns with it, and any other only for itself.
std::vector<Mark> work_of(const Stream& stream) {
  refuse_if_captured(stream, "a stream that is being captured has no work to wait for");
  if (stream.is_legacy()) return stream.session->before(stream);
  return {{stream.queue, stream.queue->last()}};
}

}  // namespace

void create_stream(cudaStream_t* stream, unsigned flags) {
  cudaStream_t& handle = out(stream);
  check_flags(flags, cudaStreamNonBlocking);
  handle = the_driver().streams.add(the_driver().session()->new_stream(flags == cudaStreamDefault));
}

void priority_range(int* least, int* greatest) {
  the_driver().session();
  for (int* bound : {least, greatest}) {
    if (bound != nullptr) *bound = 0;
  }
}

void stream_flags(cudaStream_t stream, unsigned* flags) {
  out(flags) = the_driver().stream(stream).blocking ? cudaStreamDefault : cudaStreamNonBlocking;
}

void stream_priority(cudaStream_t stream, int* priority) {
  the_driver().stream(stream);
  out(priority) = 0;
}

void destroy_stream(cudaStream_t stream) {
  const Stream found = the_driver().stream(stream);
  if (!found.is_legacy()) refuse_if_captured(found, "end the stream's capture first");
  the_driver().streams.remove(stream);
}

void query_stream(cudaStream_t stream) {
  const Stream found = the_driver().stream(stream);
  if (!all_reached(work_of(found))) refuse(cudaErrorNotReady);
  found.session->finish({});
}

void synchronize_stream(cudaStream_t stream) {
  const Stream found = the_driver().stream(stream);
  found.session->finish(work_of(found));
}

void add_callback(cudaStream_t stream, cudaStreamCallback_t callback, void* data, unsigned flags) {
  const Stream found = the_driver().stream(stream);
  check_flags(flags, kLibraryCallback);
  refuse_if_captured(found, "neither such a callback nor CnuasCCL can be captured");
  const auto call = [stream, data, function = &out(callback)](cudaError_t fault) {
    function(stream, fault, data);
  };
  if (flags != kLibraryCallback) {
    found.session->submit(found, HostCall{call, true});
  } else {
    found.session->submit(found, Cleanup{[call, session = found.session.get()] { call(session->fault()); }});
  }
}

void call_host(cudaStream_t stream, cudaHostFn_t function, void* data) {
  const Stream found = the_driver().stream(stream);
  found.session->submit(found, HostCall{[data, call = &out(function)](cudaError_t) { call(data); }});
}

}  // namespace cnuas::gpu::driver
