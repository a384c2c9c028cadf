#include "gpu/runtime/copies.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "gpu/runtime/peers.h"

namespace cnuas::gpu::runtime {
namespace {

// CUDA sets aside this much of a pageable source, and need not wait for the stream.
constexpr std::uint64_t kMostStagedBytes = 1 << 20;

// CUDA has one error for rows that would overlap, and another for a shape that is wrong in any other way.
void check_rows(const Rows& rows, const cudaExtent& extent, cudaError_t for_overlap) {
  if (rows.first == nullptr) refuse(cudaErrorInvalidValue, "a pointer is null");
  if ((extent.height > 1 || extent.depth > 1) && extent.width > rows.pitch)
    refuse(for_overlap, "a pitch is less than the width");
  if (extent.depth > 1 && extent.height > rows.per_slice)
    refuse(for_overlap, "a slice has fewer rows than the height");
  if (rows.per_slice != 0 && __uint128_t{rows.y} + extent.height > rows.per_slice)
    refuse(cudaErrorInvalidValue, "the rows go past the end of their slice");
}

void check_copied_rows(const Rows& rows, const cudaExtent& extent) {
  check_rows(rows, extent, cudaErrorInvalidPitchValue);
  if (rows.pitch != 0 && __uint128_t{rows.x} + extent.width > rows.pitch)
    refuse(cudaErrorInvalidValue, "the width goes past the end of the pitch");
  if (extent.height > 1 && rows.pitch > kMaxPitch)
    refuse(cudaErrorInvalidValue, fmt::format("a pitch is at most {}", kMaxPitch));
}

// One end of a copy, which has been checked to lie within its allocation.
class End {
 public:
  End(const Rows& rows, const cudaExtent& extent, bool said_device, const char* role)
      : rows_(rows), height_(extent.height) {
    const Allocation allocation = the_runtime().allocation_at(rows.first);
    const std::uint64_t start = address_of(rows.first);
    const __uint128_t last_row = __uint128_t{extent.depth - 1} * rows.per_slice + extent.height - 1;
    const __uint128_t bytes = std::min<__uint128_t>(last_row, UINT64_MAX) * rows.pitch + extent.width;
    type = allocation.type;
    if (type == cudaMemoryTypeDevice) session = the_runtime().session(allocation.ordinal);
    if (!is_pageable() && !allocation.holds(start, bytes)) {
      refuse(cudaErrorInvalidValue,
             fmt::format("the {} needs {} bytes at offset {} of an allocation that has {}", role, bytes,
                         start - allocation.address, allocation.bytes));
    }
    if (is_pageable() && (said_device || start >= kGlobalBase)) {
      refuse(cudaErrorInvalidValue, fmt::format("the {}, {}, is not in device memory{}", role, rows.first,
                                                start >= kGlobalBase ? " that is still allocated" : ""));
    }
  }

  bool is_pageable() const { return type == cudaMemoryTypeUnregistered; }
  bool is_hosts() const { return is_pageable() || type == cudaMemoryTypeHost; }
  std::uint64_t address(std::uint64_t row) const {
    return address_of(rows_.first) + (row / height_ * rows_.per_slice + row % height_) * rows_.pitch;
  }
  std::byte* on_host(std::uint64_t row) const { return reinterpret_cast<std::byte*>(address(row)); }

  // From now on it is a copy of the caller's memory.
  void stage(const cudaExtent& extent) {
    const std::uint64_t count = extent.height * extent.depth;
    staged_ = std::make_shared<std::vector<std::byte>>(count * extent.width);
    for (std::uint64_t row = 0; row < count; ++row)
      std::memcpy(&(*staged_)[row * extent.width], on_host(row), extent.width);
    rows_ = {staged_->data(), extent.width, extent.height};
  }

  cudaMemoryType type;
  std::shared_ptr<Session> session;  // null for memory that the host has

 private:
  Rows rows_;
  std::uint64_t height_;
  std::shared_ptr<std::vector<std::byte>> staged_;
};

void carry_out(const End& to, const End& from, const cudaExtent& extent) {
  const std::uint64_t bytes = extent.width;
  std::optional<PeerCopier> peers;
  for (std::uint64_t row = 0; row < extent.height * extent.depth; ++row) {
    if (!to.session && !from.session) {
      std::memmove(to.on_host(row), from.on_host(row), bytes);
    } else if (!from.session) {
      to.session->device().write(to.address(row), {from.on_host(row), bytes});
    } else if (!to.session) {
      from.session->device().read({to.on_host(row), bytes}, from.address(row));
    } else if (to.session == from.session) {
      to.session->device().copy(to.address(row), from.address(row), bytes);
    } else {
      if (!peers) peers.emplace(to.session->device(), from.session->device());
      peers->copy(to.address(row), from.address(row), bytes);
    }
  }
}

bool always_waits(const Stream& stream) {
  return (stream.session->settings.flags & cudaDeviceSyncMemops) != 0;
}

// A copy between devices in the legacy stream takes its turn in the legacy streams of both.
std::vector<Stream> other_streams(const Stream& stream, const End& to, const End& from) {
  std::vector<Stream> others;
  if (!to.session || !from.session || to.session == from.session || !stream.is_legacy()) return others;
  for (const auto& session : {to.session, from.session}) {
    if (session != stream.session) others.push_back(session->legacy_stream());
  }
  return others;
}

Mark submit_in_turn(const Stream& stream, const std::vector<Stream>& others, std::function<void()> work) {
  for (const Stream& other : others)
    stream.session->submit(stream, [mark = other.session->submit(other, [] {})] { mark.wait(); });
  Mark done = stream.session->submit(stream, std::move(work));
  for (const Stream& other : others) other.session->submit(other, [done] { done.wait(); });
  return done;
}

}  // namespace

// Who waits is as in "API synchronization behavior", in the manual of CUDA's runtime. Where the caller need
// not wait but the stream is idle, it does the work itself, which is quicker and no less right.
void copy_rows(const Rows& to, const Rows& from, const cudaExtent& extent, cudaMemcpyKind kind,
               Asynchronous handle) {
  if (is_empty(extent)) return;
  const Stream stream = the_runtime().stream(handle.value_or(nullptr));
  if (static_cast<unsigned>(kind) > cudaMemcpyDefault) refuse(cudaErrorInvalidMemcpyDirection);
  check_copied_rows(to, extent);
  check_copied_rows(from, extent);
  const End target(to, extent, kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice,
                   "destination");
  End source(from, extent, kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice, "source");
  const std::vector<Stream> others = other_streams(stream, target, source);
  bool waits = true;
  if (!handle) {
    waits = !target.session || !source.session || always_waits(stream) ||
            (stream.is_idle() && std::all_of(others.begin(), others.end(), std::mem_fn(&Stream::is_idle)));
  } else if (!target.is_pageable() && !source.is_pageable()) {
    waits = target.is_hosts() && source.is_hosts();
  } else if (!target.is_hosts() && extent.width * extent.height * extent.depth <= kMostStagedBytes &&
             !stream.is_idle()) {
    source.stage(extent);
    waits = false;
  }
  const Mark done = submit_in_turn(stream, others, [=] { carry_out(target, source, extent); });
  if (waits) stream.session->finish({done});
}

void fill_rows(const Rows& to, int value, const cudaExtent& extent, Asynchronous handle) {
  if (is_empty(extent)) return;
  const Stream stream = the_runtime().stream(handle.value_or(nullptr));
  check_rows(to, extent, cudaErrorInvalidValue);
  const End target(to, extent, true, "destination");
  const bool waits = !handle && (!target.session || always_waits(stream) || stream.is_idle());
  const Mark done = stream.session->submit(stream, [=] {
    for (std::uint64_t row = 0; row < extent.height * extent.depth; ++row) {
      if (target.session) {
        target.session->device().fill(target.address(row), static_cast<std::byte>(value), extent.width);
      } else {
        std::memset(target.on_host(row), value, extent.width);
      }
    }
  });
  if (waits) stream.session->finish({done});
}

}  // namespace cnuas::gpu::runtime
