// Events. Each belongs to the device that was current at its making.
#include <fmt/core.h>

#include "gpu/runtime/runtime.h"

using namespace cnuas::gpu;
using namespace cnuas::gpu::runtime;

namespace {

Event find_event(cudaEvent_t handle) {
  Event event = the_runtime().events.get(handle);
  Runtime::check_use(*event.session);
  return event;
}

void check_same_device(const Session& first, const Session& second, const char* both) {
  if (&first != &second) {
    refuse(cudaErrorInvalidResourceHandle, fmt::format("{} must be of one device, not of devices {} and {}",
                                                       both, first.ordinal(), second.ordinal()));
  }
}

void query(Session& session, const std::vector<Mark>& marks) {
  if (!all_reached(marks)) refuse(cudaErrorNotReady);
  session.finish(marks);
}

}  // namespace

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return api([&] {
    cudaEvent_t& handle = out(event);
    check_flags(flags, cudaEventBlockingSync | cudaEventDisableTiming | cudaEventInterprocess);
    const bool timed = (flags & cudaEventDisableTiming) == 0;
    if (timed && (flags & cudaEventInterprocess) != 0)
      refuse(cudaErrorInvalidValue, "cudaEventInterprocess needs cudaEventDisableTiming");
    handle = the_runtime().events.add({the_runtime().session(), timed});
  });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, cudaEventDefault); }

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return api([&] {
    find_event(event);
    the_runtime().events.remove(event);
  });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return api([&] {
    const Stream found = the_runtime().stream(stream);
    Event recorded = find_event(event);
    check_same_device(*recorded.session, *found.session, "the event and the stream");
    recorded.time = std::make_shared<Event::Time>();
    recorded.mark =
        found.session->submit(found, [time = recorded.time] { *time = std::chrono::steady_clock::now(); });
    the_runtime().events.change(event, [&](Event& kept) { kept = std::move(recorded); });
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return api([&] {
    const Stream found = the_runtime().stream(stream);
    check_flags(flags, cudaEventWaitExternal);
    if (flags != cudaEventWaitDefault) refuse(cudaErrorIllegalState, "the stream is not being captured");
    found.session->submit(found, [mark = find_event(event).mark] { mark.wait(); });
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return api([&] {
    const Event found = find_event(event);
    query(*found.session, {found.mark});
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return api([&] {
    const Event found = find_event(event);
    found.session->finish({found.mark});
  });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return api([&] {
    float& elapsed = out(milliseconds);
    const Event first = find_event(start), last = find_event(end);
    if (!first.time || !last.time || !first.timed || !last.timed)
      refuse(cudaErrorInvalidResourceHandle, "both events must have been recorded, with timing");
    check_same_device(*first.session, *last.session, "both events");
    query(*last.session, {first.mark, last.mark});
    elapsed = std::chrono::duration<float, std::milli>(*last.time - *first.time).count();
  });
}
