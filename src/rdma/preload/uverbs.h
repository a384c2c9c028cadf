// The few uverbs commands that need more from the program's side than passing on.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

#include "rdma/preload/open_file.h"

namespace cnuas::rdma::preload {

// Fields are read by offset because several commands end in arrays that C++ lays out differently. A command
// that is too short reads as zeros here, and the stand-in refuses it.
template <typename Field>
Field field_at(std::span<const char> command, std::size_t offset) {
  Field field{};
  if (offset + sizeof field <= command.size()) std::memcpy(&field, &command[offset], sizeof field);
  return field;
}

// A POST_SEND with no work requests, by which the provider says that its ring has new ones.
bool is_doorbell(std::span<const char> command);
ssize_t ring_doorbell(OpenFile& file, std::span<const char> command);

ssize_t write_verbs_command(OpenFile& file, std::span<const char> command);

// After destroying a queue, libibverbs waits until the program has acknowledged exactly as many events as
// the kernel says it reported. To answer for a lab that has gone, we must know that number.
struct AcknowledgedEvents {
  std::uint32_t completion = 0;
  std::uint32_t asynchronous = 0;
};
extern constinit thread_local std::optional<AcknowledgedEvents> events_of_queue_being_destroyed;

}  // namespace cnuas::rdma::preload
