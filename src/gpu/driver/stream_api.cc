// The driver API: streams and events.
#include "gpu/driver/api.h"
#include "gpu/driver/copies.h"
#include "gpu/driver/events.h"
#include "gpu/driver/streams.h"

using namespace cnuas::gpu;
using namespace cnuas::gpu::driver;

namespace {

End word_at(CUdeviceptr address, std::size_t bytes) {
  if (address % bytes != 0)
    refuse(cudaErrorInvalidValue, "the address must be a multiple of the value's size");
  return checked_end({reinterpret_cast<const void*>(address), bytes}, {bytes, 1, 1}, true, "value");
}

template <typename Word>
void wait_for_value(CUstream handle, CUdeviceptr address, Word value, unsigned flags) {
  const Stream stream = the_driver().stream(handle);
  if ((flags & CU_STREAM_WAIT_VALUE_FLUSH) != 0)
    refuse(cudaErrorNotSupported, "CU_STREAM_WAIT_VALUE_FLUSH is not supported");
  check_flags(flags, CU_STREAM_WAIT_VALUE_NOR);
  const auto passes = [value, flags](std::uint64_t read) {
    const auto found = static_cast<Word>(read);
    switch (flags) {
      case CU_STREAM_WAIT_VALUE_GEQ: return static_cast<std::make_signed_t<Word>>(found - value) >= 0;
      case CU_STREAM_WAIT_VALUE_EQ: return found == value;
      case CU_STREAM_WAIT_VALUE_AND: return (found & value) != 0;
      default: return static_cast<Word>(~(found | value)) != 0;
    }
  };
  stream.session->submit(stream, WaitForValue{word_at(address, sizeof value), sizeof value, passes});
}

template <typename Word>
void write_value(CUstream handle, CUdeviceptr address, Word value, unsigned flags) {
  const Stream stream = the_driver().stream(handle);
  check_flags(flags, CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER);
  const auto bytes = std::as_bytes(std::span(&value, 1));
  stream.session->submit(
      stream, Fill{word_at(address, sizeof value), {sizeof value, 1, 1}, {bytes.begin(), bytes.end()}});
}

}  // namespace

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return in_context([&] { create_stream(stream, flags); });
}

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int /*priority*/) {
  return in_context([&] { create_stream(stream, flags); });
}

CUresult cuStreamDestroy(CUstream stream) {
  return once_started([&] { destroy_stream(stream); });
}

CUresult cuStreamGetFlags(CUstream stream, unsigned* flags) {
  return in_stream(stream, [&] { stream_flags(stream, flags); });
}

CUresult cuStreamGetPriority(CUstream stream, int* priority) {
  return in_stream(stream, [&] { stream_priority(stream, priority); });
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  return in_stream(stream, [&] { out(context) = handle_of(the_driver().stream(stream).session->context()); });
}

CUresult cuStreamQuery(CUstream stream) {
  return in_stream(stream, [&] { query_stream(stream); });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return in_stream(stream, [&] { synchronize_stream(stream); });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return in_stream(stream, [&] { wait_for_event(stream, event, flags); });
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  return in_stream(stream, [&] { call_host(stream, function, data); });
}

CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags) {
  return in_stream(stream, [&] { wait_for_value(stream, address, value, flags); });
}

CUresult cuStreamWaitValue64(CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags) {
  return in_stream(stream, [&] { wait_for_value(stream, address, value, flags); });
}

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags) {
  return in_stream(stream, [&] { write_value(stream, address, value, flags); });
}

CUresult cuStreamWriteValue64(CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags) {
  return in_stream(stream, [&] { write_value(stream, address, value, flags); });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return in_context([&] { create_event(event, flags); });
}

CUresult cuEventDestroy(CUevent event) {
  return once_started([&] { destroy_event(event); });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return in_stream(stream, [&] { record_event(event, stream); });
}

CUresult cuEventQuery(CUevent event) {
  return once_started([&] { query_event(event); });
}

CUresult cuEventSynchronize(CUevent event) {
  return once_started([&] { synchronize_event(event); });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return once_started([&] { time_between(milliseconds, start, end); });
}
