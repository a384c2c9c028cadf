#include "gpu/driver/events.h"

#include <fmt/core.h>

#include "gpu/driver/capture.h"

namespace cnuas::gpu::driver {
namespace {

Event find_event(cudaEvent_t handle) {
  Event event = the_driver().events.get(handle);
  Driver::check_use(*event.session);
  return event;
}

Event find_uncaptured(cudaEvent_t handle) {
  Event event = find_event(handle);
  if (event.captured) refuse(cudaErrorCapturedEvent, "the event was last recorded in a capture");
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

void create_event(cudaEvent_t* event, unsigned flags) {
  cudaEvent_t& handle = out(event);
  check_flags(flags, cudaEventBlockingSync | cudaEventDisableTiming | cudaEventInterprocess);
  const bool timed = (flags & cudaEventDisableTiming) == 0;
  if (timed && (flags & cudaEventInterprocess) != 0)
    refuse(cudaErrorInvalidValue, "cudaEventInterprocess needs cudaEventDisableTiming");
  handle = the_driver().events.add({the_driver().session(), timed});
}

void destroy_event(cudaEvent_t event) {
  find_event(event);
  the_driver().events.remove(event);
}

void record_event(cudaEvent_t event, const Stream& stream) {
  Event recorded = find_event(event);
  check_same_device(*recorded.session, *stream.session, "the event and the stream");
  if (!capture_record(stream, recorded)) {
    recorded.time = std::make_shared<Instant>();
    recorded.mark = stream.session->submit(stream, Timestamp{recorded.time});
  }
  the_driver().events.change(event, [&](Event& kept) { kept = std::move(recorded); });
}

void record_event(cudaEvent_t event, cudaStream_t stream) {
  record_event(event, the_driver().stream(stream));
}

void wait_for_event(const Stream& stream, cudaEvent_t event) {
  const Event found = find_event(event);
  if (!capture_wait(stream, found)) stream.session->submit(stream, WaitForMark{found.mark});
}

void wait_for_event(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  const Stream found = the_driver().stream(stream);
  check_flags(flags, cudaEventWaitExternal);
  if (flags == cudaEventWaitDefault) return wait_for_event(found, event);
  find_event(event);
  if (!capture(found, WaitForEvent{event})) refuse(cudaErrorIllegalState, "the stream is not being captured");
}

void query_event(cudaEvent_t event) {
  const Event found = find_uncaptured(event);
  query(*found.session, {found.mark});
}

void synchronize_event(cudaEvent_t event) {
  const Event found = find_uncaptured(event);
  found.session->finish({found.mark});
}

void time_between(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  float& elapsed = out(milliseconds);
  const Event first = find_uncaptured(start), last = find_uncaptured(end);
  if (!first.time || !last.time || !first.timed || !last.timed)
    refuse(cudaErrorInvalidResourceHandle, "both events must have been recorded, with timing");
  check_same_device(*first.session, *last.session, "both events");
  query(*last.session, {first.mark, last.mark});
  elapsed = std::chrono::duration<float, std::milli>(*last.time - *first.time).count();
}

}  // namespace cnuas::gpu::driver
