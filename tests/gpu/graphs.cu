// Graphs, stream capture and memory pools.
#include <cstdint>

#include "expect.h"

__global__ void scale_and_add(int* value, int times, int more) { *value = *value * times + more; }
__global__ void add(int* sum, const int* more) { *sum += *more; }

cudaStream_t first, second;
cudaEvent_t forked, joined;
int* values;

int value(int index) {
  int copy = 0;
  OK(cudaMemcpy(&copy, values + index, sizeof copy, cudaMemcpyDeviceToHost));
  return copy;
}

cudaGraphExec_t instantiated(cudaGraph_t graph) {
  cudaGraphExec_t executable = nullptr;
  OK(cudaGraphInstantiate(&executable, graph, 0));
  OK(cudaGraphDestroy(graph));
  return executable;
}

void a_capture_with_a_branch_runs_only_when_launched() {
  int* result = nullptr;
  int calls = 0;
  cudaGraph_t graph = nullptr;
  OK(cudaMallocHost(&result, sizeof *result));
  OK(cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal));
  OK(cudaEventRecord(forked, first));
  OK(cudaStreamWaitEvent(second, forked));
  scale_and_add<<<1, 1, 0, first>>>(values, 2, 1);
  scale_and_add<<<1, 1, 0, second>>>(values + 1, 1, 10);
  OK(cudaEventRecord(joined, second));
  OK(cudaStreamWaitEvent(first, joined));
  add<<<1, 1, 0, first>>>(values, values + 1);
  OK(cudaMemcpyAsync(result, values, sizeof *result, cudaMemcpyDeviceToHost, first));
  OK(cudaLaunchHostFunc(
      first, [](void* count) { ++*static_cast<int*>(count); }, &calls));
  OK(cudaStreamEndCapture(first, &graph));
  size_t nodes = 0;
  OK(cudaGraphGetNodes(graph, nullptr, &nodes));
  EXPECT(nodes == 5 && value(0) == 0 && calls == 0);

  cudaGraphExec_t executable = instantiated(graph);
  OK(cudaGraphLaunch(executable, first));
  OK(cudaGraphLaunch(executable, second));
  OK(cudaStreamSynchronize(second));
  EXPECT(*result == 11 * 2 + 1 + 20 && calls == 2);
}

void spoils_a_capture(cudaError_t (*call)(), cudaError_t refusal, int line = __builtin_LINE()) {
  cudaGraph_t graph = nullptr;
  OK(cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal));
  expect_refusal(call(), refusal, line);
  expect_refusal(cudaMemsetAsync(values, 0, 4, first), cudaErrorStreamCaptureInvalidated, line);
  expect_refusal(cudaStreamEndCapture(first, &graph), cudaErrorStreamCaptureInvalidated, line);
  EXPECT(graph == nullptr);
}

void what_would_be_missing_from_the_graph_is_refused() {
  static void* memory;
  spoils_a_capture([] { return cudaStreamSynchronize(first); }, cudaErrorStreamCaptureUnsupported);
  spoils_a_capture([] { return cudaDeviceSynchronize(); }, cudaErrorStreamCaptureUnsupported);
  spoils_a_capture([] { return cudaMalloc(&memory, 4); }, cudaErrorStreamCaptureUnsupported);
  spoils_a_capture([] { return cudaMemcpy(&memory, values, 4, cudaMemcpyDeviceToHost); },
                   cudaErrorStreamCaptureImplicit);

  cudaGraph_t graph = nullptr;
  OK(cudaStreamBeginCapture(first, cudaStreamCaptureModeRelaxed));
  OK(cudaMalloc(&memory, 4));
  OK(cudaEventRecord(forked, first));
  OK(cudaStreamWaitEvent(second, forked));
  add<<<1, 1, 0, second>>>(values, values);
  expect_refusal(cudaStreamEndCapture(first, &graph), cudaErrorStreamCaptureUnjoined);
}

void a_graph_is_built_by_hand_and_keeps_its_objects() {
  cudaGraph_t graph = nullptr;
  cudaGraphNode_t kernel = nullptr, fill = nullptr;
  cudaUserObject_t object = nullptr;
  int times = 3, more = 1;
  static volatile bool is_destroyed = false;
  void* arguments[] = {&values, &times, &more};
  const cudaKernelNodeParams launch{reinterpret_cast<void*>(scale_and_add), 1, 1, 0, arguments, nullptr};
  const cudaMemsetParams hundreds{values, 0, 100, 4, 2, 1};
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphAddKernelNode(&kernel, graph, nullptr, 0, &launch));
  OK(cudaGraphAddMemsetNode(&fill, graph, nullptr, 0, &hundreds));
  OK(cudaGraphAddDependencies(graph, &fill, &kernel, 1));
  OK(cudaUserObjectCreate(
      &object, &times, [](void*) { is_destroyed = true; }, 1, cudaUserObjectNoDestructorSync));
  OK(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove));
  cudaGraphExec_t executable = nullptr, cyclic = nullptr;
  OK(cudaGraphInstantiate(&executable, graph, 0));
  times = 5;
  OK(cudaGraphLaunch(executable, first));
  EXPECT(value(0) == 301 && value(1) == 100);
  OK(cudaGraphExecKernelNodeSetParams(executable, kernel, &launch));
  OK(cudaGraphLaunch(executable, first));
  EXPECT(value(0) == 501);

  OK(cudaGraphAddDependencies(graph, &kernel, &fill, 1));
  expect_refusal(cudaGraphInstantiate(&cyclic, graph, 0), cudaErrorInvalidValue);
  OK(cudaGraphDestroy(graph));
  EXPECT(!is_destroyed);
  OK(cudaGraphExecDestroy(executable));
  while (!is_destroyed) continue;
}

void a_pool_counts_its_memory() {
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  cudaMemPool_t pool = nullptr;
  void *large = nullptr, *small = nullptr;
  std::uint64_t used = 0, most = 0;
  OK(cudaMemPoolCreate(&pool, &properties));
  OK(cudaMallocFromPoolAsync(&large, 4096, pool, first));
  OK(cudaMallocFromPoolAsync(&small, 512, pool, first));
  OK(cudaFreeAsync(large, first));
  OK(cudaStreamSynchronize(first));
  OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used));
  OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &most));
  EXPECT(used == 512 && most == 4608);
  OK(cudaMemPoolDestroy(pool));
  OK(cudaMemset(small, 0, 512));
}

int main() {
  OK(cudaStreamCreate(&first));
  OK(cudaStreamCreate(&second));
  OK(cudaEventCreate(&forked));
  OK(cudaEventCreate(&joined));
  OK(cudaMalloc(&values, 2 * sizeof *values));
  OK(cudaMemset(values, 0, 2 * sizeof *values));
  a_capture_with_a_branch_runs_only_when_launched();
  what_would_be_missing_from_the_graph_is_refused();
  a_graph_is_built_by_hand_and_keeps_its_objects();
  a_pool_counts_its_memory();
  return verdict();
}
