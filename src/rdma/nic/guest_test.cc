// What the adapter does only for a guest's kernel.
#include "rdma/nic/test_bench.h"

namespace cnuas::rdma::test {
namespace {

using testing::ElementsAre;

constexpr std::uint64_t kIova = 0x7000;

SendRequest& post_registration(Node& node, std::uint32_t key) {
  SendRequest& request = node.post(kRegisterRequest, 0);
  request.binding = {.new_key = key, .address = kIova, .access = kAllRights};
  request.pages = {node.memory, {{0x3000, 100}, {0x1000, 100}}};
  return request;
}

TEST(FastRegistration, JoinsPagesUntilThePeerInvalidatesIt) {
  Pair pair;
  const std::uint32_t key = pair.b.nic.allocate_fast_region(pair.b.pd, 2) + 7;
  post_registration(pair.b, key);
  pair.settle();
  EXPECT_EQ(pair.b.sent.entries.at(0).opcode, kRegisterCompletion);

  pair.b.post_receive(16, 0x8000);
  pair.a.post(IBV_WR_RDMA_WRITE, 200, 0, kIova).rkey = key;
  pair.a.post(IBV_WR_SEND_WITH_INV, 16).invalidate_rkey = key;
  pair.a.post(IBV_WR_RDMA_WRITE, 200, 0x400, kIova).rkey = key;
  pair.settle();
  EXPECT_THAT(pair.a.sent.statuses(), ElementsAre(IBV_WC_SUCCESS, IBV_WC_SUCCESS, IBV_WC_REM_ACCESS_ERR));
  EXPECT_EQ(pair.b.memory->at(0x3000, 100), pair.a.memory->at(0, 100));
  EXPECT_EQ(pair.b.memory->at(0x1000, 100), pair.a.memory->at(100, 100));
}

TEST(FastRegistration, NeedsAnInvalidationBeforeTheNext) {
  Pair pair;
  const std::uint32_t key = pair.a.nic.allocate_fast_region(pair.a.pd, 2);
  post_registration(pair.a, key);
  pair.a.post(IBV_WR_LOCAL_INV, 0).invalidate_rkey = key;
  post_registration(pair.a, key + 1);
  post_registration(pair.a, key + 2);
  pair.settle();
  EXPECT_THAT(pair.a.sent.statuses(),
              ElementsAre(IBV_WC_SUCCESS, IBV_WC_SUCCESS, IBV_WC_SUCCESS, IBV_WC_MW_BIND_ERR));
}

TEST(FastRegistration, RefusesAProgramTooManyPagesAndAnOrdinaryRegion) {
  for (int fault = 0; fault < 3; ++fault) {
    Pair pair;
    const std::uint32_t key = pair.a.nic.allocate_fast_region(pair.a.pd, fault == 0 ? 1 : 2);
    SendRequest& request = post_registration(pair.a, fault == 1 ? pair.a.key : key);
    if (fault == 2) request.pages = {};
    pair.settle();
    EXPECT_THAT(pair.a.sent.statuses(), ElementsAre(IBV_WC_MW_BIND_ERR)) << fault;
  }
}

void use_management_qp(Node& node, std::uint32_t number) {
  node.nic.destroy_qp(node.qp);
  node.qp = node.nic.create_qp({.type = IBV_QPT_UD,
                                .pd = node.pd,
                                .send_cq = node.send_cq,
                                .receive_cq = node.receive_cq,
                                .send_queue = &node.sends,
                                .receive_queue = &node.receives,
                                .management_number = number});
}

TEST(ManagementQueuePair, GetsAllButWhatTheAgentsAnswer) {
  for (const std::uint32_t number : {0, 1}) {
    Pair pair({.type = IBV_QPT_UD, .link_layer = LinkLayer::kInfiniBand, .connect = false});
    for (Node* node : {&pair.a, &pair.b}) use_management_qp(*node, number);
    pair.a.connect_to(pair.b, pair.options);
    pair.b.connect_to(pair.a, pair.options);
    int for_agents = 0;
    const Subscription agents =
        pair.b.nic.port().management_observers().add([&](const ManagementPacket&) { ++for_agents; });

    // A Get and a GetResp, of subnet management on QP0 and of performance management on QP1.
    for (const std::size_t at : {0, 256}) {
      const std::array<std::uint8_t, 18> header{1, std::uint8_t(number == 0 ? 1 : 4), 1,
                                                std::uint8_t(at == 0 ? 0x01 : 0x81)};
      std::ranges::copy(header, &pair.a.memory->bytes[at]);
      pair.b.post_receive(296);
      SendRequest& request = pair.a.post(IBV_WR_SEND, 256, at);
      request.datagram.qkey = kGeneralServicesQKey;
      pair.a.nic.modify_qp(number, {.qkey = kGeneralServicesQKey}, IBV_QP_QKEY, {});
    }
    pair.settle();
    EXPECT_EQ(for_agents, 1);
    ASSERT_THAT(pair.b.received.statuses(), ElementsAre(IBV_WC_SUCCESS));
    EXPECT_EQ(pair.b.received.entries[0].qp_num, number);
    EXPECT_EQ(pair.b.memory->at(40, 256), pair.a.memory->at(256, 256));
  }
}

TEST(GuestAddresses, LeaveArpAndOthersRoceToTheGuest) {
  Pair pair({.retry_count = 0});
  const Gid address = pair.b.nic.port().gids()[1];
  pair.b.nic.port().set_gids({Gid{}});
  int frames = 0;
  const Subscription guest = pair.b.nic.port().ethernet_observers().add([&](Bytes) { ++frames; });

  pair.a.post(IBV_WR_RDMA_WRITE, 8);
  pair.settle();
  EXPECT_EQ(frames, 1);
  EXPECT_THAT(pair.a.sent.statuses(), ElementsAre(IBV_WC_RETRY_EXC_ERR));

  pair.b.nic.port().set_gids({address});
  const Subscription question = pair.a.nic.port().neighbours().resolve(address, [](auto&) {});
  pair.settle();
  EXPECT_GT(frames, 1);
  EXPECT_EQ(pair.b.counter(NicCounter::kTxFrames), 0);
}

}  // namespace
}  // namespace cnuas::rdma::test
