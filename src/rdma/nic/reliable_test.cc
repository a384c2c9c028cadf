// Reliable connections, as dialogues between two adapters.
#include "rdma/nic/test_bench.h"

namespace cnuas::rdma::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr ibv_wc_status kOk = IBV_WC_SUCCESS;
constexpr ibv_wc_status kFlushed = IBV_WC_WR_FLUSH_ERR;

TEST(RcSend, IsCutAtTheMtuAndGatheredAndScatteredAcrossBuffers) {
  Pair pair;
  pair.b.post_receive(0).buffers = {{9000, 7, pair.b.key}, {0, 0, 0}, {100, 4000, pair.b.key}};
  SendRequest& send = pair.a.post(IBV_WR_SEND_WITH_IMM, 0);
  send.buffers = {{500, 7, pair.a.key}, {1000, 2500, pair.a.key}};
  send.immediate = 0x0102'0304;
  pair.settle();
  EXPECT_THAT(pair.from_a,
              ElementsAre("RC SEND First 0", "RC SEND Middle 1", "RC SEND Last with Immediate 2"));
  EXPECT_THAT(pair.from_b, ElementsAre("RC Acknowledge 2"));
  EXPECT_EQ(pair.b.memory->at(9000, 7), pair.a.memory->at(500, 7));
  EXPECT_EQ(pair.b.memory->at(100, 2500), pair.a.memory->at(1000, 2500));
  ASSERT_THAT(pair.b.received.statuses(), ElementsAre(kOk));
  EXPECT_EQ(pair.b.received.entries[0].byte_len, 2507);
  EXPECT_EQ(be32toh(pair.b.received.entries[0].imm_data), 0x0102'0304);
}

TEST(RcWrite, WithImmediateUsesAReceiveWithoutTouchingItsBuffer) {
  Pair pair;
  const auto untouched = pair.b.memory->at(0, 64);
  pair.b.post_receive(64);
  pair.a.post(IBV_WR_RDMA_WRITE_WITH_IMM, 2000, 0, 4096);
  pair.settle();
  ASSERT_THAT(pair.b.received.statuses(), ElementsAre(kOk));
  EXPECT_EQ(pair.b.received.entries[0].opcode, IBV_WC_RECV_RDMA_WITH_IMM);
  EXPECT_EQ(pair.b.received.entries[0].byte_len, 2000);
  EXPECT_EQ(pair.b.memory->at(0, 64), untouched);
}

TEST(Rc, ZeroLengthRequestsTakeAPsnAndSkipTheKeyCheck) {
  Pair pair;
  pair.a.post(IBV_WR_RDMA_WRITE, 0).rkey = 0xBAD;
  pair.a.post(IBV_WR_RDMA_READ, 0).rkey = 0xBAD;
  pair.settle();
  EXPECT_THAT(pair.from_a, ElementsAre("RC WRITE Only 0", "RC READ Request 1"));
  EXPECT_THAT(pair.a.sent.statuses(), ElementsAre(kOk, kOk));
}

TEST(Rc, UnsignalledRequestsHoldTheirPlacesUntilALaterOneIsSignalled) {
  Pair pair;
  pair.a.post(IBV_WR_RDMA_WRITE, 8).flags = 0;
  pair.settle();
  EXPECT_THAT(pair.a.sent.entries, IsEmpty());
  EXPECT_EQ(pair.a.sends.released, 0);
  pair.a.post(IBV_WR_RDMA_WRITE, 8);
  pair.settle();
  EXPECT_THAT(pair.a.sent.statuses(), ElementsAre(kOk));
  EXPECT_EQ(pair.a.sends.released, 2);
}

TEST(Rc, OneGapGetsOneNakAndTheRetryStartsInMidMessage) {
  Pair pair;
  pair.drop("RC WRITE Middle 1");
  pair.a.post(IBV_WR_RDMA_WRITE, 4096);
  pair.scheduler.run_for(1ms);  // far less than a timeout
  EXPECT_THAT(pair.from_a,
              ElementsAre("RC WRITE First 0", "RC WRITE Middle 1", "RC WRITE Middle 2", "RC WRITE Last 3",
                          "RC WRITE Middle 1", "RC WRITE Middle 2", "RC WRITE Last 3"));
  EXPECT_THAT(pair.from_b, ElementsAre("RC Acknowledge 1 NAK 0x60", "RC Acknowledge 3"));
  EXPECT_EQ(pair.b.memory->at(0, 4096), pair.a.memory->at(0, 4096));
}

TEST(Rc, ALostAckIsRepeatedAfterTheTimeoutWithoutUsingAnotherReceive) {
  Pair pair;
  pair.drop("RC Acknowledge 0");
  pair.b.post_receive(8);
  pair.b.post_receive(8);
  pair.a.post(IBV_WR_SEND, 8);
  pair.scheduler.run_for(67ms);  // 4.096 us x 2^14 is 67.1 ms
  EXPECT_THAT(pair.from_a, ElementsAre("RC SEND Only 0"));
  pair.scheduler.run_for(1ms);
  EXPECT_THAT(pair.a.sent.statuses(), ElementsAre(kOk));
  EXPECT_THAT(pair.b.received.statuses(), ElementsAre(kOk));
}

TEST(Rc, ARetryCountOfSevenMeansSevenRetries) {
  Pair pair;
  pair.drop("RC WRITE Only 0", 100);
  pair.a.post(IBV_WR_RDMA_WRITE, 8);
  pair.settle();
  EXPECT_EQ(pair.from_a.size(), 8);
  EXPECT_THAT(pair.a.sent.statuses(), ElementsAre(IBV_WC_RETRY_EXC_ERR));
  EXPECT_THAT(pair.a.nic.mishaps().back().what, HasSubstr("127.42.0.2 did not acknowledge"));
}

TEST(Rc, RnrRetriesWaitTheRespondersTimeAndSevenMeansForEver) {
  Pair pair;
  pair.a.post(IBV_WR_SEND, 8);
  pair.scheduler.run_for(100 * 1280us - 1us);  // timer code 14 is 1.28 ms
  EXPECT_EQ(pair.from_b.size(), 100);
  EXPECT_THAT(pair.from_b, Each("RC Acknowledge 0 NAK 0x2e"));
  pair.b.post_receive(8);
  pair.settle();
  EXPECT_THAT(pair.a.sent.statuses(), ElementsAre(kOk));
}

TEST(Rc, RnrDelaysFollowTheSpecificationsTable) {
  for (const auto& [code, delay] : std::map<std::uint8_t, Duration>{{0, 655'360us},
                                                                    {1, 10us},
                                                                    {2, 20us},
                                                                    {3, 30us},
                                                                    {4, 40us},
                                                                    {5, 60us},
                                                                    {17, 3840us},
                                                                    {31, 491'520us}}) {
    Pair pair({.rnr_retry = 1});
    pair.b.nic.modify_qp(pair.b.qp, {.min_rnr_timer = code}, IBV_QP_MIN_RNR_TIMER, {});
    pair.a.post(IBV_WR_SEND, 8);
    pair.scheduler.run_until([&] { return !pair.a.sent.entries.empty(); }, 1s);
    EXPECT_EQ(pair.scheduler.now().time_since_epoch(), delay) << int{code};
    EXPECT_THAT(pair.a.sent.statuses(), ElementsAre(IBV_WC_RNR_RETRY_EXC_ERR));
    EXPECT_EQ(pair.b.state(), IBV_QPS_RTS);
  }
}

TEST(RcRead, AfterALossAsksOnlyForTheTail) {
  Pair pair;
  pair.drop("RC READ Response Middle 1");
  pair.a.post(IBV_WR_RDMA_READ, 3000, 0, 5000);
  pair.scheduler.run_for(1ms);
  EXPECT_THAT(pair.from_a, ElementsAre("RC READ Request 0", "RC READ Request 1"));
  EXPECT_THAT(pair.from_b,
              ElementsAre("RC READ Response First 0", "RC READ Response Middle 1", "RC READ Response Last 2",
                          "RC READ Response First 1", "RC READ Response Last 2"));
  EXPECT_EQ(pair.a.memory->at(0, 3000), pair.b.memory->at(5000, 3000));
}

TEST(RcRead, IsNotCompletedByALaterAck) {
  Pair pair;
  pair.drop("RC READ Response Only 0");
  pair.a.post(IBV_WR_RDMA_READ, 100, 0, 5000);
  pair.a.post(IBV_WR_RDMA_WRITE, 8, 200, 200);
  pair.scheduler.run_for(1ms);
  EXPECT_THAT(pair.a.sent.statuses(), ElementsAre(kOk, kOk));
  EXPECT_EQ(pair.a.counter(NicCounter::kImpliedNaks), 1);
  EXPECT_EQ(pair.a.memory->at(0, 100), pair.b.memory->at(5000, 100));
}

TEST(RcRead, NoMoreAreInFlightThanMaxRdAtomic) {
  Pair pair({.rd_atomic = 2});
  pair.drop("RC READ Request 0");
  for (int i = 0; i < 5; ++i) pair.a.post(IBV_WR_RDMA_READ, 8);
  pair.drop("RC Acknowledge 0 NAK 0x60");
  pair.scheduler.run_for(1ms);
  EXPECT_THAT(pair.from_a, ElementsAre("RC READ Request 0", "RC READ Request 1"));
  pair.settle();
  EXPECT_THAT(pair.a.sent.statuses(), ElementsAre(kOk, kOk, kOk, kOk, kOk));
}

TEST(RcRead, ALongOneDoesNotStarveTheRespondersOwnRequests) {
  Pair pair({.memory_size = 4 << 20});
  pair.a.post(IBV_WR_RDMA_READ, 4 << 20);
  pair.scheduler.run_until([&] { return !pair.from_b.empty(); }, 1s);
  pair.b.post(IBV_WR_RDMA_WRITE, 8);
  pair.settle();
  EXPECT_LT(std::ranges::find(pair.from_b, "RC WRITE Only 0") - pair.from_b.begin(), 1000);
}

TEST(Rc, AFencedWriteWaitsForTheReadBeforeIt) {
  Pair pair;
  const auto original = pair.b.memory->at(0, 2048);
  pair.a.post(IBV_WR_RDMA_READ, 2048, 4096, 0);
  pair.a.post(IBV_WR_RDMA_WRITE, 2048, 4096, 8192).flags |= IBV_SEND_FENCE;
  pair.settle();
  EXPECT_EQ(pair.b.memory->at(8192, 2048), original);
}

TEST(RcAtomic, ARepeatedOneGetsTheSavedValueAndRunsOnce) {
  Pair pair;
  const std::uint64_t before = pair.b.memory->word_at(64);
  pair.drop("RC Atomic Acknowledge 0", 2);
  pair.a.post(IBV_WR_ATOMIC_FETCH_AND_ADD, 8, 0, 64).compare_or_add = 5;
  pair.settle();
  EXPECT_EQ(pair.from_a.size(), 3);
  EXPECT_EQ(pair.a.memory->word_at(0), before);
  EXPECT_EQ(pair.b.memory->word_at(64), before + 5);
}

TEST(RcAtomic, SwapsOnlyOnAMatchAndSeesTheWriteBeforeIt) {
  Pair pair;
  const std::uint64_t written = pair.a.memory->word_at(800);
  pair.a.post(kAtomicWriteRequest, 0, 0, 64).inline_data = pair.a.memory->at(800, 8);
  for (const std::uint64_t guess : {written + 1, written}) {
    SendRequest& swap = pair.a.post(IBV_WR_ATOMIC_CMP_AND_SWP, 8, guess == written ? 8 : 0, 64);
    swap.compare_or_add = guess;
    swap.swap = guess == written ? 42 : 13;
  }
  pair.settle();
  EXPECT_EQ(pair.a.memory->word_at(0), written);
  EXPECT_EQ(pair.a.memory->word_at(8), written);
  EXPECT_EQ(pair.b.memory->word_at(64), 42);
}

// A good READ goes first and a WRITE follows, to show that a failure keeps its place in the order.
struct Mistake {
  const char* name;
  std::function<void(Pair&)> make;
  ibv_wc_status at_requester;
  std::vector<ibv_wc_status> at_responder;
  std::vector<ibv_event_type> responder_events;
  const char* explanation;
};

const Mistake kMistakes[] = {
    {"BadLkey",
     [](Pair& p) { p.a.post(IBV_WR_SEND, 8).buffers[0].lkey += 1; },
     IBV_WC_LOC_PROT_ERR,
     {},
     {},
     "no region"},
    {"LocalRange",
     [](Pair& p) { p.a.post(IBV_WR_RDMA_WRITE, 3000, 63000); },
     IBV_WC_LOC_PROT_ERR,
     {},
     {},
     "outside"},
    {"ReadIntoReadOnly",
     [](Pair& p) { p.a.post(IBV_WR_RDMA_READ, 8).buffers[0].lkey = p.a.register_region(0, 8, 0); },
     IBV_WC_LOC_PROT_ERR,
     {},
     {},
     "access flag"},
    {"UnmappedSource",
     [](Pair& p) { p.a.post(IBV_WR_RDMA_WRITE, 3000, (p.a.memory->unmapped_from = 50000) - 2000); },
     IBV_WC_LOC_PROT_ERR,
     {},
     {},
     "no longer mapped"},
    {"UnmappedReadTarget",
     [](Pair& p) { p.a.post(IBV_WR_RDMA_READ, 3000, (p.a.memory->unmapped_from = 50000) - 2000); },
     IBV_WC_LOC_PROT_ERR,
     {},
     {},
     "no longer mapped"},
    {"UnknownOpcode", [](Pair& p) { p.a.post(IBV_WR_TSO, 8); }, IBV_WC_LOC_QP_OP_ERR, {}, {}, "no opcode"},
    {"LongAtomic",
     [](Pair& p) { p.a.post(IBV_WR_ATOMIC_FETCH_AND_ADD, 16); },
     IBV_WC_LOC_LEN_ERR,
     {},
     {},
     "8 bytes"},
    {"BadRkey",
     [](Pair& p) { p.a.post(IBV_WR_RDMA_WRITE, 8).rkey += 0x100; },
     IBV_WC_REM_ACCESS_ERR,
     {},
     {IBV_EVENT_QP_ACCESS_ERR},
     "no region"},
    {"RemoteRangeWraps",
     [](Pair& p) { p.a.post(IBV_WR_RDMA_READ, 16, 0, ~std::uint64_t{7}); },
     IBV_WC_REM_ACCESS_ERR,
     {},
     {IBV_EVENT_QP_ACCESS_ERR},
     "outside"},
    {"RegionForbidsIt",
     [](Pair& p) { p.a.post(IBV_WR_RDMA_WRITE, 8).rkey = p.b.register_region(0, 8, IBV_ACCESS_REMOTE_READ); },
     IBV_WC_REM_ACCESS_ERR,
     {},
     {IBV_EVENT_QP_ACCESS_ERR},
     "access flag"},
    {"BadRkeyWithImmediate",
     [](Pair& p) { p.b.post_receive(8), p.a.post(IBV_WR_RDMA_WRITE_WITH_IMM, 8).rkey = 0; },
     IBV_WC_REM_ACCESS_ERR,
     {IBV_WC_LOC_ACCESS_ERR},
     {},
     "no region"},
    {"QueuePairForbidsIt",
     [](Pair& p) {
       p.b.nic.modify_qp(p.b.qp, {.qp_access_flags = IBV_ACCESS_REMOTE_READ}, IBV_QP_ACCESS_FLAGS, {});
       p.a.post(IBV_WR_RDMA_WRITE, 8);
     },
     IBV_WC_REM_INV_REQ_ERR,
     {},
     {IBV_EVENT_QP_REQ_ERR},
     "qp_access_flags lacks IBV_ACCESS_REMOTE_WRITE"},
    {"UnalignedAtomic",
     [](Pair& p) { p.a.post(IBV_WR_ATOMIC_FETCH_AND_ADD, 8, 0, 4); },
     IBV_WC_REM_INV_REQ_ERR,
     {},
     {IBV_EVENT_QP_REQ_ERR},
     "aligned"},
    {"ShortReceive",
     [](Pair& p) { p.b.post_receive(1500), p.b.post_receive(9000), p.a.post(IBV_WR_SEND, 2000); },
     IBV_WC_REM_INV_REQ_ERR,
     {IBV_WC_LOC_LEN_ERR, kFlushed},
     {},
     "longer than its 1500"},
    {"BadReceiveKey",
     [](Pair& p) { p.b.post_receive(8).buffers[0].lkey = 0, p.a.post(IBV_WR_SEND, 8); },
     IBV_WC_REM_OP_ERR,
     {IBV_WC_LOC_PROT_ERR},
     {},
     "no region"},
    {"UnmappedReceive",
     [](Pair& p) { p.b.post_receive(8, p.b.memory->unmapped_from = 50000), p.a.post(IBV_WR_SEND, 8); },
     IBV_WC_REM_OP_ERR,
     {IBV_WC_LOC_PROT_ERR},
     {IBV_EVENT_QP_FATAL},
     "no longer mapped"},
    {"UnmappedWriteTarget",
     [](Pair& p) { p.a.post(IBV_WR_RDMA_WRITE, 3000, 0, (p.b.memory->unmapped_from = 50000) - 2000); },
     IBV_WC_REM_OP_ERR,
     {},
     {IBV_EVENT_QP_FATAL},
     "no longer mapped"},
    {"UnmappedReadSource",
     [](Pair& p) { p.a.post(IBV_WR_RDMA_READ, 3000, 0, (p.b.memory->unmapped_from = 50000) - 2000); },
     IBV_WC_REM_OP_ERR,
     {},
     {IBV_EVENT_QP_FATAL},
     "no longer mapped"},
    {"UnmappedAtomic",
     [](Pair& p) { p.a.post(IBV_WR_ATOMIC_FETCH_AND_ADD, 8, 0, p.b.memory->unmapped_from = 50000); },
     IBV_WC_REM_OP_ERR,
     {},
     {IBV_EVENT_QP_FATAL},
     "no longer mapped"},
};

TEST(RcMistake, GivesTheStatusesOfRealAdaptersAtBothEnds) {
  for (const Mistake& mistake : kMistakes) {
    SCOPED_TRACE(mistake.name);
    Pair pair;
    pair.a.post(IBV_WR_RDMA_READ, 3000, 20000, 20000);
    mistake.make(pair);
    pair.a.post(IBV_WR_RDMA_WRITE, 8);
    pair.settle();
    EXPECT_THAT(pair.a.sent.statuses(), ElementsAre(kOk, mistake.at_requester, kFlushed));
    EXPECT_EQ(pair.a.memory->at(20000, 3000), pair.b.memory->at(20000, 3000));
    EXPECT_EQ(pair.a.state(), IBV_QPS_ERR);
    EXPECT_EQ(pair.b.received.statuses(), mistake.at_responder);
    EXPECT_EQ(pair.b.events, mistake.responder_events);
    const bool remote = !mistake.at_responder.empty() || !mistake.responder_events.empty();
    EXPECT_EQ(pair.b.state(), remote ? IBV_QPS_ERR : IBV_QPS_RTS);
    EXPECT_THAT((remote ? pair.b : pair.a).nic.mishaps().back().what, HasSubstr(mistake.explanation));
  }
}

TEST(RcMistake, UnequalMtusAreNamed) {
  Pair pair({.connect = false});
  pair.a.connect_to(pair.b, {.mtu = IBV_MTU_4096});
  pair.b.connect_to(pair.a, {.mtu = IBV_MTU_1024});
  pair.a.post(IBV_WR_RDMA_WRITE, 2000);
  pair.settle();
  EXPECT_THAT(pair.a.sent.statuses(), ElementsAre(IBV_WC_REM_INV_REQ_ERR));
  EXPECT_THAT(pair.b.nic.mishaps().back().what, HasSubstr("path MTU of 1024"));
}

void end_process_of(Node& node) {
  node.memory->unmapped_from = 0;
  node.memory->ended = true;
}

TEST(DyingProcess, FallsSilentAndIsNotBlamed) {
  for (const auto opcode : {IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD}) {
    SCOPED_TRACE(opcode);
    Pair pair;
    pair.b.post_receive(8);
    end_process_of(pair.b);
    pair.a.post(opcode, 8);
    pair.settle();
    EXPECT_THAT(pair.a.sent.statuses(), ElementsAre(IBV_WC_RETRY_EXC_ERR));
    EXPECT_TRUE(pair.b.nic.mishaps().empty());
  }
}

TEST(DyingProcess, LeavesTheHangThatItWasKilledFor) {
  Pair pair;
  pair.a.post(IBV_WR_SEND, 8);
  pair.settle();
  end_process_of(pair.a);
  pair.settle();
  pair.a.nic.destroy_qp(pair.a.qp);
  ASSERT_EQ(pair.a.nic.mishaps().size(), 1);
  EXPECT_EQ(pair.a.nic.mishaps().back().cause, Cause::kEndlessRnr);
}

TEST(QpInError, FlushesWhatIsPostedAfterwardsEvenUnsignalled) {
  Pair pair;
  pair.a.move_to(IBV_QPS_ERR);
  pair.settle();
  pair.a.post(IBV_WR_SEND, 8).flags = 0;
  pair.a.post_receive(8);
  pair.scheduler.run_for(20ms);
  EXPECT_THAT(pair.a.sent.statuses(), ElementsAre(kFlushed));
  EXPECT_THAT(pair.a.received.statuses(), ElementsAre(kFlushed));
  EXPECT_THAT(pair.from_a, IsEmpty());
}

TEST(QpInError, WorksAgainAfterAReset) {
  Pair pair;
  pair.a.post(IBV_WR_RDMA_WRITE, 8).rkey = 0;
  pair.settle();
  pair.a.move_to(IBV_QPS_RESET);
  pair.b.move_to(IBV_QPS_RESET);
  pair.a.connect_to(pair.b, {.first_psn = 77});
  pair.b.connect_to(pair.a, {.first_psn = 77});
  pair.a.post(IBV_WR_RDMA_WRITE, 8);
  pair.settle();
  EXPECT_THAT(pair.a.sent.statuses(), ElementsAre(IBV_WC_REM_ACCESS_ERR, kOk));
  EXPECT_EQ(pair.scheduler.next_deadline(), kNever) << "an idle adapter must not wake the daemon";
}

TEST(Qp, InRtrAcceptsDataAndSaysOnceThatThePeerIsThere) {
  Pair pair({.connect = false});
  pair.a.connect_to(pair.b, {});
  pair.b.connect_to(pair.a, {}, IBV_QPS_RTR);
  pair.a.post(IBV_WR_RDMA_WRITE, 3000);
  pair.settle();
  EXPECT_THAT(pair.a.sent.statuses(), ElementsAre(kOk));
  EXPECT_THAT(pair.b.events, ElementsAre(IBV_EVENT_COMM_EST));
}

TEST(Qp, DrainsInSqdAndHoldsNewRequestsUntilRts) {
  Pair pair;
  pair.a.post(IBV_WR_SEND, 8);
  pair.scheduler.run_for(1ms);
  pair.a.nic.modify_qp(pair.a.qp, {.qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1},
                       IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY, {});
  pair.a.post(IBV_WR_RDMA_WRITE, 8);
  EXPECT_THAT(pair.a.events, IsEmpty());
  pair.b.post_receive(8);
  pair.settle();
  EXPECT_THAT(pair.a.events, ElementsAre(IBV_EVENT_SQ_DRAINED));
  EXPECT_THAT(pair.a.sent.statuses(), ElementsAre(kOk));
  pair.a.move_to(IBV_QPS_RTS);
  pair.settle();
  EXPECT_THAT(pair.a.sent.statuses(), ElementsAre(kOk, kOk));
}

TEST(InfiniBandPort, SendsNothingWhileCreditsAreWithheld) {
  Pair pair({.link_layer = LinkLayer::kInfiniBand, .gid_index = 0});
  Port& far_end = *pair.a.nic.port().cable().peer();
  far_end.withhold_credits(true);
  pair.a.post(IBV_WR_RDMA_WRITE, 100);
  pair.settle();
  EXPECT_TRUE(pair.from_a.empty());
  far_end.withhold_credits(false);
  pair.settle();
  EXPECT_THAT(pair.a.sent.statuses(), testing::ElementsAre(IBV_WC_SUCCESS));
}

}  // namespace
}  // namespace cnuas::rdma::test
