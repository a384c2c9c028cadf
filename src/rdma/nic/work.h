// A send request in flight, and how it is cut into packets.
#pragma once

#include <string>
#include <vector>

#include "rdma/nic/mishap.h"
#include "rdma/nic/queues.h"
#include "rdma/wire/packet.h"

namespace cnuas::rdma {

struct Work {
  enum class Kind { kUnknown, kSend, kWrite, kAtomicWrite, kRead, kAtomic, kLocal };

  SendRequest request;
  Kind kind = Kind::kUnknown;
  std::uint32_t length = 0;
  Psn first_psn;
  std::uint32_t packets = 0;         // none for what never reaches the wire
  std::uint64_t fetches_before = 0;  // how many READs and atomics the queue pair started before this one
  bool carried_out = false;          // kLocal only
  ibv_wc_status status = IBV_WC_SUCCESS;
  Reason failure;

  // An acknowledgement is not enough for these: they need their own response.
  bool awaits_response() const {
    return kind == Kind::kRead || kind == Kind::kAtomic || kind == Kind::kAtomicWrite;
  }
  bool failed() const { return status != IBV_WC_SUCCESS; }
  Psn end_psn() const { return first_psn + packets; }
  bool covers(Psn psn) const { return psn.packets_since(first_psn) < packets; }
};

// kUnknown if the transport has no such operation.
Work::Kind kind_of(std::uint32_t opcode, Transport transport);
std::string_view name_of(Work::Kind kind);  // "WRITE"
Operation operation_of(const Work& work, bool first, bool last);
ibv_wc_opcode completion_opcode_of(std::uint32_t opcode);

// First in, first out. Slots are used again without being destroyed, so a busy queue allocates nothing.
class WorkList {
 public:
  std::size_t size() const { return size_; }
  Work& operator[](std::size_t index) { return slots_[(head_ + index) & (slots_.size() - 1)]; }
  const Work& operator[](std::size_t index) const { return slots_[(head_ + index) & (slots_.size() - 1)]; }

  // The slot that commit() will add. Asking for it invalidates references to the others.
  Work& spare();
  void commit() { ++size_; }
  void pop_front() {
    ++head_;
    --size_;
  }
  void clear() { size_ = 0; }

 private:
  std::vector<Work> slots_;  // a power of two of them
  std::size_t head_ = 0;
  std::size_t size_ = 0;
};

}  // namespace cnuas::rdma
