// Unreliable transports, shared queues, windows, neighbours and the commands' refusals.
#include "rdma/nic/test_bench.h"

namespace cnuas::rdma::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

constexpr ibv_wc_status kOk = IBV_WC_SUCCESS;

TEST(Uc, ALostPacketCostsItsMessageAndTheReceiveServesTheNext) {
  Pair pair({.type = IBV_QPT_UC});
  pair.drop("UC SEND Middle 1");
  pair.b.post_receive(4000);
  pair.a.post(IBV_WR_SEND, 3000);
  pair.a.post(IBV_WR_SEND, 2000, 5000);
  pair.settle();
  EXPECT_THAT(pair.a.sent.statuses(), ElementsAre(kOk, kOk));
  EXPECT_THAT(pair.from_b, IsEmpty());
  ASSERT_THAT(pair.b.received.statuses(), ElementsAre(kOk));
  EXPECT_EQ(pair.b.received.entries[0].byte_len, 2000);
  EXPECT_EQ(pair.b.memory->at(0, 2000), pair.a.memory->at(5000, 2000));
}

TEST(Uc, AWriteWithABadKeyIsDroppedAndTheQueuePairLives) {
  Pair pair({.type = IBV_QPT_UC});
  const auto untouched = pair.b.memory->at(0, 3000);
  pair.a.post(IBV_WR_RDMA_WRITE, 3000).rkey = 0;
  pair.a.post(IBV_WR_RDMA_WRITE, 3000, 0, 4000);
  pair.settle();
  EXPECT_EQ(pair.b.memory->at(0, 3000), untouched);
  EXPECT_EQ(pair.b.memory->at(4000, 3000), pair.a.memory->at(0, 3000));
  EXPECT_EQ(pair.b.counter(NicCounter::kDropRemoteAccess), 1);
}

TEST(Ud, OverIpv4TheBufferOpensWithTwentyZerosAndTheIpHeader) {
  Pair pair({.type = IBV_QPT_UD});
  pair.b.post_receive(140);
  pair.a.post(IBV_WR_SEND, 100);
  pair.settle();
  ASSERT_THAT(pair.b.received.statuses(), ElementsAre(kOk));
  const ibv_wc& completion = pair.b.received.entries[0];
  EXPECT_EQ(completion.byte_len, 140);
  EXPECT_EQ(completion.src_qp, pair.a.qp);
  EXPECT_EQ(completion.wc_flags, IBV_WC_GRH);
  EXPECT_EQ(completion.sl, 2);
  EXPECT_THAT(pair.b.memory->at(0, 20), testing::Each(0));
  EXPECT_THAT(pair.b.memory->at(32, 8), ElementsAre(127, 42, 0, 1, 127, 42, 0, 2));
  EXPECT_EQ(pair.b.memory->at(40, 100), pair.a.memory->at(0, 100));
}

TEST(Ud, OnInfiniBandWithoutAGrhTheFirstFortyBytesAreLeftAlone) {
  Pair pair({.type = IBV_QPT_UD, .link_layer = LinkLayer::kInfiniBand});
  const auto untouched = pair.b.memory->at(0, 40);
  pair.b.post_receive(140);
  pair.a.post(IBV_WR_SEND, 100);
  pair.settle();
  ASSERT_THAT(pair.b.received.statuses(), ElementsAre(kOk));
  EXPECT_EQ(pair.b.received.entries[0].slid, 1);
  EXPECT_EQ(pair.b.received.entries[0].wc_flags, 0);
  EXPECT_EQ(pair.b.memory->at(0, 40), untouched);
  EXPECT_EQ(pair.b.memory->at(40, 100), pair.a.memory->at(0, 100));
}

TEST(Ud, AWrongQKeyIsDroppedButBit31MeansOurOwn) {
  Pair pair({.type = IBV_QPT_UD});
  pair.b.post_receive(100);
  pair.a.post(IBV_WR_SEND, 1).datagram.qkey = 7;
  pair.a.post(IBV_WR_SEND, 2).datagram.qkey = 0x8000'0007;
  pair.a.post(IBV_WR_SEND, 3);
  pair.settle();
  ASSERT_THAT(pair.b.received.statuses(), ElementsAre(kOk));
  EXPECT_EQ(pair.b.received.entries[0].byte_len, 42);
  EXPECT_EQ(pair.b.counter(NicCounter::kDropBadQKey), 1);
  EXPECT_EQ(pair.b.counter(NicCounter::kDropNoReceive), 1);
}

TEST(Ud, ASendOverTheMtuStopsOnlyTheSendQueue) {
  Pair pair({.type = IBV_QPT_UD});
  pair.a.post(IBV_WR_SEND, 4097);
  pair.a.post(IBV_WR_SEND, 8);
  pair.a.post_receive(47);
  pair.a.post_receive(48);
  pair.settle();
  EXPECT_THAT(pair.a.sent.statuses(), ElementsAre(IBV_WC_LOC_LEN_ERR, IBV_WC_WR_FLUSH_ERR));
  EXPECT_EQ(pair.a.state(), IBV_QPS_SQE);
  pair.b.post(IBV_WR_SEND, 8);
  pair.b.post(IBV_WR_SEND, 8);
  pair.a.move_to(IBV_QPS_RTS);
  pair.a.post(IBV_WR_SEND, 8);
  pair.settle();
  EXPECT_THAT(pair.a.received.statuses(), ElementsAre(IBV_WC_LOC_LEN_ERR, kOk));
  EXPECT_EQ(pair.a.sent.statuses().back(), kOk);
}

TEST(Multicast, ReachesEveryMemberIncludingTheSenderUntilItLeaves) {
  Pair pair({.type = IBV_QPT_UD});
  const Gid group = Gid::from_ipv4(0xEF01'0203);
  ibv_ah_attr address = pair.b.address(1);
  std::ranges::copy(group.bytes, address.grh.dgid.raw);
  pair.a.peer_datagram = {pair.a.nic.create_address_handle(pair.a.pd, address, multicast_mac_of(group)),
                          kMulticastQp, kQKey};
  for (Node* node : {&pair.a, &pair.b}) {
    node->nic.attach_multicast(node->qp, group, Lid::kNone);
    node->post_receive(100, 1000);
    node->post_receive(100, 1000);
  }
  pair.a.post(IBV_WR_SEND, 8);
  pair.settle();
  EXPECT_EQ(refusal_of([&] { pair.b.nic.destroy_qp(pair.b.qp); }), EBUSY);
  pair.b.nic.detach_multicast(pair.b.qp, group);
  pair.a.post(IBV_WR_SEND, 8);
  pair.settle();
  EXPECT_THAT(pair.a.received.statuses(), ElementsAre(kOk, kOk));
  EXPECT_THAT(pair.b.received.statuses(), ElementsAre(kOk));
}

TEST(Srq, RaisesItsLimitOnceAndOutlivesAQueuePairInError) {
  Pair pair({.shared_receives = true});
  for (int i = 0; i < 5; ++i) pair.b.post_receive(8);
  pair.b.nic.set_srq_limit(pair.b.srq, 4);
  pair.a.post(IBV_WR_SEND, 8);
  pair.settle();
  EXPECT_THAT(pair.b.events, IsEmpty());
  pair.a.post(IBV_WR_SEND, 8);
  pair.a.post(IBV_WR_SEND, 8);
  pair.settle();
  pair.b.move_to(IBV_QPS_ERR);
  pair.settle();
  EXPECT_THAT(pair.b.events, ElementsAre(IBV_EVENT_SRQ_LIMIT_REACHED, IBV_EVENT_QP_LAST_WQE_REACHED));
  EXPECT_EQ(pair.b.receives.waiting(), 2);
}

TEST(Cq, ArmedForSolicitedIgnoresTheRestAndFiresOnce) {
  Pair pair;
  pair.b.nic.request_notification(pair.b.receive_cq, true);
  for (const std::uint32_t flags : {0, +IBV_SEND_SOLICITED, +IBV_SEND_SOLICITED}) {
    pair.b.post_receive(8);
    pair.a.post(IBV_WR_SEND, 8).flags |= flags;
    pair.settle();
    EXPECT_EQ(pair.b.received.notifications, flags == 0 ? 0 : 1);
  }
}

TEST(Cq, OverflowIsFatalToItAndToItsQueuePair) {
  Pair pair;
  pair.a.sent.capacity = 1;
  pair.a.post(IBV_WR_RDMA_WRITE, 8);
  pair.a.post(IBV_WR_RDMA_WRITE, 8);
  pair.settle();
  EXPECT_THAT(pair.a.events, ElementsAre(IBV_EVENT_CQ_ERR, IBV_EVENT_QP_FATAL));
  EXPECT_EQ(pair.a.state(), IBV_QPS_ERR);
}

// b lends 100 bytes at 4096 of a region that is itself closed to peers.
std::uint32_t bind_window(Pair& pair, ibv_mw_type type, std::uint32_t rights,
                          std::uint32_t* region = nullptr) {
  const std::uint32_t window = pair.b.nic.allocate_window(pair.b.pd, type);
  const std::uint32_t key = pair.b.register_region(4000, 1000, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
  if (region != nullptr) *region = key;
  pair.b.post(IBV_WR_BIND_MW, 0).binding = {window, window + 1, key, 4096, 100, rights};
  pair.settle();
  return pair.a.peer_key = window + 1;
}

TEST(Window, GivesAccessToItsRangeOnlyAndHoldsItsRegion) {
  Pair pair;
  std::uint32_t region = 0;
  const std::uint32_t window = bind_window(pair, IBV_MW_TYPE_1, IBV_ACCESS_REMOTE_WRITE, &region);
  pair.a.post(IBV_WR_RDMA_WRITE, 100, 0, 4096);
  pair.a.post(IBV_WR_RDMA_WRITE, 100, 0, 4097);
  pair.settle();
  EXPECT_THAT(pair.a.sent.statuses(), ElementsAre(kOk, IBV_WC_REM_ACCESS_ERR));
  EXPECT_EQ(pair.b.memory->at(4096, 100), pair.a.memory->at(0, 100));
  EXPECT_EQ(refusal_of([&] { pair.b.nic.deregister_region(region); }), EBUSY);
  pair.b.nic.free_window(window);
  EXPECT_EQ(refusal_of([&] { pair.b.nic.deregister_region(region); }), 0);
}

TEST(Window, OfType2CanBeZeroBasedAndIsClosedBySendWithInvalidate) {
  Pair pair;
  const std::uint32_t window =
      bind_window(pair, IBV_MW_TYPE_2, IBV_ACCESS_REMOTE_READ | IBV_ACCESS_ZERO_BASED);
  pair.a.post(IBV_WR_RDMA_READ, 90, 0, 10);
  pair.b.post_receive(8);
  SendRequest& closing = pair.a.post(IBV_WR_SEND_WITH_INV, 8);
  closing.invalidate_rkey = window;
  closing.flags |= IBV_SEND_FENCE;
  pair.a.post(IBV_WR_RDMA_READ, 8);
  pair.settle();
  EXPECT_THAT(pair.a.sent.statuses(), ElementsAre(kOk, kOk, IBV_WC_REM_ACCESS_ERR));
  EXPECT_EQ(pair.a.memory->at(0, 90), pair.b.memory->at(4106, 90));
  EXPECT_EQ(pair.b.received.entries.at(0).wc_flags, IBV_WC_WITH_INV);
  EXPECT_EQ(pair.b.received.entries.at(0).invalidated_rkey, window);
}

TEST(Window, OnlyType2CanBeInvalidated) {
  for (const ibv_mw_type type : {IBV_MW_TYPE_1, IBV_MW_TYPE_2}) {
    Pair pair;
    const std::uint32_t window = bind_window(pair, type, IBV_ACCESS_REMOTE_READ);
    pair.b.post(IBV_WR_LOCAL_INV, 0).invalidate_rkey = window;
    pair.settle();
    EXPECT_THAT(pair.b.sent.statuses(), ElementsAre(kOk, type == IBV_MW_TYPE_2 ? kOk : IBV_WC_MW_BIND_ERR));
  }
}

TEST(Neighbours, AreFoundInBothFamiliesAndSilenceGivesNothingAfterASecond) {
  Pair pair({.connect = false});
  Neighbours& neighbours = pair.a.nic.port().neighbours();
  std::vector<Gid> asked = pair.b.nic.port().gids();
  asked.push_back(Gid::from_ipv4(0x7F2A'0063));
  std::vector<std::optional<MacAddress>> answers;
  std::vector<Subscription> waiting;
  waiting.reserve(asked.size());
  for (const Gid& gid : asked) {
    waiting.push_back(neighbours.resolve(gid, [&](Neighbours::Answer mac) { answers.push_back(mac); }));
  }
  const MacAddress& mac = pair.b.nic.config().mac;
  pair.scheduler.run_for(999ms);
  EXPECT_THAT(answers, ElementsAre(mac, mac));
  pair.scheduler.run_for(1ms);
  EXPECT_THAT(answers, ElementsAre(mac, mac, std::nullopt));
}

TEST(Commands, ARefusedModifyNamesWhatIsWrongAndChangesNothing) {
  Pair pair({.connect = false});
  pair.a.connect_to(pair.b, {}, IBV_QPS_RTR);
  const auto modify = [&](ibv_qp_state state, std::uint32_t mask) {
    return [&pair, state, mask] {
      pair.a.nic.modify_qp(pair.a.qp, {.qp_state = state}, IBV_QP_STATE | mask, {});
    };
  };
  EXPECT_THAT(modify(IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT),
              ThrowsMessage<VerbError>(HasSubstr("also needs IBV_QP_RNR_RETRY, IBV_QP_MAX_QP_RD_ATOMIC")));
  EXPECT_THAT(modify(IBV_QPS_INIT, 0), ThrowsMessage<VerbError>(HasSubstr("cannot go from RTR to INIT")));
  EXPECT_THAT(modify(IBV_QPS_ERR, IBV_QP_QKEY),
              ThrowsMessage<VerbError>(HasSubstr("does not take IBV_QP_QKEY")));
  EXPECT_EQ(refusal_of(modify(IBV_QPS_RTS, IBV_QP_ALT_PATH)), EOPNOTSUPP);
  EXPECT_EQ(pair.a.state(), IBV_QPS_RTR);
}

TEST(Commands, ObjectsInUseCannotBeDestroyed) {
  Pair pair({.shared_receives = true, .connect = false});
  Nic& nic = pair.a.nic;
  EXPECT_EQ(refusal_of([&] { nic.destroy_cq(pair.a.send_cq); }), EBUSY);
  EXPECT_EQ(refusal_of([&] { nic.destroy_srq(pair.a.srq); }), EBUSY);
  nic.destroy_qp(pair.a.qp);
  nic.destroy_srq(pair.a.srq);
  EXPECT_EQ(refusal_of([&] { nic.free_pd(pair.a.pd); }), EBUSY);
  nic.deregister_region(pair.a.key);
  EXPECT_EQ(refusal_of([&] { nic.free_pd(pair.a.pd); }), 0);
  EXPECT_EQ(refusal_of([&] { nic.free_pd(pair.a.pd); }), EINVAL);
}

TEST(Commands, AnAddressMustSuitThePort) {
  Pair pair({.connect = false});
  const auto create = [&](ibv_ah_attr address) {
    return [&pair, address] { pair.a.nic.create_address_handle(pair.a.pd, address, {}); };
  };
  ibv_ah_attr mixed = pair.b.address(1);
  mixed.grh.sgid_index = 0;
  EXPECT_THAT(create(mixed), ThrowsMessage<VerbError>(HasSubstr("different IP versions")));
  EXPECT_THAT(create({.dlid = 1, .port_num = 1}),
              ThrowsMessage<VerbError>(HasSubstr("RoCE needs is_global")));
}

}  // namespace
}  // namespace cnuas::rdma::test
