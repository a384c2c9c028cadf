// Reaching another process's memory costs a system call, so copies are queued and then made together.
#pragma once

#include <optional>
#include <vector>

#include "rdma/nic/memory_keys.h"

namespace cnuas::rdma {

struct DmaFault {
  // Tags that name a packet have its PSN in their low bits.
  Psn psn() const { return Psn(static_cast<std::uint32_t>(tag)); }

  std::uint64_t tag = 0;  // of the copy that faulted
  bool process_has_ended = false;
  const char* reason = "";
};

class DmaQueue {
 public:
  enum class Direction { kFromMemory, kToMemory };

  explicit DmaQueue(Direction direction) : direction_(direction) {}

  // Queues a copy between the granted place and `local`. Both must stay as they are until run().
  void add(const Grant& grant, Bytes local, std::uint64_t tag);

  // The same for the part of a work request's buffers that starts `offset` bytes in; they must be long
  // enough. `owner` gives the protection domain and rights. Gives the reason if a key refuses.
  std::optional<Reason> add(const MemoryKeys& keys, Access owner, std::span<const ibv_sge> buffers,
                            std::uint64_t offset, Bytes local, std::uint64_t tag);

  // Makes the copies, in order. If one faults, none after it is made.
  std::optional<DmaFault> run();

 private:
  void add_piece(AddressSpace& space, std::uint64_t address, Bytes local, std::uint64_t tag);
  void copy_pending();

  Direction direction_;
  AddressSpace* space_ = nullptr;
  std::vector<Extent> extents_;
  std::vector<iovec> locals_;
  std::vector<std::uint64_t> tags_;  // one for each of locals_
  std::optional<DmaFault> fault_;
};

std::uint64_t total_length(std::span<const ibv_sge> buffers);

}  // namespace cnuas::rdma
