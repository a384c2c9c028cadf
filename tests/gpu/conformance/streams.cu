// Streams, events and callbacks. It is built twice: as it is, and with --default-stream per-thread.
#include "probe.h"

static void do_nothing(void*) {}
static void note_status(cudaStream_t, cudaError_t status, void* note) { *static_cast<int*>(note) = status; }

// Whether work that is now put in the stream ends without waiting for what is held.
static cudaError_t run_in(cudaStream_t stream) {
  nothing<<<1, 1, 0, stream>>>();
  return cudaStreamSynchronize(stream);
}
static cudaError_t in_another_thread(cudaStream_t stream) {
  return std::async(std::launch::async, run_in, stream).get();
}

CASE(stream_flags_and_priorities) {
  cudaStream_t stream = nullptr;
  unsigned got = 0;
  int least = 0, greatest = 0;
  EACH(unsigned, flags, 0, 1, 2, 99) {
    SHOW(cudaStreamCreateWithPriority(&stream, flags, 0));
    SHOW(cudaStreamCreateWithFlags(&stream, flags));
    GET(got, cudaStreamGetFlags(stream, &got));
  }
  GET(std::vector<int>({least, greatest}), cudaDeviceGetStreamPriorityRange(&least, &greatest));
  EACH(int, priority, 9, 0, -1, -5, -99) {
    cudaStreamCreateWithPriority(&stream, 0, priority);
    GET(least, cudaStreamGetPriority(stream, &least));
  }
  EACH(size_t, handle, 0, 1, 2) {
    GET(got, cudaStreamGetFlags(cudaStream_t(handle), &got));
    GET(least, cudaStreamGetPriority(cudaStream_t(handle), &least));
  }
  SHOW(cudaStreamCreate(nullptr));
  SHOW(cudaStreamGetFlags(stream, nullptr));
  SHOW(cudaStreamGetPriority(stream, nullptr));
  EACH(size_t, handle, 0, 1, 2) SHOW(cudaStreamDestroy(cudaStream_t(handle)));
}

CASE(which_streams_take_turns) {
  const cudaStream_t blocking = new_stream(), second = new_stream(),
                     apart = new_stream(cudaStreamNonBlocking);
  const cudaStream_t legacy = cudaStreamLegacy, own = cudaStreamPerThread;
  WAITS(legacy, run_in(blocking));
  WAITS(legacy, run_in(own));
  WAITS(legacy, in_another_thread(legacy));
  WAITS(blocking, run_in(legacy));
  WAITS(own, run_in(legacy));
  PASSES(legacy, run_in(apart));
  PASSES(apart, run_in(legacy));
  PASSES(blocking, run_in(second));
  PASSES(blocking, run_in(own));
  PASSES(own, run_in(blocking));
  PASSES(own, in_another_thread(own));
  PASSES(blocking, cudaStreamQuery(legacy));
  PASSES(legacy, cudaStreamQuery(blocking));
  WAITS(blocking, cudaStreamSynchronize(legacy));
  PASSES(legacy, cudaStreamSynchronize(blocking));
  WAITS(own, cudaDeviceSynchronize());
  PASSES(second, cudaStreamDestroy(second));
}

#if defined(CUDA_API_PER_THREAD_DEFAULT_STREAM)
#define IF_LEGACY_WAITS PASSES
#else
#define IF_LEGACY_WAITS WAITS
#endif

CASE(the_default_stream) {
  const cudaStream_t blocking = new_stream(), unnamed = nullptr;
  const cudaEvent_t event = new_event();
  int *memory = on_device<int>({0}), value = 0;
  IF_LEGACY_WAITS(blocking, run_in(nullptr));
  IF_LEGACY_WAITS(unnamed, run_in(blocking));
  IF_LEGACY_WAITS(unnamed, in_another_thread(nullptr));
  IF_LEGACY_WAITS(blocking, cudaMemcpy(&value, memory, 4, cudaMemcpyDeviceToHost));
  IF_LEGACY_WAITS(blocking, (cudaMemset(memory, 0, 4), cudaStreamSynchronize(nullptr)));
  IF_LEGACY_WAITS(blocking, (cudaEventRecord(event), cudaEventSynchronize(event)));
  WAITS(unnamed, cudaMemcpy(&value, memory, 4, cudaMemcpyDeviceToHost));
  WAITS(unnamed, run_in(cudaStreamPerThread));
}

#if !defined(CUDA_API_PER_THREAD_DEFAULT_STREAM)
CASE(event_flags) {
  cudaEvent_t event = new_event();
  const cudaStream_t stream = new_stream();
  EACH(unsigned, flags, 0, 1, 2, 3, 4, 6, 7, 8, 99) SHOW(cudaEventCreateWithFlags(&event, flags));
  EACH(unsigned, flags, 0, 1, 2, 99) SHOW(cudaStreamWaitEvent(stream, new_event(), flags));
  SHOW(cudaEventCreate(nullptr));
  SHOW(cudaEventRecord(nullptr));
  SHOW(cudaEventQuery(nullptr));
  SHOW(cudaEventSynchronize(nullptr));
  SHOW(cudaStreamWaitEvent(stream, nullptr));
  SHOW(cudaEventDestroy(nullptr));
}

CASE(event_times) {
  const cudaStream_t stream = new_stream();
  const cudaEvent_t first = new_event(), second = new_event(), untimed = new_event(cudaEventDisableTiming);
  float milliseconds = 0;
  SHOW(cudaEventQuery(first));
  SHOW(cudaEventSynchronize(first));
  SHOW(cudaEventElapsedTime(&milliseconds, first, second));
  cudaEventRecord(first, stream), cudaEventRecord(untimed, stream), cudaDeviceSynchronize();
  SHOW(cudaEventElapsedTime(&milliseconds, first, second));
  SHOW(cudaEventElapsedTime(&milliseconds, first, untimed));
  SHOW(cudaEventElapsedTime(&milliseconds, first, nullptr));
  SHOW(cudaEventElapsedTime(nullptr, first, first));
  GET(milliseconds, cudaEventElapsedTime(&milliseconds, first, first));
  {
    const Hold hold(stream);
    cudaEventRecord(second, stream);
    SHOW(cudaEventQuery(second));
    SHOW(cudaStreamQuery(stream));
    SHOW(cudaEventElapsedTime(&milliseconds, first, second));
    SHOW(cudaEventElapsedTime(&milliseconds, untimed, second));
  }
  GET((milliseconds < 0), cudaEventElapsedTime(&milliseconds, second, first));
  PASSES(stream, (cudaEventRecord(second, stream), cudaEventDestroy(second)));
}

CASE(callbacks) {
  const cudaStream_t stream = new_stream();
  int status = -1;
  EACH(unsigned, flags, 0, 1, 2) SHOW(cudaStreamAddCallback(stream, note_status, &status, flags));
  SHOW(cudaStreamAddCallback(stream, nullptr, nullptr, 0));
  GET(status, cudaStreamSynchronize(stream));
  std::thread::id thread;
  cudaLaunchHostFunc(
      stream, [](void* id) { *static_cast<std::thread::id*>(id) = std::this_thread::get_id(); }, &thread);
  GET((thread == std::this_thread::get_id()), cudaStreamSynchronize(stream));
  SHOW(cudaLaunchHostFunc(stream, do_nothing, nullptr));
}

CASE(a_null_host_function) { SHOW(cudaLaunchHostFunc(new_stream(), nullptr, nullptr)); }

CASE(calls_from_a_callback) {
  static int* memory = on_device<int>({0});
  static const cudaStream_t stream = new_stream(), other = new_stream(cudaStreamNonBlocking);
  static const cudaEvent_t event = new_event();
  const auto misbehave = [](void*) {
    int number = 0;
    void* block = nullptr;
    SHOW(words(cudaGetDeviceCount(&number)));
    SHOW(words(cudaGetDevice(&number)));
    SHOW(words(cudaMalloc(&block, 4)));
    SHOW(words(cudaMemsetAsync(memory, 0, 4, other)));
    SHOW(words(cudaEventRecord(event, other)));
    SHOW(words(cudaStreamQuery(other)));
    SHOW(words(cudaLaunchKernel(nothing, 1, 1, nullptr, 0, other)));
    SHOW(words(cudaFree(memory)));
    SHOW(words(cudaStreamSynchronize(stream)));
    SHOW(words(cudaDeviceSynchronize()));
  };
  cudaLaunchHostFunc(stream, misbehave, nullptr);
  SHOW(cudaStreamSynchronize(stream));
}

CASE(callbacks_after_a_fault) {
  const cudaStream_t stream = new_stream();
  static std::atomic<int> status{-1}, calls{0};
  {
    const Hold hold(stream);
    store<<<1, 1, 0, stream>>>(nullptr, 1);
    cudaLaunchHostFunc(
        stream, [](void*) { ++calls; }, nullptr);
    cudaStreamAddCallback(
        stream, [](cudaStream_t, cudaError_t error, void*) { status = error; }, nullptr, 0);
  }
  for (int tries = 0; status < 0 && tries < kLongHold; ++tries) usleep(1000);
  SHOW(status.load());
  SHOW(calls.load());
}
#endif
