#include "gpu/driver/session.h"

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "gpu/driver/capture.h"

namespace cnuas::gpu::driver {

bool all_reached(const std::vector<Mark>& marks) {
  return std::all_of(marks.begin(), marks.end(), std::mem_fn(&Mark::is_reached));
}

bool Stream::is_legacy() const { return queue == session->legacy_stream().queue; }

bool Stream::is_idle() const { return all_reached(session->before(*this)); }

Session::Session(int context, int ordinal, std::uint64_t first_address, std::unique_ptr<Device> device)
    : context_(context),
      ordinal_(ordinal),
      first_address_(first_address),
      device_(std::move(device)),
      queues_{{legacy_queue_, true}} {}

void Session::check() const {
  if (fault_ != cudaSuccess) refuse(fault_);
}

void Session::fail(cudaError_t error) {
  cudaError_t none = cudaSuccess;
  fault_.compare_exchange_strong(none, error);
  // Kernels on other streams may be waiting for the one that failed.
  device_->stop();
}

Stream Session::new_stream(bool blocking) {
  const std::lock_guard lock(mutex_);
  return add_stream(blocking, 0);
}

Stream Session::calling_threads_stream() {
  // The system's ids are used again, and a new thread must not queue behind an old one's work.
  static std::atomic<std::uint64_t> threads = 0;
  thread_local const std::uint64_t thread = ++threads;
  const std::lock_guard lock(mutex_);
  for (const Queue& known : queues_) {
    if (known.thread != thread) continue;
    if (auto queue = known.queue.lock()) return {shared_from_this(), std::move(queue)};
  }
  return add_stream(true, thread);
}

Stream Session::add_stream(bool blocking, std::uint64_t thread) {
  Stream stream{shared_from_this(), std::make_shared<CommandQueue>(), blocking};
  std::erase_if(queues_, [](const Queue& old) { return old.queue.expired(); });
  queues_.push_back({stream.queue, blocking, thread});
  return stream;
}

std::vector<Mark> Session::unfinished(bool only_blocking) {
  const std::lock_guard lock(mutex_);
  std::vector<Mark> marks;
  for (const Queue& known : queues_) {
    const std::shared_ptr<CommandQueue> queue = known.queue.lock();
    if (!queue || (only_blocking && !known.blocking)) continue;
    if (Mark mark{queue, queue->last()}; !mark.is_reached()) marks.push_back(std::move(mark));
  }
  return marks;
}

std::vector<Mark> Session::everything() { return unfinished(false); }

std::vector<Mark> Session::before(const Stream& stream) {
  if (stream.queue == legacy_queue_) return unfinished(true);
  std::vector<Mark> marks{{stream.queue, stream.queue->last()}};
  if (stream.blocking) marks.push_back({legacy_queue_, legacy_queue_->last()});
  return marks;
}

Mark Session::submit(const Stream& stream, Command command) {
  if (is_captured(stream) && capture(stream, command)) return {};
  auto run = [session = shared_from_this(), marks = before(stream), command = std::move(command)] {
    for (const Mark& mark : marks) mark.wait();
    try {
      carry_out(command, *session);
    } catch (...) {
      session->flush_printed();
      session->fail(report_exception(nullptr));
    }
  };
  return {stream.queue, stream.queue->submit(std::move(run))};
}

void Session::finish(const std::vector<Mark>& marks) {
  for (const Mark& mark : marks) mark.wait();
  flush_printed();
  check();
  if (const cudaError_t error = passing_error.exchange(cudaSuccess)) refuse(error);
}

void Session::launch(const KernelCall& call, std::span<const std::byte> arguments) {
  std::string printed;
  std::exception_ptr failure;
  try {
    device_->launch(call, arguments, printed);
  } catch (...) {
    failure = std::current_exception();
  }
  const bool overflowed = printed.size() > call.printed_bytes;
  std::unique_lock lock(mutex_);
  const bool is_full = printed_.append(printed, 0, call.printed_bytes).size() >= call.printed_bytes;
  lock.unlock();
  if (is_full) flush_printed();
  if (overflowed) {
    std::fprintf(
        stderr,
        "cnuas: a kernel printed over %lu bytes, and the rest is lost; raise cudaLimitPrintfFifoSize "
        "with cudaDeviceSetLimit\n",
        call.printed_bytes);
  }
  if (failure) std::rethrow_exception(failure);
}

void Session::flush_printed() {
  const std::lock_guard lock(mutex_);
  if (printed_.empty()) return;
  if (std::fwrite(printed_.data(), 1, printed_.size(), stdout) != printed_.size() || std::fflush(stdout) != 0)
    std::fprintf(stderr, "cnuas: what a kernel printed is lost: %s\n", std::strerror(errno));
  printed_.clear();
}

Module& Session::module(const ModuleText& text) {
  const std::lock_guard lock(modules_mutex_);
  return modules_.try_emplace(&text, context_, *device_, text).first->second;
}

}  // namespace cnuas::gpu::driver
