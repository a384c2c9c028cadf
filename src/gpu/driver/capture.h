// Stream capture: what is given to a stream goes into a graph. The rules are those of "Creating a Graph Using
// Stream Capture", in CUDA's programming guide. A call that breaks one also spoils the capture.
#pragma once

#include "gpu/driver/graph.h"

namespace cnuas::gpu::driver {

void begin_capture(const Stream& stream, cudaStreamCaptureMode mode);
cudaGraph_t end_capture(const Stream& stream);

struct CaptureInfo {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  std::uint64_t id = 0;
  cudaGraph_t graph = nullptr;
  Nodes last;  // what the next node will come after; good until the next call on the stream
};
CaptureInfo capture_info(const Stream& stream);
void set_capture_dependencies(const Stream& stream, Nodes nodes, bool keeps_old);

// Each of these three gives false, and does nothing, if it has no part in a capture.
bool capture(const Stream& stream, const Graph::Work& work);
bool capture_record(const Stream& stream, Event& event);
bool capture_wait(const Stream& stream, const Event& event);

bool is_captured(const Stream& stream);
void refuse_if_captured(const Stream& stream, const char* words);
void refuse_if_any_captured(const Session& session);

// For calls that take effect at once, such as allocations, and so would be missing from a graph's launches.
cudaStreamCaptureMode& threads_capture_mode();
void refuse_if_unsafe_in_capture();

}  // namespace cnuas::gpu::driver
