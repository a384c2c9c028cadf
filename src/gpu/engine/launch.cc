#include "gpu/engine/launch.h"

#include <fmt/core.h>
#include <sched.h>

#include <condition_variable>
#include <list>
#include <thread>

#include "gpu/engine/warp.h"

namespace cnuas::gpu {
namespace {

// Threads that join whichever grids have blocks left. The launching thread works too, so a small kernel
// never waits for another to wake.
class Crew {
 public:
  // Never destroyed, since kernels may still be running when the program exits.
  static Crew& instance() {
    static Crew& crew = *new Crew;
    return crew;
  }

  void run(Grid& grid) {
    std::unique_lock lock(mutex_);
    const auto job = jobs_.insert(jobs_.end(), {&grid});
    lock.unlock();
    work_arrived_.notify_all();
    own_processor().work_on(grid);
    lock.lock();
    job->grid = nullptr;
    helper_left_.wait(lock, [&] { return job->helpers == 0; });
    jobs_.erase(job);
  }

  static Processor& own_processor() {
    thread_local const auto processor = std::make_unique<Processor>();
    return *processor;
  }

 private:
  struct Job {
    Grid* grid;  // null once it has no more blocks to give
    unsigned helpers = 0;
  };

  Crew() {
    for (unsigned count = 1; count < processor_count(); ++count) std::thread([this] { help(); }).detach();
  }

  [[noreturn]] void help() {
    std::unique_lock lock(mutex_);
    for (;;) {
      const auto job =
          std::find_if(jobs_.begin(), jobs_.end(), [](const Job& one) { return one.grid != nullptr; });
      if (job == jobs_.end()) {
        work_arrived_.wait(lock);
        continue;
      }
      Grid& grid = *job->grid;
      ++job->helpers;
      lock.unlock();
      own_processor().work_on(grid);
      lock.lock();
      job->grid = nullptr;
      if (--job->helpers == 0) helper_left_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable work_arrived_, helper_left_;
  std::list<Job> jobs_;
};

}  // namespace

unsigned processor_count() {
  static const unsigned count = [] {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  }();
  return count;
}

void check_shape(const LaunchShape& shape, std::uint64_t static_shared_bytes, std::uint64_t max_threads) {
  const auto& [grid, block, dynamic_bytes] = shape;
  const std::uint64_t threads = std::uint64_t{block[0]} * block[1] * block[2];
  for (unsigned axis = 0; axis < 3; ++axis) {
    if (grid[axis] == 0 || grid[axis] > kMaxGrid[axis] || block[axis] == 0 || block[axis] > kMaxBlock[axis] ||
        threads > kMaxThreadsPerBlock) {
      throw DeviceError(
          Status::kInvalidConfiguration,
          fmt::format("a grid of ({},{},{}) blocks of ({},{},{}) threads is outside the limits: no "
                      "size may be 0, a block has at most {} threads ({} along z), and a grid at "
                      "most {} blocks along y and z",
                      grid[0], grid[1], grid[2], block[0], block[1], block[2], kMaxThreadsPerBlock,
                      kMaxBlock[2], kMaxGrid[1]));
    }
  }
  if (threads > max_threads) {
    throw DeviceError(Status::kLaunchOutOfResources,
                      fmt::format("a block of {} threads is over the kernel's __launch_bounds__ of {}",
                                  threads, max_threads));
  }
  if (dynamic_bytes > kMaxSharedBytes || dynamic_bytes + static_shared_bytes > kMaxSharedBytes) {
    throw DeviceError(
        Status::kInvalidValue,
        fmt::format("{} bytes of static and {} of dynamic shared memory are over the limit of {}",
                    static_shared_bytes, dynamic_bytes, kMaxSharedBytes));
  }
}

void run_kernel(const Launch& launch, std::string& printed) {
  check_shape(launch.shape, launch.kernel.shared_bytes, launch.kernel.max_threads);
  if (launch.arguments.size() != launch.kernel.parameter_bytes) {
    throw DeviceError(Status::kInvalidValue,
                      fmt::format("the kernel takes {} bytes of arguments, not {}",
                                  launch.kernel.parameter_bytes, launch.arguments.size()));
  }
  const Extent3& size = launch.shape.grid;
  Grid grid{.launch = launch, .printed = printed, .block_count = std::uint64_t{size[0]} * size[1] * size[2]};
  if (launch.time_limit.count() != 0) {
    const auto now = std::chrono::steady_clock::now();
    grid.deadline = now + std::min(launch.time_limit, std::chrono::steady_clock::time_point::max() - now);
  }
  grid.block_count > 1 ? Crew::instance().run(grid) : Crew::own_processor().work_on(grid);
  if (grid.fault) std::rethrow_exception(grid.fault);
}

}  // namespace cnuas::gpu
