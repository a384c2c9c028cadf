#include "rdma/nic/rxe_rings.h"

#include <netinet/in.h>
// After netinet/in.h, whose definitions the kernel's headers then leave alone.
#include <rdma/rdma_user_rxe.h>

#include <algorithm>
#include <atomic>
#include <cstddef>

namespace cnuas::rdma {
namespace {

// In C++ the header's flexible arrays gain an empty member, which shifts them and grows their structs. So the
// fixed fields are taken from the header, and where the arrays start is worked out here and checked against
// the values that a C compiler gives.
constexpr std::size_t kDmaFieldsSize = offsetof(rxe_dma_info, reserved) + sizeof(rxe_dma_info::reserved);
constexpr std::size_t kSendDataOffset = offsetof(rxe_send_wqe, dma) + kDmaFieldsSize;
constexpr std::size_t kReceiveDataOffset = offsetof(rxe_recv_wqe, dma) + kDmaFieldsSize;
constexpr std::size_t kHeaderSize = offsetof(rxe_queue_buf, data);
static_assert(kSendDataOffset == 208 && kReceiveDataOffset == 40 && kHeaderSize == 384);
static_assert(sizeof(rxe_sge) == sizeof(ibv_sge) && offsetof(rxe_sge, lkey) == offsetof(ibv_sge, lkey));
// The provider copies a CQE into an ibv_wc as it is.
static_assert(sizeof(ibv_wc) == sizeof(ib_uverbs_wc) &&
              offsetof(ibv_wc, dlid_path_bits) == offsetof(ib_uverbs_wc, dlid_path_bits));

constexpr std::uint32_t kAtomicWriteSize = 8;

RingShape shape_of(std::uint32_t depth, std::size_t entry_size) {
  return {depth, std::bit_ceil(static_cast<std::uint32_t>(entry_size))};
}

rxe_queue_buf& header_at(std::uint8_t* memory) { return *reinterpret_cast<rxe_queue_buf*>(memory); }

template <typename Entry>
Entry copy_fields(const std::uint8_t* slot, std::size_t size) {
  Entry entry;
  std::memcpy(static_cast<void*>(&entry), slot, size);
  return entry;
}

// False if there are more than the queue was made for.
bool copy_buffers(const std::uint8_t* from, std::uint32_t count, std::uint32_t limit,
                  std::vector<ibv_sge>& to) {
  if (count > limit) return false;
  const auto* buffers = reinterpret_cast<const ibv_sge*>(from);
  to.assign(buffers, buffers + count);
  return true;
}

void copy_operands(const rxe_send_wr& from, SendRequest& to) {
  to.id = from.wr_id;
  to.opcode = from.opcode;
  to.flags = from.send_flags;
  to.immediate = be32toh(from.ex.imm_data);
  to.invalidate_rkey = from.ex.invalidate_rkey;
  // The rest is a union. Each reading of it is copied, and the opcode decides which one means something.
  const bool atomic = from.opcode == IBV_WR_ATOMIC_CMP_AND_SWP || from.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
  to.remote_address = from.wr.rdma.remote_addr;
  to.rkey = atomic ? from.wr.atomic.rkey : from.wr.rdma.rkey;
  to.compare_or_add = from.wr.atomic.compare_add;
  to.swap = from.wr.atomic.swap;
  to.datagram = {from.wr.ud.ah_num, from.wr.ud.remote_qpn, from.wr.ud.remote_qkey, from.wr.ud.pkey_index};
  to.binding = {from.wr.mw.mw_rkey, from.wr.mw.rkey,   from.wr.mw.mr_lkey,
                from.wr.mw.addr,    from.wr.mw.length, from.wr.mw.access};
}

}  // namespace

RingShape RingShape::for_sends(std::uint32_t depth, std::uint32_t buffers, std::uint32_t inline_size) {
  const auto list_size = static_cast<std::uint32_t>(buffers * sizeof(ibv_sge));
  // The provider writes one buffer or an atomic write's value without asking how much room there is.
  return shape_of(depth,
                  kSendDataOffset + std::max({list_size, inline_size, std::uint32_t{sizeof(ibv_sge)}}));
}

RingShape RingShape::for_receives(std::uint32_t depth, std::uint32_t buffers) {
  return shape_of(depth, kReceiveDataOffset + buffers * sizeof(ibv_sge));
}

RingShape RingShape::for_completions(std::uint32_t depth) { return shape_of(depth, sizeof(ibv_wc)); }

std::size_t RingShape::memory_size() const { return kHeaderSize + std::size_t{slots()} * slot_size; }

Ring::Ring(MutableBytes memory, RingShape shape)
    : memory_(memory.data()), shape_(shape), index_mask_(shape.slots() - 1) {
  std::memset(memory_, 0, kHeaderSize);
  header_at(memory_).log2_elem_size = std::countr_zero(shape.slot_size);
  header_at(memory_).index_mask = index_mask_;
}

std::uint8_t* Ring::slot(std::uint32_t index) const {
  return memory_ + kHeaderSize + std::size_t{wrap(index)} * shape_.slot_size;
}

std::uint32_t Ring::producer() const {
  return wrap(std::atomic_ref(header_at(memory_).producer_index).load(std::memory_order_acquire));
}

std::uint32_t Ring::consumer() const {
  return wrap(std::atomic_ref(header_at(memory_).consumer_index).load(std::memory_order_acquire));
}

void Ring::set_producer(std::uint32_t index) {
  std::atomic_ref(header_at(memory_).producer_index).store(wrap(index), std::memory_order_release);
}

// The provider's only use for a work queue's consumer index is to stop one slot short of it.
void Ring::free_before(std::uint32_t index) {
  std::atomic_ref(header_at(memory_).consumer_index)
      .store(wrap(index + shape_.depth + 1), std::memory_order_release);
}

void Ring::copy_to(Ring& other, std::uint32_t from, std::uint32_t count) const {
  for (std::uint32_t i = 0; i < count; ++i) std::memcpy(other.slot(i), slot(from + i), shape_.slot_size);
  other.set_producer(count);
}

bool SendRing::fetch(SendRequest& request) {
  // A producer index that has gone backwards cannot make us hold more requests than the ring has places.
  if (ring_.wrap(ring_.producer() - released_) <= fetched_ - released_) return false;
  const std::uint8_t* slot = ring_.slot(fetched_++);
  const std::uint8_t* data = slot + kSendDataOffset;
  const auto entry = copy_fields<rxe_send_wqe>(slot, kSendDataOffset);
  copy_operands(entry.wr, request);
  request.buffers.clear();
  request.inline_data.clear();

  // ibv_wr_set_inline_data() sets no flag: it leaves a length and no buffers. For a list of buffers that
  // length is not to be trusted, as some releases of the provider add it up wrongly.
  const bool atomic_write = request.opcode == kAtomicWriteRequest;
  if ((request.flags & IBV_SEND_INLINE) != 0 || entry.dma.num_sge == 0) {
    request.malformed = entry.dma.length > (atomic_write ? kAtomicWriteSize : max_inline_);
    if (!request.malformed) request.inline_data.assign(data, data + entry.dma.length);
  } else {
    request.malformed = !copy_buffers(data, entry.dma.num_sge, max_buffers_, request.buffers);
  }
  return true;
}

void SendRing::release(std::uint32_t count) { ring_.free_before(released_ += count); }

void SendRing::clear() { ring_.free_before(released_ = fetched_ = ring_.producer()); }

bool ReceiveRing::fetch(ReceiveRequest& request) {
  if (waiting() == 0) return false;
  const std::uint8_t* slot = ring_.slot(next_);
  const auto entry = copy_fields<rxe_recv_wqe>(slot, kReceiveDataOffset);
  request.id = entry.wr_id;
  request.buffers.clear();
  request.malformed =
      !copy_buffers(slot + kReceiveDataOffset, entry.dma.num_sge, max_buffers_, request.buffers);
  ring_.free_before(++next_);
  return true;
}

void ReceiveRing::clear() { ring_.free_before(next_ = ring_.producer()); }

bool ReceiveRing::move_to(Ring other) {
  const std::uint32_t count = waiting();
  if (count > other.shape().depth) return false;
  ring_.copy_to(other, next_, count);
  ring_ = other;
  ring_.free_before(next_ = 0);
  return true;
}

bool CompletionRing::push(const ibv_wc& completion) {
  if (waiting() >= depth()) return false;
  // Not the struct's last two bytes: they are padding here, and would show the program our stack.
  std::memcpy(ring_.slot(next_), &completion, offsetof(ib_uverbs_wc, port_num));
  ring_.set_producer(++next_);
  return true;
}

bool CompletionRing::move_to(Ring other) {
  const std::uint32_t count = waiting();
  if (count > other.shape().depth) return false;
  ring_.copy_to(other, next_ - count, count);
  ring_ = other;
  next_ = count;
  return true;
}

}  // namespace cnuas::rdma
