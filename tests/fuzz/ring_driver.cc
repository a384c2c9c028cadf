#include "ring_driver.h"

#include <netinet/in.h>
// After netinet/in.h, whose definitions the kernel's headers then leave alone.
#include <rdma/rdma_user_rxe.h>

#include "cnuas_vnic.h"

namespace cnuas::fuzz {
namespace {

// rxe_dma_info without its flexible arrays, which C++ lays out differently.
struct Buffers {
  std::uint32_t length = 0, residue = 0, current = 0, count = 0, offset = 0, reserved = 0;
  std::array<ibv_sge, 2> list{};
};

Buffers make_buffers(const Names& names, std::uint32_t length, Input& input) {
  const std::uint32_t first = input.one_in(2) ? length / 2 : length;
  Buffers buffers{
      .length = length,
      .count = first == length ? 1U : 2U,
      .list = {{{names.address, first, names.key}, {names.address + first, length - first, names.key}}}};
  if (input.one_in(2)) input.spoil(mutable_bytes_of(buffers));
  return buffers;
}

cnuas_ring_header& header_of(MutableBytes memory) {
  return *reinterpret_cast<cnuas_ring_header*>(memory.data());
}

}  // namespace

void RingDriver::post_send(const Names& names, Input& input) {
  rxe_send_wr request{};
  request.opcode = input.pick<std::uint32_t>(
      {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_SEND, IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_READ,
       IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_LOCAL_INV, IBV_WR_BIND_MW,
       IBV_WR_SEND_WITH_INV, rdma::kAtomicWriteRequest, rdma::kRegisterRequest});
  request.send_flags = IBV_SEND_SIGNALED ^ input.pick<std::uint32_t>({0, 0, IBV_SEND_SIGNALED, IBV_SEND_FENCE,
                                                                      IBV_SEND_SOLICITED, IBV_SEND_INLINE});
  request.ex.invalidate_rkey = names.window + input.below(2);
  const bool atomic =
      request.opcode == IBV_WR_ATOMIC_CMP_AND_SWP || request.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
  const std::uint32_t peer_key = input.one_in(4) ? names.window + 1 : names.peer_key;
  if (atomic) {
    request.wr.atomic = {.remote_addr = names.address, .rkey = peer_key};
  } else if (request.opcode == IBV_WR_BIND_MW) {
    request.wr.mw = {names.address, 1024, names.key, names.window, names.window + 1, IBV_ACCESS_REMOTE_WRITE};
  } else if (request.opcode == rdma::kRegisterRequest) {
    request.wr.mw = {names.address,
                     names.address,
                     1,
                     0,
                     names.window + 1,
                     IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE};
  } else if (request.opcode == IBV_WR_SEND || request.opcode == IBV_WR_SEND_WITH_IMM) {
    request.wr.ud = {.remote_qpn = names.peer_qp, .remote_qkey = names.qkey, .ah_num = names.address_handle};
  } else {
    request.wr.rdma = {names.address, peer_key};
  }
  input.spoil(mutable_bytes_of(request).first(offsetof(rxe_send_wr, wr) + sizeof request.wr.mw));
  const std::array<std::uint8_t, offsetof(rxe_send_wqe, dma) - sizeof request> kernel_state{};
  post(buffer_of(request, kernel_state,
                 make_buffers(names, atomic ? 8 : input.pick({8U, 0U, 200U, 1024U}), input)));
}

void RingDriver::post_receive(const Names& names, Input& input) {
  const std::array<std::uint8_t, offsetof(rxe_recv_wqe, dma)> id{};
  post(buffer_of(id, make_buffers(names, 1024, input)));
}

void RingDriver::post(Bytes entry) {
  std::uint32_t& producer = header_of(memory_).producer;
  const std::size_t slot =
      sizeof(cnuas_ring_header) + std::size_t{producer % shape_.slots()} * shape_.slot_size;
  std::ranges::copy(entry.first(std::min<std::size_t>(entry.size(), shape_.slot_size)), &memory_[slot]);
  producer = (producer + 1) % shape_.slots();
}

void RingDriver::consume_all() { header_of(memory_).consumer = header_of(memory_).producer; }

void RingDriver::spoil_header(Input& input) {
  cnuas_ring_header& header = header_of(memory_);
  std::uint32_t* field = input.pick({&header.producer, &header.consumer, &header.index_mask,
                                     &header.log2_slot_size, &header.arm_any, &header.arm_solicited});
  *field = static_cast<std::uint32_t>(input.odd_number());
}

}  // namespace cnuas::fuzz
