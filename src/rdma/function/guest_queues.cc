#include "rdma/function/guest_queues.h"

#include "rdma/nic/dma.h"

namespace cnuas::rdma::function {
namespace {

static_assert(CNUAS_OPCODE_REGISTER == kRegisterRequest);

// Shorter ones are often waiting for an answer, which a timer would delay.
constexpr std::uint64_t kLongRequest = 32 << 10;
constexpr std::uint32_t kMaxEventRingDepth = 65535;
// Several for every queue there can be. Only a driver that has stopped reading reaches it.
constexpr std::size_t kMaxWaitingEvents = 1 << 19;

}  // namespace

GuestSendQueue::GuestSendQueue(DriverMemory& memory, const cnuas_qp_spec& spec, std::uint32_t max_depth)
    : memory_(memory),
      privileged_(spec.privileged != 0),
      ring_(memory.take_ring(
          spec.send_ring, RingShape::for_sends(spec.send_ring.depth, spec.max_send_sge, spec.max_inline_data),
          max_depth)),
      requests_(ring_.ring(), spec.max_send_sge, spec.max_inline_data) {
  ring_.want_doorbell(true);
}

bool GuestSendQueue::fetch(SendRequest& request) {
  if (!requests_.fetch(request)) {
    if (std::exchange(after_long_request_, false)) {
      look_again();
      return false;
    }
    ring_.want_doorbell(true);
    if (!requests_.fetch(request)) return false;
  }
  ring_.want_doorbell(false);
  after_long_request_ = total_length(request.buffers) >= kLongRequest;
  if (request.opcode == kRegisterRequest && privileged_) read_pages(request);
  return true;
}

void GuestSendQueue::read_pages(SendRequest& request) const {
  const cnuas_extents list{.address = request.binding.length, .count = request.binding.region_key};
  request.pages.space = memory_.space();
  if (!memory_.read_extents(list, CNUAS_MAX_FAST_EXTENTS, request.pages.extents)) request.malformed = true;
}

void GuestSendQueue::clear() {
  requests_.clear();
  ring_.want_doorbell(true);
}

GuestReceiveQueue::GuestReceiveQueue(DriverMemory& memory, const cnuas_ring_spec& spec,
                                     std::uint32_t max_buffers, std::uint32_t max_depth)
    : ring(memory.take_ring(spec, RingShape::for_receives(spec.depth, max_buffers), max_depth)),
      requests(ring.ring(), max_buffers) {}

void GuestReceiveQueue::resize(DriverMemory& memory, const cnuas_ring_spec& spec, std::uint32_t max_depth) {
  GuestRing other =
      memory.take_ring(spec, RingShape::for_receives(spec.depth, requests.max_buffers()), max_depth);
  require(requests.move_to(other.ring()), "the new ring cannot hold the receives that are posted");
  ring = std::move(other);
}

GuestCompletionQueue::GuestCompletionQueue(DriverMemory& memory, const cnuas_ring_spec& spec,
                                           std::uint32_t max_depth)
    : ring_(memory.take_ring(spec, RingShape::for_completions(spec.depth), max_depth)),
      completions_(ring_.ring()) {}

void GuestCompletionQueue::resize(DriverMemory& memory, const cnuas_ring_spec& spec,
                                  std::uint32_t max_depth) {
  GuestRing other = memory.take_ring(spec, RingShape::for_completions(spec.depth), max_depth);
  require(completions_.move_to(other.ring()), "the new ring cannot hold the completions that are waiting");
  carried_over_ = take_arming();
  ring_ = std::move(other);
}

EventQueue::EventQueue(Scheduler& scheduler, pci::Bus& bus, std::uint16_t vector, DriverMemory& memory,
                       const cnuas_ring_spec& spec)
    : bus_(bus),
      vector_(vector),
      ring_(memory.take_ring(spec, {spec.depth, sizeof(cnuas_event)}, kMaxEventRingDepth)),
      retry_(scheduler, [this] { flush(); }) {}

void EventQueue::post(cnuas_event event) {
  if (waiting_.size() < kMaxWaitingEvents) waiting_.push_back(event);
  flush();
}

void EventQueue::flush() {
  Ring& ring = ring_.ring();
  for (; !waiting_.empty() && ring.wrap(next_ + 1) != ring.consumer(); waiting_.pop_front()) {
    std::memcpy(ring.slot(next_), &waiting_.front(), sizeof(cnuas_event));
    ring.set_producer(++next_);
  }
  if (ring_.take_arming() != Arming::kNo) bus_.interrupt(vector_);
  if (!waiting_.empty() && !retry_.armed()) retry_.arm_after(std::chrono::milliseconds(5));
}

}  // namespace cnuas::rdma::function
