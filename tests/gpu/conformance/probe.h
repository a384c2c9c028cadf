// What the conformance programs share. They claim nothing themselves: each prints what its calls give, and
// the tests compare that with what the same source printed on a real GPU.
#pragma once

#include <cuda_runtime.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <future>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

struct Case {
  const char* name;
  void (*run)();
};
static std::vector<Case> cases;

// Each case has a process of its own, since many calls change the device for good.
#define CASE(name)                                                             \
  static void name();                                                          \
  static const bool name##_is_listed = (cases.push_back({#name, name}), true); \
  static void name()

static std::string settings;  // of the loops that the call is in

struct Setting {
  template <class T>
  Setting(const char* name, T value) : length(settings.size()) {
    settings += std::string(name) + "=" + std::to_string(value) + " ";
  }
  ~Setting() { settings.resize(length); }
  size_t length;
};

#define EACH(Type, name, ...)                            \
  for (const Type name : std::vector<Type>{__VA_ARGS__}) \
    if (const Setting setting(#name, name); true)

template <class T>
std::string words(const T& value) {
  std::ostringstream text;
  text.precision(sizeof value == sizeof(double) ? 17 : 9);
  text << value;
  return text.str();
}

template <class T>
std::string words(const std::vector<T>& values) {
  std::string text;
  for (const T& value : values) text += (text.empty() ? "" : " ") + words(value);
  return text;
}

inline std::string words(cudaError_t error) { return cudaGetErrorName(error); }

template <class T>
std::string outcome(const T& value) {
  return words(value);
}

// A call that fails also leaves its error for cudaGetLastError, unless this says otherwise.
inline std::string outcome(cudaError_t error) {
  const cudaError_t last = cudaGetLastError();
  return words(error) + (last == error ? "" : ", last " + words(last));
}

inline void say(const char* what, const std::string& result) {
  printf("%s%s -> %s\n", settings.c_str(), what, result.c_str());
}

#define SHOW(...) say(#__VA_ARGS__, outcome(__VA_ARGS__))
#define LAUNCH(...) (__VA_ARGS__, say(#__VA_ARGS__, words(cudaGetLastError())))
// Shows the call, and the value too if it succeeded.
#define GET(value, ...)                                                                \
  do {                                                                                 \
    const auto status = __VA_ARGS__;                                                   \
    const std::string result = outcome(status);                                        \
    say(#__VA_ARGS__, status == 0 ? result + ", " #value " " + words(value) : result); \
  } while (false)

template <class T>
std::vector<T> fetch(const T* from, size_t count) {
  std::vector<T> values(count);
  cudaDeviceSynchronize();
  cudaMemcpy(values.data(), from, count * sizeof(T), cudaMemcpyDefault);
  return values;
}

template <class T>
T* on_device(const std::vector<T>& values) {
  T* copy = nullptr;
  cudaMalloc(&copy, values.size() * sizeof(T));
  cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
  cudaDeviceSynchronize();
  return copy;
}

inline cudaStream_t new_stream(unsigned flags = cudaStreamDefault) {
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, flags);
  return stream;
}

inline cudaEvent_t new_event(unsigned flags = cudaEventDefault) {
  cudaEvent_t event = nullptr;
  cudaEventCreateWithFlags(&event, flags);
  return event;
}

static __global__ void nothing() {}
static __global__ void store(int* to, int value) { *to = value; }
static __global__ void wait_until_set(volatile int* flag) {
  while (*flag == 0) __nanosleep(1000);
}

constexpr int kLongHold = 20'000;

// Keeps a stream busy until it goes out of scope or its time is up.
class Hold {
 public:
  explicit Hold(cudaStream_t stream, int milliseconds = kLongHold) {
    static volatile int* const flag = registered_flag();
    *flag = 0;
    wait_until_set<<<1, 1, 0, stream>>>(flag);
    timer_ = std::async(std::launch::async, [this, milliseconds, ended = ended_.get_future()] {
      ran_out_ = ended.wait_for(std::chrono::milliseconds(milliseconds)) == std::future_status::timeout;
      *flag = 1;
    });
  }
  ~Hold() {
    ended_.set_value();
    timer_.wait();
    cudaDeviceSynchronize();
  }
  bool ran_out() const { return ran_out_; }

 private:
  static int* registered_flag() {
    // It is the program's own page, so that it outlasts a reset.
    alignas(4096) static int page[1024];
    cudaHostRegister(page, sizeof page, cudaHostRegisterMapped);
    return page;
  }

  std::promise<void> ended_;
  std::atomic<bool> ran_out_{false};
  std::future<void> timer_;
};

// Shows whether the call waits for work in the stream. The two differ only in their patience, which is such
// that a slow machine cannot change the expected answer.
#define WAITS(stream, ...) WHILE_HELD(100, stream, #__VA_ARGS__, __VA_ARGS__)
#define PASSES(stream, ...) WHILE_HELD(kLongHold, stream, #__VA_ARGS__, __VA_ARGS__)
#define WHILE_HELD(milliseconds, stream, text, ...)                              \
  do {                                                                           \
    const Hold hold(stream, milliseconds);                                       \
    const std::string result = outcome((__VA_ARGS__));                           \
    say(text, result + (hold.ran_out() ? ", after " : ", ahead of ") + #stream); \
  } while (false)

// With arguments, runs only the cases that they name.
int main(int count, char** arguments) {
  setvbuf(stdout, nullptr, _IOLBF, 0);
  // Loading a kernel at its first launch may wait for others, which would look like the launch's doing.
  setenv("CUDA_MODULE_LOADING", "EAGER", 0);
  for (const Case& one : cases) {
    bool is_wanted = count == 1;
    for (int index = 1; index < count; ++index) is_wanted |= strcmp(arguments[index], one.name) == 0;
    if (!is_wanted) continue;
    printf("# %s\n", one.name);
    if (fork() == 0) {
      alarm(120);
      one.run();
      exit(0);
    }
    int status = 0;
    wait(&status);
    if (status != 0) printf("the process ended with status %#x\n", status);
  }
}
