#include <cstdio>

#include "gpu/runtime/runtime.h"

namespace cnuas::gpu::runtime {

Session::Session(int ordinal, std::unique_ptr<Device> device)
    : ordinal_(ordinal), device_(std::move(device)), queues_{{default_queue_, true}} {}

void Session::check() const {
  if (fault_ != cudaSuccess) refuse(fault_);
}

Stream Session::new_stream(bool blocking) {
  Stream stream{shared_from_this(), std::make_shared<CommandQueue>(), blocking};
  const std::lock_guard lock(mutex_);
  std::erase_if(queues_, [](const Queue& old) { return old.queue.expired(); });
  queues_.push_back({stream.queue, blocking});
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
  if (stream.queue == default_queue_) return unfinished(true);
  std::vector<Mark> marks{{stream.queue, stream.queue->last()}};
  if (stream.blocking) marks.push_back({default_queue_, default_queue_->last()});
  return marks;
}

Mark Session::submit(const Stream& stream, std::function<void()> command, bool even_after_fault) {
  auto run = [session = shared_from_this(), marks = before(stream), command = std::move(command),
              even_after_fault] {
    for (const Mark& mark : marks) mark.wait();
    try {
      if (session->fault_ == cudaSuccess || even_after_fault) command();
    } catch (...) {
      session->flush_printed();
      cudaError_t none = cudaSuccess;
      session->fault_.compare_exchange_strong(none, report_exception(nullptr));
      // Kernels on other streams may be waiting for this one.
      session->device().stop();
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
  std::unique_lock lock(mutex_);
  const bool is_full = printed_.append(printed).size() > kMaxPrintedBytes;
  lock.unlock();
  if (is_full) flush_printed();
  if (failure) std::rethrow_exception(failure);
}

void Session::flush_printed() {
  const std::lock_guard lock(mutex_);
  if (printed_.empty()) return;
  std::fwrite(printed_.data(), 1, printed_.size(), stdout);
  std::fflush(stdout);
  printed_.clear();
}

const ModuleInfo& Session::module(const Image& image) {
  const std::lock_guard lock(modules_mutex_);
  if (!modules_.contains(&image)) modules_.emplace(&image, device_->load(image.ptx));
  return modules_[&image];
}

}  // namespace cnuas::gpu::runtime
