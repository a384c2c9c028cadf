// Many queue pairs at once, with no retry allowed. test_transport.py holds the lab up meanwhile.
#include <gtest/gtest.h>

#include "endpoint.h"

namespace verbs_check {
namespace {

// The endpoint's other functions then act on the new one.
ibv_qp* add_qp(Endpoint& end) {
  ibv_qp_init_attr shape{.send_cq = end.cq, .recv_cq = end.cq, .cap = {1, 1, 1, 1}, .qp_type = IBV_QPT_RC};
  return end.qp = require(ibv_create_qp(end.pd, &shape), "ibv_create_qp");
}

TEST(Crowd, EveryKindOfRequestSucceedsAtItsFirstTry) {
  constexpr std::uint32_t kConnections = 800;
  constexpr std::uint32_t kLength = 150'000;
  constexpr std::array kOpcodes{IBV_WR_RDMA_WRITE, IBV_WR_SEND, IBV_WR_RDMA_READ,
                                IBV_WR_ATOMIC_FETCH_AND_ADD};
  Endpoint a(0, {.cq_depth = kConnections});
  Endpoint b(1, {.cq_depth = kConnections});
  const auto impatient = [](ibv_qp_attr& qp) {
    qp.path_mtu = IBV_MTU_4096;
    qp.timeout = 1;
    qp.retry_cnt = 0;
  };
  std::vector<ibv_qp*> senders;
  while (senders.size() < kConnections) {
    senders.push_back(add_qp(a));
    add_qp(b);
    ASSERT_EQ(a.connect(b.address(), impatient) | b.connect(a.address(), impatient), 0);
    ASSERT_EQ(b.post_receive(kLength, std::size_t{2} * kLength), 0);
  }
  // Each kind has a place of its own, the same at both ends.
  for (std::size_t index = 0; index < kConnections; ++index) {
    const std::size_t kind = index % kOpcodes.size();
    const bool is_atomic = kOpcodes[kind] == IBV_WR_ATOMIC_FETCH_AND_ADD;
    a.qp = senders[index];
    ASSERT_EQ(a.post(kOpcodes[kind], is_atomic ? 8 : kLength, (kind + 1) * kLength, (kind + 1) * kLength), 0);
  }
  for (std::size_t index = 0; index < kConnections; ++index)
    ASSERT_EQ(a.next_completion().status, IBV_WC_SUCCESS);
  EXPECT_TRUE(a.at(kLength, std::size_t{3} * kLength) == b.at(kLength, std::size_t{3} * kLength));
}

}  // namespace
}  // namespace verbs_check
