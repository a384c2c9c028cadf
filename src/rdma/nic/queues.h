// Work requests as the transport sees them, and the queues through which a front end supplies them.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "rdma/nic/address_space.h"

namespace cnuas::rdma {

// IBV_WR_ATOMIC_WRITE and IBV_WC_ATOMIC_WRITE, which rdma-core has had only since version 44.
inline constexpr std::uint32_t kAtomicWriteRequest = 15;
inline constexpr auto kAtomicWriteCompletion = static_cast<ibv_wc_opcode>(9);
// Fast registration, which only kernels use. Linux gives IB_WR_REG_MR this number too.
inline constexpr std::uint32_t kRegisterRequest = 0x20;
inline constexpr auto kRegisterCompletion = static_cast<ibv_wc_opcode>(0x20);

// A private copy, so the program cannot change it while it is in flight. Nothing in it has been checked.
struct SendRequest {
  std::uint64_t id = 0;
  std::uint32_t opcode = IBV_WR_SEND;
  std::uint32_t flags = 0;  // IBV_SEND_*; the presence of inline_data stands for IBV_SEND_INLINE
  bool malformed = false;   // the queue entry made no sense
  std::vector<ibv_sge> buffers;
  std::vector<std::uint8_t> inline_data;
  std::uint32_t immediate = 0;  // host order
  std::uint32_t invalidate_rkey = 0;

  // WRITE, READ and atomics.
  std::uint64_t remote_address = 0;
  std::uint32_t rkey = 0;
  std::uint64_t compare_or_add = 0;
  std::uint64_t swap = 0;

  struct Datagram {
    std::uint32_t address_handle = 0;
    std::uint32_t remote_qp = 0;
    std::uint32_t qkey = 0;
    std::uint16_t pkey_index = 0;  // QP1 only
  } datagram;

  struct Binding {
    std::uint32_t window_key = 0;
    std::uint32_t new_key = 0;
    std::uint32_t region_key = 0;
    std::uint64_t address = 0;
    std::uint64_t length = 0;
    std::uint32_t access = 0;
  } binding;

  // A fast registration takes its key, address and access from `binding`. Only a front end that trusts the
  // queue's owner with all of `space` fills this in.
  struct Pages {
    std::shared_ptr<AddressSpace> space;
    std::vector<Extent> extents;
  } pages;
};

struct ReceiveRequest {
  std::uint64_t id = 0;
  bool malformed = false;
  std::vector<ibv_sge> buffers;
};

// fetch() overwrites a request that was used before, so that its vectors keep their memory.
class SendQueue {
 public:
  virtual ~SendQueue() = default;
  // After a fetch that succeeds another always follows, without a doorbell.
  virtual bool fetch(SendRequest& request) = 0;
  // Posted and not yet fetched, if the queue can tell.
  virtual std::uint32_t waiting() const { return 0; }
  // The oldest `count` fetched requests give up their places.
  virtual void release(std::uint32_t count) = 0;
  virtual void clear() = 0;
};

class ReceiveQueue {
 public:
  virtual ~ReceiveQueue() = default;
  virtual bool fetch(ReceiveRequest& request) = 0;
  virtual std::uint32_t waiting() const = 0;
  virtual void clear() = 0;
};

enum class Arming { kNo, kForSolicited, kForAny };

class CompletionSink {
 public:
  virtual ~CompletionSink() = default;
  // False if there is no room.
  virtual bool push(const ibv_wc& completion) = 0;
  // How many the program has not polled yet.
  virtual std::uint32_t waiting() const = 0;
  // Asked after each push, for a queue that is armed through its memory rather than by a command.
  virtual Arming take_arming() { return Arming::kNo; }
};

}  // namespace cnuas::rdma
