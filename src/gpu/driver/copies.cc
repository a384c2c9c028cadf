#include "gpu/driver/copies.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "gpu/driver/capture.h"

namespace cnuas::gpu::driver {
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

// From now on it is a copy of the caller's memory.
void stage(End& end, const cudaExtent& extent) {
  const std::uint64_t count = extent.height * extent.depth;
  end.staged = std::make_shared<std::vector<std::byte>>(count * extent.width);
  for (std::uint64_t row = 0; row < count; ++row)
    std::memcpy(&(*end.staged)[row * extent.width], reinterpret_cast<const void*>(end.address(row, extent)),
                extent.width);
  end.rows = {end.staged->data(), extent.width, extent.height};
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

Mark submit_in_turn(const Stream& stream, const std::vector<Stream>& others, Copy work) {
  for (const Stream& other : others)
    stream.session->submit(stream, WaitForMark{other.session->submit(other, WaitForMark{})});
  Mark done = stream.session->submit(stream, std::move(work));
  for (const Stream& other : others) other.session->submit(other, WaitForMark{done});
  return done;
}

}  // namespace

End checked_end(const Rows& rows, const cudaExtent& extent, bool said_device, const char* role) {
  const Allocation allocation = the_driver().allocation_at(rows.first);
  const std::uint64_t start = address_of(rows.first);
  const __uint128_t last_row = __uint128_t{extent.depth - 1} * rows.per_slice + extent.height - 1;
  const __uint128_t bytes = std::min<__uint128_t>(last_row, UINT64_MAX) * rows.pitch + extent.width;
  End end{rows, allocation.type};
  if (end.type == cudaMemoryTypeDevice) end.session = the_driver().session(allocation.context);
  if (!end.is_pageable() && !allocation.holds(start, bytes)) {
    refuse(cudaErrorInvalidValue,
           fmt::format("the {} needs {} bytes at offset {} of an allocation that has {}", role, bytes,
                       start - allocation.address, allocation.bytes));
  }
  if (end.is_pageable() && (said_device || start >= kGlobalBase)) {
    refuse(cudaErrorInvalidValue, fmt::format("the {}, {}, is not in device memory{}", role, rows.first,
                                              start >= kGlobalBase ? " that is still allocated" : ""));
  }
  return end;
}

Copy checked_copy(const Rows& to, const Rows& from, const cudaExtent& extent, cudaMemcpyKind kind) {
  if (static_cast<unsigned>(kind) > cudaMemcpyDefault) refuse(cudaErrorInvalidMemcpyDirection);
  if (is_empty(extent)) refuse(cudaErrorInvalidValue, "there is nothing to copy");
  check_copied_rows(to, extent);
  check_copied_rows(from, extent);
  return {
      checked_end(to, extent, kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice,
                  "destination"),
      checked_end(from, extent, kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice, "source"),
      extent};
}

Fill checked_fill(const Rows& to, std::span<const std::byte> pattern, const cudaExtent& extent) {
  check_rows(to, extent, cudaErrorInvalidValue);
  if ((address_of(to.first) | to.pitch) % pattern.size() != 0)
    refuse(cudaErrorInvalidValue, fmt::format("the memory must be aligned to {} bytes", pattern.size()));
  return {checked_end(to, extent, true, "destination"), extent, {pattern.begin(), pattern.end()}};
}

// Who waits is as in "API synchronization behavior", in the manual of CUDA's runtime. Where the caller need
// not wait but the stream is idle, it does the work itself, which is quicker and no less right.
void copy_rows(const Rows& to, const Rows& from, const cudaExtent& extent, cudaMemcpyKind kind,
               Asynchronous handle) {
  if (is_empty(extent)) return;
  const Stream stream = the_driver().stream(handle.value_or(nullptr));
  Copy copy = checked_copy(to, from, extent, kind);
  if (handle && is_captured(stream) && capture(stream, copy)) return;
  refuse_if_captured(stream, "only an asynchronous copy can be captured");
  const End& target = copy.to;
  End& source = copy.from;
  const std::vector<Stream> others = other_streams(stream, target, source);
  bool waits = true;
  if (!handle) {
    waits = !target.session || !source.session || always_waits(stream) ||
            (stream.is_idle() && std::all_of(others.begin(), others.end(), std::mem_fn(&Stream::is_idle)));
  } else if (!target.is_pageable() && !source.is_pageable()) {
    waits = target.is_hosts() && source.is_hosts();
  } else if (!target.is_hosts() && extent.width * extent.height * extent.depth <= kMostStagedBytes &&
             !stream.is_idle()) {
    stage(source, extent);
    waits = false;
  }
  const Mark done = submit_in_turn(stream, others, std::move(copy));
  if (waits) stream.session->finish({done});
}

void fill_rows(const Rows& to, int value, const cudaExtent& extent, Asynchronous stream) {
  fill_rows(to, std::array{static_cast<std::byte>(value)}, extent, stream);
}

void fill_rows(const Rows& to, std::span<const std::byte> pattern, const cudaExtent& extent,
               Asynchronous handle) {
  if (is_empty(extent)) return;
  const Stream stream = the_driver().stream(handle.value_or(nullptr));
  Fill fill = checked_fill(to, pattern, extent);
  const bool waits = !handle && (!fill.to.session || always_waits(stream) || stream.is_idle());
  const Mark done = stream.session->submit(stream, std::move(fill));
  if (waits) stream.session->finish({done});
}

}  // namespace cnuas::gpu::driver
