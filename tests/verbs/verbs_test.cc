// What stock programs do not check: the bytes that arrive, and the less travelled verbs.
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <cstring>

#include "endpoint.h"

namespace verbs_check {
namespace {

void expect_success(const Endpoint& endpoint) {
  EXPECT_EQ(endpoint.next_completion().status, IBV_WC_SUCCESS);
}

void move_to(const Endpoint& endpoint, ibv_qp_state state) {
  ibv_qp_attr attributes{.qp_state = state};
  require(ibv_modify_qp(endpoint.qp, &attributes, IBV_QP_STATE), "ibv_modify_qp");
}

void expect_every_verb_to_move_its_bytes(Pair& pair) {
  auto& [a, b] = pair;
  std::size_t from = 0;
  for (const std::uint32_t length : {0, 1, 1023, 1024, 1025, 300'001}) {
    SCOPED_TRACE(length);
    constexpr std::size_t kTo = 500'003;
    const std::uint8_t beyond = b.memory[kTo + length];
    ASSERT_EQ(a.post(IBV_WR_RDMA_WRITE, length, from += 7, kTo), 0);
    expect_success(a);
    EXPECT_TRUE(b.at(kTo, length) == a.at(from, length));

    ASSERT_EQ(b.post_receive(400'000, kTo), 0);
    ASSERT_EQ(a.post(IBV_WR_SEND, length, from += 7), 0);
    expect_success(a);
    EXPECT_EQ(b.next_completion().byte_len, length);
    EXPECT_TRUE(b.at(kTo, length) == a.at(from, length));
    EXPECT_EQ(b.memory[kTo + length], beyond);

    ASSERT_EQ(a.post(IBV_WR_RDMA_READ, length, kTo, from), 0);
    expect_success(a);
    EXPECT_TRUE(a.at(kTo, length) == b.at(from, length));
  }
}

TEST(Bytes, ArriveByWriteSendAndRead) {
  Pair pair;
  expect_every_verb_to_move_its_bytes(pair);
}

// Being undumpable forbids process_vm_writev as Yama or seccomp would.
TEST(Bytes, ArriveWhereTheDaemonMayNotTraceUs) {
  Pair pair;
  prctl(PR_SET_DUMPABLE, 0);
  expect_every_verb_to_move_its_bytes(pair);
  prctl(PR_SET_DUMPABLE, 1);
}

TEST(Bytes, OfAnInlineSendAreThoseAtTheTimeOfThePost) {
  auto [a, b] = Pair();
  const auto posted = a.at(0, 128);
  ASSERT_EQ(a.post(IBV_WR_SEND, 128, 0, 0, IBV_SEND_INLINE), 0);
  std::memset(a.memory.data(), 0, 128);
  ASSERT_EQ(b.post_receive(128), 0);
  expect_success(b);
  EXPECT_EQ(b.at(0, 128), posted);
  EXPECT_EQ(a.post(IBV_WR_SEND, 129, 0, 0, IBV_SEND_INLINE), EINVAL);
}

TEST(Bytes, ArriveThroughTheExtendedInterface) {
  auto [a, b] = Pair();
  ibv_qp_ex* qp = ibv_qp_to_qp_ex(a.qp);
  const ibv_sge pieces[] = {a.buffer(0, 10), a.buffer(5000, 3000)};
  const std::uint64_t word = 0x0123'4567'89AB'CDEF;
  ibv_wr_start(qp);
  qp->wr_flags = 0;
  ibv_wr_rdma_write(qp, a.peer.rkey, a.peer.memory);
  ibv_wr_set_sge_list(qp, 2, pieces);
  ibv_wr_rdma_write(qp, a.peer.rkey, a.peer.memory + 4000);
  ibv_wr_set_inline_data(qp, &a.memory[99], 50);
  const ibv_data_buf inline_pieces[] = {{&a.memory[300], 20}, {&a.memory[700], 30}};
  ibv_wr_rdma_write(qp, a.peer.rkey, a.peer.memory + 6000);
  ibv_wr_set_inline_data_list(qp, 2, inline_pieces);
  qp->wr_flags = IBV_SEND_SIGNALED;
  ibv_wr_atomic_write(qp, a.peer.rkey, a.peer.memory + 8000, &word);
  ASSERT_EQ(ibv_wr_complete(qp), 0);
  EXPECT_EQ(a.next_completion().opcode, IBV_WC_ATOMIC_WRITE);
  EXPECT_EQ(b.at(0, 10), a.at(0, 10));
  EXPECT_EQ(b.at(10, 3000), a.at(5000, 3000));
  EXPECT_EQ(b.at(4000, 50), a.at(99, 50));
  EXPECT_EQ(b.at(6000, 20), a.at(300, 20));
  EXPECT_EQ(b.at(6020, 30), a.at(700, 30));
  EXPECT_EQ(std::memcmp(&b.memory[8000], &word, 8), 0);
}

TEST(Bytes, OfADatagramCanBeAnsweredFromItsGrh) {
  auto [a, b] = Pair({.type = IBV_QPT_UD});
  ASSERT_EQ(b.post_receive(1040), 0);
  ASSERT_EQ(a.post(IBV_WR_SEND, 1000), 0);
  ibv_wc completion = b.next_completion();
  EXPECT_EQ(b.at(40, 1000), a.at(0, 1000));
  ibv_ah_attr back{};
  ASSERT_EQ(
      ibv_init_ah_from_wc(b.context, 1, &completion, reinterpret_cast<ibv_grh*>(b.memory.data()), &back), 0);
  EXPECT_EQ(std::memcmp(&back.grh.dgid, &b.peer.gid, sizeof(ibv_gid)), 0);
  EXPECT_EQ(completion.src_qp, a.qp->qp_num);
}

TEST(Bytes, GoToTheParentWhileAForkedChildKeepsItsOwnCopy) {
  auto [a, b] = Pair();
  const auto before = b.at(0, 4096);
  int pipe_ends[2];
  ASSERT_EQ(pipe(pipe_ends), 0);
  const pid_t child = fork();
  if (child == 0) _exit(becomes_readable(pipe_ends[0], 10'000) && b.at(0, 4096) == before ? 0 : 1);
  ASSERT_EQ(a.post(IBV_WR_RDMA_WRITE, 4096), 0);
  expect_success(a);
  ASSERT_EQ(write(pipe_ends[1], "", 1), 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(b.at(0, 4096), a.at(0, 4096));
}

TEST(Queues, HoldNoMoreThanOnHardwareAndNeedASignalToEmpty) {
  auto [a, b] = Pair({.depth = 16});
  for (int i = 0; i < 16; ++i) ASSERT_EQ(b.post_receive(8), 0);
  EXPECT_EQ(b.post_receive(8), ENOMEM);
  for (int i = 0; i < 16; ++i) ASSERT_EQ(a.post(IBV_WR_SEND, 8, 0, 0, IBV_SEND_SIGNALED), 0);
  for (int i = 0; i < 16; ++i) expect_success(b);
  EXPECT_EQ(a.post(IBV_WR_SEND, 8), ENOMEM);
}

TEST(Queues, GiveEachCompletionOnceToABatchPoll) {
  auto [a, b] = Pair();
  std::vector<std::uint64_t> polled;
  ibv_poll_cq_attr none{};
  for (const int batch : {3, 1, 2}) {
    for (int i = 0; i < batch; ++i) {
      ASSERT_EQ(b.post_receive(8), 0);
      ASSERT_EQ(a.post(IBV_WR_SEND, 8), 0);
      expect_success(a);
    }
    ASSERT_EQ(ibv_start_poll(b.extended_cq, &none), 0);
    do {
      polled.push_back(b.extended_cq->wr_id);
    } while (ibv_next_poll(b.extended_cq) == 0);
    ibv_end_poll(b.extended_cq);
    ASSERT_EQ(ibv_start_poll(b.extended_cq, &none), ENOENT);
  }
  EXPECT_EQ(polled, (std::vector<std::uint64_t>{0, 1, 2, 3, 4, 5}));
}

TEST(Queues, ASendBeforeRtsIsRefusedAndNeverRuns) {
  Endpoint a(0, {}), b(1, {});
  EXPECT_EQ(a.post(IBV_WR_RDMA_WRITE, 8), EINVAL);
  ASSERT_EQ(a.connect(b.address()), 0);
  ASSERT_EQ(b.connect(a.address()), 0);
  ASSERT_EQ(a.post(IBV_WR_RDMA_WRITE, 8), 0);
  EXPECT_EQ(a.next_completion().wr_id, 1);
}

TEST(Queues, FlushWhatIsPostedAfterAnError) {
  auto [a, b] = Pair();
  move_to(a, IBV_QPS_ERR);
  ASSERT_EQ(a.post(IBV_WR_SEND, 8), 0);
  EXPECT_EQ(a.next_completion().status, IBV_WC_WR_FLUSH_ERR);
  ASSERT_EQ(a.post_receive(8), 0);
  EXPECT_EQ(a.next_completion().status, IBV_WC_WR_FLUSH_ERR);
}

TEST(Queues, KeepTheirEntriesThroughAResize) {
  auto [a, b] = Pair({.depth = 8, .cq_depth = 7, .shared_receives = true});
  for (int i = 0; i < 6; ++i) ASSERT_EQ(b.post_receive(8), 0);
  ibv_srq_attr larger{.max_wr = 100};
  ASSERT_EQ(ibv_modify_srq(b.srq, &larger, IBV_SRQ_MAX_WR), 0);
  for (int i = 6; i < 50; ++i) ASSERT_EQ(b.post_receive(8), 0);
  for (int i = 0; i < 50; ++i) {
    if (i == 5) {
      EXPECT_EQ(ibv_resize_cq(b.cq, 4), EINVAL);
      ASSERT_EQ(ibv_resize_cq(b.cq, 50), 0);
    }
    ASSERT_EQ(a.post(IBV_WR_SEND, 8), 0);
    expect_success(a);
  }
  for (int i = 0; i < 50; ++i) EXPECT_EQ(b.next_completion().wr_id, i);
}

TEST(Events, TellOfTheSrqLimitAndTheLastRequest) {
  auto [a, b] = Pair({.shared_receives = true});
  ASSERT_EQ(b.post_receive(8), 0);
  ibv_srq_attr limit{.srq_limit = 1};
  ASSERT_EQ(ibv_modify_srq(b.srq, &limit, IBV_SRQ_LIMIT), 0);
  ASSERT_EQ(a.post(IBV_WR_SEND, 8), 0);
  EXPECT_EQ(b.next_event(), IBV_EVENT_SRQ_LIMIT_REACHED);
  move_to(b, IBV_QPS_ERR);
  EXPECT_EQ(b.next_event(), IBV_EVENT_QP_LAST_WQE_REACHED);
}

// Left in place, they would point at freed objects; counted as read, they would hang the destroy.
TEST(Events, ThatWereNeverReadGoWithTheirObject) {
  auto [a, b] = Pair({.shared_receives = true});
  ASSERT_EQ(ibv_req_notify_cq(a.cq, 0), 0);
  ASSERT_EQ(a.post(IBV_WR_RDMA_WRITE, 8), 0);
  ASSERT_TRUE(becomes_readable(a.channel->fd, 10'000));
  move_to(a, IBV_QPS_ERR);
  ASSERT_TRUE(becomes_readable(a.context->async_fd, 10'000));
  ASSERT_EQ(ibv_destroy_qp(a.qp), 0);
  ASSERT_EQ(ibv_destroy_cq(a.cq), 0);
  EXPECT_FALSE(becomes_readable(a.channel->fd, 0));
  EXPECT_FALSE(becomes_readable(a.context->async_fd, 0));
}

TEST(Refusals, UnsupportedVerbsSaySo) {
  const Endpoint a(0, {});
  ibv_qp_init_attr raw{.send_cq = a.cq, .recv_cq = a.cq, .cap = {1, 1, 1, 1}, .qp_type = IBV_QPT_RAW_PACKET};
  EXPECT_EQ(ibv_create_qp(a.pd, &raw), nullptr);
  EXPECT_EQ(errno, EPERM);  // for an ordinary user, Linux gets no further
  raw.qp_type = IBV_QPT_XRC_SEND;
  EXPECT_EQ(ibv_create_qp(a.pd, &raw), nullptr);
  EXPECT_EQ(errno, EOPNOTSUPP);
  EXPECT_EQ(ibv_reg_mr(a.pd, a.memory.data(), 8, IBV_ACCESS_ON_DEMAND), nullptr);
  EXPECT_EQ(errno, EOPNOTSUPP);
  ibv_alloc_dm_attr device_memory{.length = 8};
  EXPECT_EQ(ibv_alloc_dm(a.context, &device_memory), nullptr);
  EXPECT_EQ(errno, EOPNOTSUPP);
}

// tests/linux_comparison.py has many more, but needs a guest.
TEST(Refusals, WhatLinuxRefusesForEveryAdapter) {
  Endpoint a(0, {.type = IBV_QPT_UD});
  ibv_qp_attr attributes{.qp_state = IBV_QPS_ERR};
  EXPECT_EQ(ibv_modify_qp(a.qp, &attributes, IBV_QP_STATE), EINVAL);
  EXPECT_EQ(a.connect(a.address(), [](ibv_qp_attr& qp) { qp.qkey = 0x8001'0000; }), EPERM);

  const ibv_gid group{.raw = {0xFF, 0x0E, 1}};
  ASSERT_EQ(ibv_attach_mcast(a.qp, &group, 0xC001) | ibv_attach_mcast(a.qp, &group, 0xC002), 0);
  EXPECT_EQ(ibv_detach_mcast(a.qp, &group, 0xC003), EINVAL);
  EXPECT_EQ(ibv_detach_mcast(a.qp, &group, 0xC001), 0);
  EXPECT_EQ(ibv_destroy_qp(a.qp), EBUSY);
  EXPECT_EQ(ibv_detach_mcast(a.qp, &group, 0xC002), 0);
  EXPECT_EQ(ibv_destroy_qp(a.qp), 0);
}

TEST(Refusals, MemoryMustBeMappedWithTheRightsAskedFor) {
  const Endpoint a(0, {});
  void* page = mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  EXPECT_NE(ibv_reg_mr(a.pd, page, 4096, IBV_ACCESS_REMOTE_READ), nullptr);
  EXPECT_EQ(ibv_reg_mr(a.pd, page, 4096, IBV_ACCESS_LOCAL_WRITE), nullptr);
  EXPECT_EQ(errno, EFAULT);
}

TEST(Roce, AGidThatNobodyAnswersForTimesOut) {
  Endpoint a(0, {});
  Address nobody = a.address();
  nobody.gid.raw[15] = 250;
  EXPECT_EQ(a.connect(nobody), ETIMEDOUT);
}

}  // namespace
}  // namespace verbs_check
