// Work queues in the shared-memory layout of Linux's rdma/rdma_user_rxe.h, which rdma-core's stock provider
// drives. The program can write anything there at any time, so each ring keeps its own copy of its size and
// its own index, and every entry is copied out before it is looked at.
#pragma once

#include <bit>

#include "base/bytes.h"
#include "rdma/nic/queues.h"

namespace cnuas::rdma {

struct RingShape {
  std::uint32_t depth = 0;      // how many entries it holds
  std::uint32_t slot_size = 0;  // a power of two

  static RingShape for_sends(std::uint32_t depth, std::uint32_t buffers, std::uint32_t inline_size);
  static RingShape for_receives(std::uint32_t depth, std::uint32_t buffers);
  static RingShape for_completions(std::uint32_t depth);

  // The layout wants a power of two, and at least one always empty.
  std::uint32_t slots() const { return std::bit_ceil(depth + 1); }
  std::size_t memory_size() const;
};

// What the three kinds share: the header with its two indexes, and the slots.
class Ring {
 public:
  // Writes the header. `memory` is aligned to eight bytes and at least shape.memory_size() long.
  Ring(MutableBytes memory, RingShape shape);

  const RingShape& shape() const { return shape_; }
  std::uint8_t* slot(std::uint32_t index) const;
  std::uint32_t wrap(std::uint32_t index) const { return index & index_mask_; }

  std::uint32_t producer() const;
  std::uint32_t consumer() const;
  void set_producer(std::uint32_t index);
  // Lets the program post up to `depth` entries past `index`, though there may be slots for twice as many.
  void free_before(std::uint32_t index);

  // Copies `count` entries from index `from` on to the front of an empty ring of the same slot size.
  void copy_to(Ring& other, std::uint32_t from, std::uint32_t count) const;

 private:
  std::uint8_t* memory_;
  RingShape shape_;
  std::uint32_t index_mask_;
};

class SendRing final : public SendQueue {
 public:
  SendRing(Ring ring, std::uint32_t max_buffers, std::uint32_t max_inline)
      : ring_(ring), max_buffers_(max_buffers), max_inline_(max_inline) {
    ring_.free_before(0);
  }

  bool fetch(SendRequest& request) override;
  std::uint32_t waiting() const override { return ring_.wrap(ring_.producer() - fetched_); }
  void release(std::uint32_t count) override;
  void clear() override;

 private:
  Ring ring_;
  std::uint32_t max_buffers_;
  std::uint32_t max_inline_;
  std::uint32_t released_ = 0;
  std::uint32_t fetched_ = 0;
};

class ReceiveRing final : public ReceiveQueue {
 public:
  ReceiveRing(Ring ring, std::uint32_t max_buffers) : ring_(ring), max_buffers_(max_buffers) {
    ring_.free_before(0);
  }

  bool fetch(ReceiveRequest& request) override;
  std::uint32_t waiting() const override { return ring_.wrap(ring_.producer() - next_); }
  void clear() override;

  std::uint32_t depth() const { return ring_.shape().depth; }
  std::uint32_t max_buffers() const { return max_buffers_; }
  // Carries the waiting entries over. False, with nothing changed, if they do not fit.
  bool move_to(Ring other);

 private:
  Ring ring_;
  std::uint32_t max_buffers_;
  std::uint32_t next_ = 0;
};

class CompletionRing final : public CompletionSink {
 public:
  explicit CompletionRing(Ring ring) : ring_(ring) {}

  bool push(const ibv_wc& completion) override;

  std::uint32_t depth() const { return ring_.shape().depth; }
  std::uint32_t waiting() const override { return ring_.wrap(next_ - ring_.consumer()); }
  // Carries the waiting entries over. False, with nothing changed, if they do not fit.
  bool move_to(Ring other);

 private:
  Ring ring_;
  std::uint32_t next_ = 0;
};

}  // namespace cnuas::rdma
