#include "gpu/driver/capture.h"

#include <algorithm>
#include <list>
#include <thread>

namespace cnuas::gpu::driver {
namespace {

struct Capture {
  struct Member {
    Stream stream;
    std::vector<cudaGraphNode_t> last;
  };

  std::uint64_t id;
  cudaStreamCaptureMode mode;
  std::list<Member> members;  // the first is where it began
  std::thread::id thread = std::this_thread::get_id();
  std::shared_ptr<Graph> graph = std::make_shared<Graph>();
  cudaGraph_t handle = graphs().add(graph);
  bool is_spoilt = false;

  [[noreturn]] void spoil(cudaError_t error, const char* words) {
    is_spoilt = true;
    refuse(error, words);
  }
};

// Every command passes here, and nearly always there is no capture.
std::atomic<int> captures_under_way = 0;

// The captures under way, locked for as long as this lasts.
class Captures {
 public:
  static std::list<Capture>& all() {
    static auto& list = *new std::list<Capture>;
    return list;
  }

  Captures() = default;
  explicit Captures(const Stream& stream) {
    for (Capture& each : all()) {
      for (Capture::Member& one : each.members) {
        if (one.stream.queue == stream.queue) capture = &each, member = &one;
        if (one.stream.blocking && one.stream.session == stream.session && stream.is_legacy())
          blocked = &each;
      }
    }
  }

  // Whether work for the stream goes into a graph. Refuses it if it can go nowhere.
  bool takes_work() const {
    if (blocked != nullptr) {
      blocked->spoil(cudaErrorStreamCaptureImplicit,
                     "the legacy default stream cannot be used while a blocking stream is being captured");
    }
    if (capture != nullptr && capture->is_spoilt) refuse(cudaErrorStreamCaptureInvalidated);
    return capture != nullptr;
  }

  Capture* capture = nullptr;
  Capture::Member* member = nullptr;
  Capture* blocked = nullptr;  // one that the stream would wait for

 private:
  static inline std::mutex mutex_;
  std::lock_guard<std::mutex> lock_{mutex_};
};

void add_missing(std::vector<cudaGraphNode_t>& nodes, Nodes more) {
  for (cudaGraphNode_t node : more) {
    if (std::ranges::count(nodes, node) == 0) nodes.push_back(node);
  }
}

}  // namespace

void begin_capture(const Stream& stream, cudaStreamCaptureMode mode) {
  check_choice(mode, cudaStreamCaptureModeGlobal, cudaStreamCaptureModeRelaxed, "a cudaStreamCaptureMode");
  if (stream.is_legacy())
    refuse(cudaErrorStreamCaptureUnsupported, "the legacy default stream cannot be captured");
  const Captures found(stream);
  if (found.capture != nullptr) refuse(cudaErrorIllegalState, "the stream is being captured already");
  static std::uint64_t last_id = 0;
  Captures::all().push_back({++last_id, mode, {{stream}}});
  ++captures_under_way;
}

cudaGraph_t end_capture(const Stream& stream) {
  std::list<Capture> ended;
  {
    const Captures found(stream);
    if (found.capture == nullptr) refuse(cudaErrorIllegalState, "the stream is not being captured");
    if (found.member != &found.capture->members.front())
      found.capture->spoil(cudaErrorStreamCaptureUnmatched,
                           "a capture must end in the stream where it began");
    if (found.capture->mode != cudaStreamCaptureModeRelaxed &&
        found.capture->thread != std::this_thread::get_id())
      found.capture->spoil(cudaErrorStreamCaptureWrongThread,
                           "a capture must end in the thread where it began");
    ended.splice(ended.end(), Captures::all(),
                 std::ranges::find(Captures::all(), found.capture->id, &Capture::id));
    --captures_under_way;
  }
  const Capture& capture = ended.front();
  const bool is_joined = std::ranges::all_of(capture.members, [&](const Capture::Member& member) {
    return capture.graph->leads_to(member.last, capture.members.front().last);
  });
  if (is_joined && !capture.is_spoilt) return capture.handle;
  graphs().remove(capture.handle);
  if (capture.is_spoilt) refuse(cudaErrorStreamCaptureInvalidated);
  refuse(cudaErrorStreamCaptureUnjoined,
         "the stream must first wait for the others that have joined its capture");
}

CaptureInfo capture_info(const Stream& stream) {
  if (captures_under_way == 0) return {};
  const Captures found(stream);
  if (found.blocked != nullptr) refuse(cudaErrorStreamCaptureImplicit);
  if (found.capture == nullptr) return {};
  return {found.capture->is_spoilt ? cudaStreamCaptureStatusInvalidated : cudaStreamCaptureStatusActive,
          found.capture->id, found.capture->handle, found.member->last};
}

void set_capture_dependencies(const Stream& stream, Nodes nodes, bool keeps_old) {
  const Captures found(stream);
  if (!found.takes_work()) refuse(cudaErrorIllegalState, "the stream is not being captured");
  found.capture->graph->leads_to({}, nodes);  // refuses another graph's
  std::vector<cudaGraphNode_t> last = keeps_old ? found.member->last : std::vector<cudaGraphNode_t>();
  add_missing(last, nodes);
  found.member->last = std::move(last);
}

bool capture(const Stream& stream, const Graph::Work& work) {
  const Captures found(stream);
  if (!found.takes_work()) return false;
  found.member->last = {found.capture->graph->add({stream.session, work}, found.member->last)};
  return true;
}

bool capture_record(const Stream& stream, Event& event) {
  event.captured.reset();
  if (captures_under_way == 0) return false;
  const Captures found(stream);
  if (found.takes_work()) event.captured = {found.capture->id, found.member->last};
  return event.captured.has_value();
}

bool capture_wait(const Stream& stream, const Event& event) {
  if (captures_under_way == 0 && !event.captured) return false;
  const Captures found(stream);
  const bool is_member = found.takes_work();
  if (!event.captured) {
    if (is_member && event.time) {
      found.capture->spoil(
          cudaErrorStreamCaptureIsolation,
          "the event was recorded outside the capture; wait for it with cudaEventWaitExternal");
    }
    return is_member;
  }
  const auto its = std::ranges::find(Captures::all(), event.captured->capture, &Capture::id);
  if (its == Captures::all().end())
    refuse(cudaErrorCapturedEvent, "the event was last recorded in a capture that has ended");
  if (is_member && found.capture != &*its)
    found.capture->spoil(cudaErrorStreamCaptureMerge, "the event belongs to another capture");
  if (stream.is_legacy())
    its->spoil(cudaErrorStreamCaptureImplicit, "the legacy default stream cannot join a capture");
  add_missing((is_member ? *found.member : its->members.emplace_back(Capture::Member{stream})).last,
              event.captured->nodes);
  return true;
}

bool is_captured(const Stream& stream) { return captures_under_way != 0 && Captures(stream).takes_work(); }

void refuse_if_captured(const Stream& stream, const char* words) {
  if (captures_under_way == 0) return;
  if (const Captures found(stream); found.takes_work())
    found.capture->spoil(cudaErrorStreamCaptureUnsupported, words);
}

void refuse_if_any_captured(const Session& session) {
  if (captures_under_way == 0) return;
  const Captures locked;
  for (Capture& capture : Captures::all()) {
    if (std::ranges::any_of(capture.members,
                            [&](const auto& member) { return member.stream.session.get() == &session; }))
      capture.spoil(cudaErrorStreamCaptureUnsupported, "one of the device's streams is being captured");
  }
}

cudaStreamCaptureMode& threads_capture_mode() {
  thread_local cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  return mode;
}

void refuse_if_unsafe_in_capture() {
  if (captures_under_way == 0 || threads_capture_mode() == cudaStreamCaptureModeRelaxed) return;
  const Captures locked;
  for (Capture& capture : Captures::all()) {
    const bool is_own =
        capture.thread == std::this_thread::get_id() && capture.mode != cudaStreamCaptureModeRelaxed;
    if (is_own || (capture.mode == cudaStreamCaptureModeGlobal && threads_capture_mode() == capture.mode)) {
      capture.spoil(cudaErrorStreamCaptureUnsupported,
                    "a stream is being captured, and this call would not be in its graph; see "
                    "cudaThreadExchangeStreamCaptureMode");
    }
  }
}

}  // namespace cnuas::gpu::driver
