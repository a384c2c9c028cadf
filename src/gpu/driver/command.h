// What a stream does, as data. A command can be carried out any number of times.
#pragma once

#include <functional>
#include <variant>

#include "base/clock.h"
#include "gpu/device/command_queue.h"
#include "gpu/device/device.h"
#include "gpu/driver/boundary.h"

namespace cnuas::gpu::driver {

class Session;

// A point in a stream.
struct Mark {
  std::shared_ptr<CommandQueue> queue;
  CommandQueue::Ticket ticket = 0;

  bool is_reached() const { return !queue || queue->has_done(ticket); }
  void wait() const {
    if (queue) queue->wait(ticket);
  }
};

// Where the rows of a copy or a memset are.
struct Rows {
  const void* first = nullptr;
  std::uint64_t pitch = 0;
  std::uint64_t per_slice = 0;  // 0 if there is only one
  std::uint64_t x = 0, y = 0;   // how far into its row and its slice `first` is
};

// Memory that has been checked to lie within its allocation.
struct End {
  Rows rows;
  cudaMemoryType type = cudaMemoryTypeUnregistered;
  std::shared_ptr<Session> session;                // null for memory that the host has
  std::shared_ptr<std::vector<std::byte>> staged;  // if the rows are a copy of the caller's

  bool is_pageable() const { return type == cudaMemoryTypeUnregistered; }
  bool is_hosts() const { return is_pageable() || type == cudaMemoryTypeHost; }
  // Rows count through all the slices.
  std::uint64_t address(std::uint64_t row, const cudaExtent& extent) const {
    return reinterpret_cast<std::uint64_t>(rows.first) +
           (row / extent.height * rows.per_slice + row % extent.height) * rows.pitch;
  }
};

struct KernelLaunch {
  KernelCall call;
  std::vector<std::byte> arguments;
  bool is_cooperative = false;
};

struct Copy {
  End to, from;
  cudaExtent extent;
};

struct Fill {
  End to;
  cudaExtent extent;
  std::vector<std::byte> pattern;  // one element
};

// A program's own function, which must not call CUDA.
struct HostCall {
  std::function<void(cudaError_t fault)> function;
  bool runs_after_fault = false;
};

struct Timestamp {
  std::shared_ptr<Instant> time;
};

struct WaitForMark {
  Mark mark;
};

// Until a word of memory passes a test, as for cuStreamWaitValue32.
struct WaitForValue {
  End word;
  std::size_t bytes = 0;
  std::function<bool(std::uint64_t)> passes;
};

// Work of our own libraries, such as a matrix product.
using LibraryWork = std::function<void()>;

// The same, but it is done even after a fault.
struct Cleanup {
  std::function<void()> work;
};

using Command = std::variant<KernelLaunch, Copy, Fill, HostCall, Timestamp, WaitForMark, WaitForValue,
                             LibraryWork, Cleanup>;

// It is skipped if the session has faulted, unless it says otherwise. Throws DeviceError.
void carry_out(const Command& command, Session& session);

}  // namespace cnuas::gpu::driver
