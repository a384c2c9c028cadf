// Programs that go wrong. They may hurt themselves, but not the lab or their peers.
#include <gtest/gtest.h>
#include <rdma/ib_user_verbs.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <fstream>
#include <thread>

#include "base/random.h"
#include "endpoint.h"
#include "rdma/preload/raw_call.h"

namespace verbs_check {
namespace {

void expect_a_fresh_connection_to_work() {
  auto [a, b] = Pair();
  ASSERT_EQ(a.post(IBV_WR_RDMA_WRITE, 5000), 0);
  EXPECT_EQ(a.next_completion().status, IBV_WC_SUCCESS);
  EXPECT_EQ(b.at(0, 5000), a.at(0, 5000));
}

// Every ring and doorbell page that this process shares with the lab.
std::vector<std::span<std::uint32_t>> shared_with_the_lab() {
  std::vector<std::span<std::uint32_t>> areas;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find("cnuas-queues") == std::string::npos) continue;
    const std::uintptr_t start = std::stoull(line, nullptr, 16);
    const std::uintptr_t end = std::stoull(line.substr(line.find('-') + 1), nullptr, 16);
    areas.emplace_back(reinterpret_cast<std::uint32_t*>(start), (end - start) / 4);
  }
  return areas;
}

// Straight to the device, because the provider would itself crash on a ring that is scribbled on.
void ring_doorbell(const Endpoint& endpoint) {
  std::uint32_t response = 0;
  const struct {
    ib_uverbs_cmd_hdr header;
    std::uint32_t* response;
    std::uint32_t qp_and_counts[4];
  } command{{IB_USER_VERBS_CMD_POST_SEND, 8, 1}, &response, {endpoint.qp->handle}};
  ASSERT_EQ(write(endpoint.context->cmd_fd, &command, sizeof command), sizeof command);
}

TEST(Faults, ScribblingOnTheRingsEndsOnlyOurOwnQueuePairs) {
  cnuas::RandomStream random(1);
  int ended = 0;
  for (int round = 0; round < 40; ++round) {
    auto [a, b] = Pair({.type = round % 4 == 0 ? IBV_QPT_UD : IBV_QPT_RC, .memory_size = 1 << 16});
    for (int i = 0; i < 8; ++i) ASSERT_EQ(a.post(IBV_WR_SEND, 3000), 0);
    const auto areas = shared_with_the_lab();
    ASSERT_FALSE(areas.empty());
    for (const std::span<std::uint32_t> area : areas) {
      for (std::uint32_t& word : area)
        word = static_cast<std::uint32_t>(random.next() >> (round % 2 == 0 ? 32 : 61));
    }
    ring_doorbell(a);
    ring_doorbell(b);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    ibv_qp_attr attributes{};
    ibv_qp_init_attr creation{};
    ASSERT_EQ(ibv_query_qp(a.qp, &attributes, IBV_QP_STATE, &creation), 0);
    ended += attributes.qp_state != IBV_QPS_RTS ? 1 : 0;
  }
  EXPECT_GT(ended, 0);
  expect_a_fresh_connection_to_work();
}

TEST(Faults, TheQueueMemoryCannotBeTakenFromUnderTheLab) {
  const Endpoint a(0, {});
  EXPECT_EQ(ftruncate(a.context->cmd_fd, 0), -1);
}

TEST(Faults, RandomCommandsAreAnsweredAndHarmNobody) {
  cnuas::RandomStream random(2);
  int accepted = 0, refused = 0;
  for (int round = 0; round < 20; ++round) {
    const Endpoint a(0, {.shared_receives = true, .memory_size = 1 << 16});
    std::vector<std::uint64_t> response(128);
    for (int i = 0; i < 500; ++i) {
      // Mostly small numbers, which are handles, states and sizes that get past the first checks.
      std::uint32_t words[40];
      for (std::uint32_t& word : words)
        word = static_cast<std::uint32_t>(random.next() >> (random.chance(0.95) ? 63 : 32));
      const auto count = static_cast<std::uint16_t>(random.chance(0.8) ? 40 : 2 + random.below(38));
      const auto number = static_cast<std::uint32_t>(random.below(45));
      if (number == IB_USER_VERBS_CMD_MODIFY_SRQ) continue;  // it has a second pointer, which would be wild
      const ib_uverbs_cmd_hdr header{number, count, static_cast<std::uint16_t>(random.below(3) * 100)};
      const std::uint64_t* answer_at = response.data();
      std::memcpy(words, &header, sizeof header);
      if (header.out_words != 0) std::memcpy(&words[2], &answer_at, sizeof answer_at);
      ++(write(a.context->cmd_fd, words, count * 4) < 0 ? refused : accepted);
      if (number == IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL && response[0] != 0)
        close(static_cast<int>(response[0]));
      response[0] = 0;
    }
  }
  EXPECT_GT(accepted, 100);
  EXPECT_GT(refused, 100);
  expect_a_fresh_connection_to_work();
}

// libc's munmap would leave the region its pages.
void unmap_round_libc(void* page) { ASSERT_EQ(cnuas::rdma::preload::raw_call(SYS_munmap, page, 4096), 0); }

TEST(Faults, AnUnmappedSourceIsALocalProtectionError) {
  auto [a, b] = Pair();
  unmap_round_libc(&a.memory[8192]);
  ASSERT_EQ(a.post(IBV_WR_RDMA_WRITE, 20000), 0);
  EXPECT_EQ(a.next_completion().status, IBV_WC_LOC_PROT_ERR);
}

TEST(Faults, AnUnmappedReceiveFailsAtBothEnds) {
  auto [a, b] = Pair();
  ASSERT_EQ(b.post_receive(20000), 0);
  unmap_round_libc(&b.memory[8192]);
  ASSERT_EQ(a.post(IBV_WR_SEND, 20000), 0);
  EXPECT_EQ(a.next_completion().status, IBV_WC_REM_OP_ERR);
  EXPECT_EQ(b.next_completion().status, IBV_WC_LOC_PROT_ERR);
}

TEST(Faults, APeerKilledInMidTransferFallsSilent) {
  Endpoint a(0, {});
  const Address own = a.address();
  int pipe_ends[2];
  ASSERT_EQ(pipe(pipe_ends), 0);
  const pid_t child = fork();
  if (child == 0) {
    // Freeing this draws out the time in which it has queue pairs but no memory.
    if (mmap(nullptr, 256 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) == MAP_FAILED)
      _exit(1);
    Endpoint b(1, {});
    b.connect(own);
    const Address address = b.address();
    if (write(pipe_ends[1], &address, sizeof address) > 0) sleep(60);
    _exit(1);
  }
  Address peer;
  ASSERT_EQ(read(pipe_ends[0], &peer, sizeof peer), sizeof peer);
  ASSERT_EQ(a.connect(peer), 0);

  ibv_wc_status status = IBV_WC_SUCCESS;
  int done = 0;
  for (; status == IBV_WC_SUCCESS && done < 100'000; ++done) {
    ASSERT_EQ(a.post(IBV_WR_RDMA_WRITE, 1 << 20), 0);
    if (done == 5) kill(child, SIGKILL);
    status = a.next_completion().status;
  }
  waitpid(child, nullptr, 0);
  EXPECT_GT(done, 5);
  EXPECT_EQ(status, IBV_WC_RETRY_EXC_ERR);
}

// The test that starts this one kills the daemon when it says so.
TEST(LabDeath, GivesAFatalEventAndErrorsInsteadOfAHang) {
  auto [a, b] = Pair();
  ASSERT_EQ(ibv_req_notify_cq(b.cq, 0), 0);
  ASSERT_EQ(a.post(IBV_WR_SEND, 8), 0);  // retried for ever, as no receive is posted
  std::puts("waiting for the lab to die");
  std::fflush(stdout);

  ibv_cq* cq = nullptr;
  void* cq_context = nullptr;
  EXPECT_NE(ibv_get_cq_event(b.channel, &cq, &cq_context), 0);
  EXPECT_EQ(a.next_event(), IBV_EVENT_DEVICE_FATAL);
  try {
    a.next_completion();
    ADD_FAILURE() << "a completion came from a dead lab";
  } catch (const std::system_error& error) {
    EXPECT_EQ(error.code().value(), EIO);
  }
  EXPECT_EQ(a.post(IBV_WR_SEND, 8), EIO);
  EXPECT_EQ(ibv_alloc_pd(a.context), nullptr);
  EXPECT_EQ(ibv_destroy_qp(a.qp), 0);
  EXPECT_EQ(ibv_destroy_cq(a.cq), 0);
  EXPECT_EQ(ibv_dereg_mr(a.region), 0);
}

}  // namespace
}  // namespace verbs_check
