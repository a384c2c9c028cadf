#include "rdma/preload/provider_repairs.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <span>
#include <utility>

#include "rdma/nic/config.h"

namespace cnuas::rdma::preload {
namespace {

// The provider's own, which are the same for all its queues.
constinit std::atomic<decltype(ibv_cq_ex::start_poll)> provider_start_poll = nullptr;
constinit std::atomic<decltype(ibv_cq_ex::end_poll)> provider_end_poll = nullptr;

// Never 0.
std::uint32_t this_thread() {
  static constinit std::atomic<std::uint32_t> threads = 0;
  static constinit thread_local std::uint32_t number = 0;
  return number != 0 ? number : number = ++threads;
}

// The provider sees batches of one completion. The thread that is inside one is noted in comp_mask, which
// libibverbs reserves and nothing reads.
std::atomic_ref<std::uint32_t> holder_of(ibv_cq_ex* cq) { return std::atomic_ref(cq->comp_mask); }

int start_poll(ibv_cq_ex* cq, ibv_poll_cq_attr* attributes) {
  const int error = provider_start_poll.load(std::memory_order_relaxed)(cq, attributes);
  if (error == 0) holder_of(cq).store(this_thread(), std::memory_order_relaxed);
  return error;
}

void end_poll(ibv_cq_ex* cq) {
  if (holder_of(cq).load(std::memory_order_relaxed) != this_thread()) return;
  holder_of(cq).store(0, std::memory_order_relaxed);
  provider_end_poll.load(std::memory_order_relaxed)(cq);
}

int next_poll(ibv_cq_ex* cq) {
  end_poll(cq);
  ibv_poll_cq_attr none{};
  return start_poll(cq, &none);
}

void set_inline_data_list(ibv_qp_ex* qp, std::size_t count, const ibv_data_buf* pieces) {
  std::array<char, kHighestLimits.max_inline_data> joined;
  std::size_t size = 0;
  for (const ibv_data_buf& piece : std::span(pieces, count)) {
    if (piece.length > joined.size() - size) {
      size = joined.size() + 1;  // the provider refuses this before it reads a byte
      break;
    }
    std::copy_n(static_cast<const char*>(piece.addr), piece.length, joined.data() + size);
    size += piece.length;
  }
  qp->wr_set_inline_data(qp, joined.data(), size);
}

}  // namespace

void repair_polling(ibv_cq_ex& cq) {
  provider_start_poll = std::exchange(cq.start_poll, start_poll);
  provider_end_poll = std::exchange(cq.end_poll, end_poll);
  cq.next_poll = next_poll;
}

void repair_inline_lists(ibv_qp_ex& qp) { qp.wr_set_inline_data_list = set_inline_data_list; }

}  // namespace cnuas::rdma::preload
