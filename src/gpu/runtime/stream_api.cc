// Streams and events.
#include <algorithm>

#include "gpu/runtime/runtime.h"

using namespace cnuas::gpu;
using namespace cnuas::gpu::runtime;

namespace {

using Time = std::chrono::steady_clock::time_point;

// Recording an event again replaces this, and leaves alone whoever waits for the old one.
struct Recording {
  bool timed = true;
  std::shared_ptr<Session> session;
  Mark mark;
  std::shared_ptr<Time> time;
};

class Events {
 public:
  static Events& instance() {
    static Events& only = *new Events;
    return only;
  }

  cudaEvent_t add(bool timed) {
    const std::lock_guard lock(mutex_);
    return events_.emplace(reinterpret_cast<cudaEvent_t>(++last_handle_), Recording{timed}).first->first;
  }
  Recording get(cudaEvent_t event) {
    const std::lock_guard lock(mutex_);
    return find(event)->second;
  }
  void set(cudaEvent_t event, Recording recording) {
    const std::lock_guard lock(mutex_);
    find(event)->second = std::move(recording);
  }
  void remove(cudaEvent_t event) {
    const std::lock_guard lock(mutex_);
    events_.erase(find(event));
  }

 private:
  std::map<cudaEvent_t, Recording>::iterator find(cudaEvent_t event) {
    const auto found = events_.find(event);
    if (found == events_.end())
      refuse(cudaErrorInvalidResourceHandle, "the event was never created, or has been destroyed");
    return found;
  }

  std::mutex mutex_;
  std::map<cudaEvent_t, Recording> events_;
  std::uintptr_t last_handle_ = 0x1000;
};

Events& events() { return Events::instance(); }

void query(Session& session, const std::vector<Mark>& marks) {
  if (!std::all_of(marks.begin(), marks.end(), std::mem_fn(&Mark::is_reached))) refuse(cudaErrorNotReady);
  session.finish(marks);
}

}  // namespace

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return api([&] {
    cudaStream_t& handle = out(stream);
    handle =
        the_runtime().add_stream(the_runtime().session()->new_stream((flags & cudaStreamNonBlocking) == 0));
  });
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int) {
  return cudaStreamCreateWithFlags(stream, flags);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  for (int* bound : {least, greatest}) {
    if (bound != nullptr) *bound = 0;
  }
  return cudaSuccess;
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
  return api([&] { the_runtime().remove_stream(stream); });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return api([&] {
    const Stream found = the_runtime().stream(stream);
    query(*found.session, found.session->before(found));
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return api([&] {
    const Stream found = the_runtime().stream(stream);
    found.session->finish(found.session->before(found));
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  return api([&] {
    const Stream found = the_runtime().stream(stream);
    found.session->submit(found, [mark = events().get(event).mark] { mark.wait(); });
  });
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* data, unsigned) {
  return api([&] {
    const Stream found = the_runtime().stream(stream);
    found.session->submit(
        found, [=, call = &out(callback)] { call(stream, found.session->fault(), data); }, true);
  });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return api([&] {
    const Stream found = the_runtime().stream(stream);
    found.session->submit(found, [data, call = &out(function)] { call(data); });
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return api([&] {
    cudaEvent_t& handle = out(event);
    handle = events().add((flags & cudaEventDisableTiming) == 0);
  });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, cudaEventDefault); }
cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return api([&] { events().remove(event); });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return api([&] {
    const Stream found = the_runtime().stream(stream);
    Recording recording{
        .timed = events().get(event).timed, .session = found.session, .time = std::make_shared<Time>()};
    recording.mark =
        found.session->submit(found, [time = recording.time] { *time = std::chrono::steady_clock::now(); });
    events().set(event, std::move(recording));
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return api([&] {
    if (const Recording recording = events().get(event); recording.session)
      query(*recording.session, {recording.mark});
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return api([&] {
    if (const Recording recording = events().get(event); recording.session)
      recording.session->finish({recording.mark});
  });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return api([&] {
    const Recording first = events().get(start), last = events().get(end);
    if (!first.session || !last.session || !first.timed || !last.timed) {
      refuse(cudaErrorInvalidResourceHandle, "both events must have been recorded, with timing");
    }
    query(*last.session, {first.mark, last.mark});
    out(milliseconds) = std::chrono::duration<float, std::milli>(*last.time - *first.time).count();
  });
}
