// The adapter's queues, on rings in a guest's RAM.
#pragma once

#include <deque>

#include "base/scheduler.h"
#include "pci/function.h"
#include "rdma/function/driver_memory.h"

namespace cnuas::rdma::function {

// A doorbell stops the guest's processor, so it asks for one only when it has run dry.
class GuestSendQueue final : public SendQueue {
 public:
  GuestSendQueue(DriverMemory& memory, const cnuas_qp_spec& spec, std::uint32_t max_depth);

  bool fetch(SendRequest& request) override;
  std::uint32_t waiting() const override { return requests_.waiting(); }
  void release(std::uint32_t count) override { requests_.release(count); }
  void clear() override;

  // Must ring the doorbell a little later. The queue calls it, in place of asking the guest, when it runs dry
  // after a long request: more are likely to follow, and the guest can post them while we send.
  std::function<void()> look_again;

 private:
  void read_pages(SendRequest& request) const;

  const DriverMemory& memory_;
  bool privileged_;
  bool after_long_request_ = false;
  GuestRing ring_;
  SendRing requests_;
};

struct GuestReceiveQueue {
  GuestReceiveQueue(DriverMemory& memory, const cnuas_ring_spec& spec, std::uint32_t max_buffers,
                    std::uint32_t max_depth);
  void resize(DriverMemory& memory, const cnuas_ring_spec& spec, std::uint32_t max_depth);

  GuestRing ring;
  ReceiveRing requests;
};

class GuestCompletionQueue final : public CompletionSink {
 public:
  GuestCompletionQueue(DriverMemory& memory, const cnuas_ring_spec& spec, std::uint32_t max_depth);
  void resize(DriverMemory& memory, const cnuas_ring_spec& spec, std::uint32_t max_depth);

  bool push(const ibv_wc& completion) override { return completions_.push(completion); }
  std::uint32_t waiting() const override { return completions_.waiting(); }
  Arming take_arming() override { return std::max(ring_.take_arming(), std::exchange(carried_over_, {})); }

 private:
  GuestRing ring_;
  CompletionRing completions_;
  Arming carried_over_ = Arming::kNo;  // from the ring before a resize
};

// Events for which the ring has no room wait here, since a lost one would hang whoever sleeps on it.
class EventQueue {
 public:
  EventQueue(Scheduler& scheduler, pci::Bus& bus, std::uint16_t vector, DriverMemory& memory,
             const cnuas_ring_spec& spec);

  void post(cnuas_event event);

 private:
  void flush();

  pci::Bus& bus_;
  std::uint16_t vector_;
  GuestRing ring_;
  std::uint32_t next_ = 0;
  std::deque<cnuas_event> waiting_;
  Timer retry_;
};

}  // namespace cnuas::rdma::function
