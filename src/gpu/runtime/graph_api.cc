// Graphs, and the capture of streams into them.
#include "gpu/driver/capture.h"
#include "gpu/driver/launches.h"
#include "gpu/runtime/registry.h"
#include "gpu/runtime/volumes.h"

using namespace cnuas::gpu;
using namespace cnuas::gpu::runtime;

namespace {

// The program's references. Each graph that has retained the object holds `life` too.
struct UserObject {
  std::shared_ptr<void> life;
  unsigned references;
};

auto& executables = *new Handles<cudaGraphExec_t, std::shared_ptr<Executable>>("executable graph");
auto& user_objects = *new Handles<cudaUserObject_t, UserObject>("user object");

Nodes nodes_at(const cudaGraphNode_t* first, size_t count) {
  return {count != 0 ? &out(first) : nullptr, count};
}

// `make` gives the node's work, for the current device.
template <typename Make>
cudaError_t add_node(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after, size_t count,
                     Make make, const char* function = __builtin_FUNCTION()) {
  return api(
      [&] {
        cudaGraphNode_t& added = out(node);
        added = graphs().get(graph)->add({the_driver().session(), make()}, nodes_at(after, count));
      },
      function);
}

KernelLaunch launch_of(const cudaKernelNodeParams& launch) {
  return prepare_launch(*the_driver().session(), *find_kernel(launch.func),
                        shape_of(launch.gridDim, launch.blockDim, launch.sharedMemBytes),
                        {launch.kernelParams, launch.extra}, false);
}

void release(cudaUserObject_t object, unsigned references) {
  const UserObject held = user_objects.get(object);
  bool is_last = false;
  user_objects.change(object, [&](UserObject& found) {
    if (references == 0 || references > found.references)
      refuse(cudaErrorInvalidValue, "the program does not hold that many references");
    is_last = (found.references -= references) == 0;
  });
  if (is_last) user_objects.remove(object);
}

}  // namespace

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return api([&] { begin_capture(the_driver().stream(stream), mode); });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return api([&] {
    out(graph) = nullptr;
    *graph = end_capture(the_driver().stream(stream));
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return api([&] { out(status) = capture_info(the_driver().stream(stream)).status; });
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** last_nodes, size_t* count) {
  return api([&] {
    const CaptureInfo info = capture_info(the_driver().stream(stream));
    out(status) = info.status;
    if (id != nullptr) *id = info.id;
    if (graph != nullptr) *graph = info.graph;
    if (last_nodes != nullptr) *last_nodes = info.last.data();
    if (count != nullptr) *count = info.last.size();
  });
}
CNUAS_OWN_NAME(cudaStreamGetCaptureInfo_v2)

cudaError_t cudaStreamUpdateCaptureDependencies(cudaStream_t stream, cudaGraphNode_t* nodes, size_t count,
                                                unsigned flags) {
  return api([&] {
    check_flags(flags, cudaStreamSetCaptureDependencies);
    set_capture_dependencies(the_driver().stream(stream), nodes_at(nodes, count),
                             flags == cudaStreamAddCaptureDependencies);
  });
}
CNUAS_OWN_NAME(cudaStreamUpdateCaptureDependencies)

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return api([&] {
    check_choice(out(mode), cudaStreamCaptureModeGlobal, cudaStreamCaptureModeRelaxed,
                 "a cudaStreamCaptureMode");
    std::swap(*mode, threads_capture_mode());
  });
}

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned flags) {
  return api([&] {
    cudaGraph_t& made = out(graph);
    check_flags(flags, 0);
    made = graphs().add(std::make_shared<Graph>());
  });
}

cudaError_t cudaGraphClone(cudaGraph_t* clone, cudaGraph_t graph) {
  return api([&] {
    cudaGraph_t& made = out(clone);
    made = graphs().add(std::make_shared<Graph>(*graphs().get(graph)));
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return api([&] { graphs().remove(graph); });
}

cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                                  size_t count) {
  return add_node(node, graph, after, count, [] { return WaitForMark{}; });
}

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                                   size_t count, const cudaKernelNodeParams* launch) {
  return add_node(node, graph, after, count, [&] { return launch_of(out(launch)); });
}

cudaError_t cudaGraphAddMemcpyNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                                   size_t count, const cudaMemcpy3DParms* copy) {
  return add_node(node, graph, after, count, [&] {
    return checked_copy(target_of(out(copy)), source_of(*copy), copy->extent, copy->kind);
  });
}

cudaError_t cudaGraphAddMemcpyNode1D(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                                     size_t count, void* to, const void* from, size_t bytes,
                                     cudaMemcpyKind kind) {
  return add_node(node, graph, after, count, [&] {
    return checked_copy({to, bytes}, {from, bytes}, {bytes, 1, 1}, kind);
  });
}

cudaError_t cudaGraphAddMemsetNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                                   size_t count, const cudaMemsetParams* fill) {
  return add_node(node, graph, after, count, [&] {
    const unsigned bytes = out(fill).elementSize;
    if ((bytes != 1 && bytes != 2 && bytes != 4) || fill->width > SIZE_MAX / bytes || fill->width == 0 ||
        fill->height == 0)
      refuse(cudaErrorInvalidValue, "an element has 1, 2 or 4 bytes, and there must be some");
    return checked_fill({fill->dst, fill->height > 1 ? fill->pitch : 0},
                        std::as_bytes(std::span(&fill->value, 1)).first(bytes),
                        {fill->width * bytes, fill->height, 1});
  });
}

cudaError_t cudaGraphAddHostNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                                 size_t count, const cudaHostNodeParams* call) {
  return add_node(node, graph, after, count, [&] {
    return HostCall{[function = &out(out(call).fn), data = call->userData](cudaError_t) { function(data); }};
  });
}

cudaError_t cudaGraphAddEventRecordNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                        const cudaGraphNode_t* after, size_t count, cudaEvent_t event) {
  return api([&] {
    cudaGraphNode_t& added = out(node);
    added = graphs().get(graph)->add({the_driver().events.get(event).session, RecordEvent{event}},
                                     nodes_at(after, count));
  });
}

cudaError_t cudaGraphAddEventWaitNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                                      size_t count, cudaEvent_t event) {
  return add_node(node, graph, after, count, [&] {
    the_driver().events.get(event);
    return WaitForEvent{event};
  });
}

cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                     const cudaGraphNode_t* to, size_t count) {
  return api([&] {
    const std::shared_ptr<Graph> found = graphs().get(graph);
    for (size_t index = 0; index < count; ++index)
      found->add_dependency(nodes_at(from, count)[index], nodes_at(to, count)[index]);
  });
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  return api([&] {
    const std::vector<cudaGraphNode_t> all = graphs().get(graph)->nodes();
    const size_t room = nodes != nullptr ? out(count) : 0;
    for (size_t index = 0; index < room; ++index) nodes[index] = index < all.size() ? all[index] : nullptr;
    out(count) = nodes != nullptr ? std::min(room, all.size()) : all.size();
  });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags) {
  return api([&] {
    cudaGraphExec_t& made = out(executable);
    if (flags != 0) refuse(cudaErrorNotSupported, "no flag is supported");
    made = executables.add(std::make_shared<Executable>(*graphs().get(graph)));
  });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long flags) {
  return cudaGraphInstantiate(executable, graph, flags);
}

cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const cudaKernelNodeParams* launch) {
  return api([&] { executables.get(executable)->replace_kernel(node, launch_of(out(launch))); });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return api([&] { executables.get(executable)->launch(the_driver().stream(stream)); });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return api([&] { executables.remove(executable); });
}

cudaError_t cudaUserObjectCreate(cudaUserObject_t* object, void* data, cudaHostFn_t destroy,
                                 unsigned references, unsigned flags) {
  return api([&] {
    cudaUserObject_t& made = out(object);
    if (references == 0 || flags != cudaUserObjectNoDestructorSync)
      refuse(cudaErrorInvalidValue, "it needs a reference, and the flag cudaUserObjectNoDestructorSync");
    made = user_objects.add({{data, &out(destroy)}, references});
  });
}
CNUAS_OWN_NAME(cudaUserObjectCreate)

cudaError_t cudaUserObjectRelease(cudaUserObject_t object, unsigned references) {
  return api([&] { release(object, references); });
}

cudaError_t cudaGraphRetainUserObject(cudaGraph_t graph, cudaUserObject_t object, unsigned references,
                                      unsigned flags) {
  return api([&] {
    check_flags(flags, cudaGraphUserObjectMove);
    graphs().get(graph)->keep(user_objects.get(object).life);
    if (flags == cudaGraphUserObjectMove) release(object, references);
  });
}
CNUAS_OWN_NAME(cudaGraphRetainUserObject)
