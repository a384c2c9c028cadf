#include "rdma/nic/work.h"

#include <algorithm>

namespace cnuas::rdma {
namespace {

// An opcode's Only and Last forms. First and Middle never carry immediate data or a key to invalidate.
Operation ending_of(std::uint32_t opcode, bool only) {
  using enum Operation;
  switch (opcode) {
    case IBV_WR_SEND: return only ? kSendOnly : kSendLast;
    case IBV_WR_SEND_WITH_IMM: return only ? kSendOnlyWithImmediate : kSendLastWithImmediate;
    case IBV_WR_SEND_WITH_INV: return only ? kSendOnlyWithInvalidate : kSendLastWithInvalidate;
    case IBV_WR_RDMA_WRITE: return only ? kWriteOnly : kWriteLast;
    case IBV_WR_RDMA_WRITE_WITH_IMM: return only ? kWriteOnlyWithImmediate : kWriteLastWithImmediate;
    case IBV_WR_ATOMIC_CMP_AND_SWP: return kCompareSwap;
    case IBV_WR_ATOMIC_FETCH_AND_ADD: return kFetchAdd;
    case kAtomicWriteRequest: return kAtomicWrite;
    default: return kReadRequest;
  }
}

}  // namespace

Work::Kind kind_of(std::uint32_t opcode, Transport transport) {
  using enum Work::Kind;
  const auto if_connected = [&](Work::Kind kind) { return transport != Transport::kUd ? kind : kUnknown; };
  const auto if_reliable = [&](Work::Kind kind) { return transport == Transport::kRc ? kind : kUnknown; };
  switch (opcode) {
    case IBV_WR_SEND:
    case IBV_WR_SEND_WITH_IMM: return kSend;
    case IBV_WR_SEND_WITH_INV: return if_reliable(kSend);
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM: return if_connected(kWrite);
    case IBV_WR_RDMA_READ: return if_reliable(kRead);
    case IBV_WR_ATOMIC_CMP_AND_SWP:
    case IBV_WR_ATOMIC_FETCH_AND_ADD: return if_reliable(kAtomic);
    case kAtomicWriteRequest: return if_reliable(kAtomicWrite);
    case IBV_WR_BIND_MW:
    case kRegisterRequest:
    case IBV_WR_LOCAL_INV: return if_connected(kLocal);
    default: return kUnknown;
  }
}

std::string_view name_of(Work::Kind kind) {
  constexpr std::string_view kNames[] = {"request", "SEND",   "WRITE",  "atomic write",
                                         "READ",    "atomic", "request"};
  return kNames[static_cast<std::size_t>(kind)];
}

Operation operation_of(const Work& work, bool first, bool last) {
  using enum Operation;
  if (last) return ending_of(work.request.opcode, first);
  if (work.kind == Work::Kind::kSend) return first ? kSendFirst : kSendMiddle;
  return first ? kWriteFirst : kWriteMiddle;
}

ibv_wc_opcode completion_opcode_of(std::uint32_t opcode) {
  switch (opcode) {
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM: return IBV_WC_RDMA_WRITE;
    case IBV_WR_RDMA_READ: return IBV_WC_RDMA_READ;
    case IBV_WR_ATOMIC_CMP_AND_SWP: return IBV_WC_COMP_SWAP;
    case IBV_WR_ATOMIC_FETCH_AND_ADD: return IBV_WC_FETCH_ADD;
    case kAtomicWriteRequest: return kAtomicWriteCompletion;
    case IBV_WR_BIND_MW: return IBV_WC_BIND_MW;
    case kRegisterRequest: return kRegisterCompletion;
    case IBV_WR_LOCAL_INV: return IBV_WC_LOCAL_INV;
    default: return IBV_WC_SEND;
  }
}

Work& WorkList::spare() {
  if (size_ == slots_.size()) {
    if (size_ != 0) std::rotate(slots_.data(), &(*this)[0], slots_.data() + size_);
    head_ = 0;
    slots_.resize(std::max<std::size_t>(2, 2 * size_));
  }
  return (*this)[size_];
}

}  // namespace cnuas::rdma
