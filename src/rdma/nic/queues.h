// Work requests as the transport sees them, and the queues through which a front end supplies them.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <vector>

namespace cnuas::rdma {

// IBV_WR_ATOMIC_WRITE and IBV_WC_ATOMIC_WRITE, which rdma-core has had only since version 44.
inline constexpr std::uint32_t kAtomicWriteRequest = 15;
inline constexpr auto kAtomicWriteCompletion = static_cast<ibv_wc_opcode>(9);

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
  } datagram;

  struct Binding {
    std::uint32_t window_key = 0;
    std::uint32_t new_key = 0;
    std::uint32_t region_key = 0;
    std::uint64_t address = 0;
    std::uint64_t length = 0;
    std::uint32_t access = 0;
  } binding;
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
  virtual bool fetch(SendRequest& request) = 0;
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

class CompletionSink {
 public:
  virtual ~CompletionSink() = default;
  // False if there is no room.
  virtual bool push(const ibv_wc& completion) = 0;
};

}  // namespace cnuas::rdma
