// What programs see of /dev/infiniband, in virtual time:
//
//   programs -- uverbs0, rdma_cm -- near adapter ---- cable ---- far adapter -- rdma_cm -- a server
#include <gmock/gmock.h>
#include <netinet/in.h>
// After netinet/in.h, whose definitions the kernel's headers then leave alone.
#include <rdma/rdma_user_cm.h>

#include "rdma/host/rdma_cm_channel.h"
#include "rdma/host/rdma_cm_device.h"
#include "rdma/host/test_caller.h"
#include "rdma/host/uverbs_file.h"

namespace cnuas::rdma::host {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

constexpr std::uint64_t kResponse = 0x7000'0000;
constexpr std::uint16_t kRoom = 512;
constexpr std::uint32_t kNearIp = 0x0A2A'0001, kFarIp = 0x0A2A'0002, kNobodysIp = 0x0A2A'0009;

// Gives 0 or the errno of a write().
template <typename Header, typename Fields>
int write_command(Caller& program, const Header& header, const Fields& fields) {
  Caller::Buffer command(sizeof header + sizeof fields);
  std::ranges::copy(bytes_of(fields), std::ranges::copy(bytes_of(header), command.begin()).out);
  return static_cast<int>(-std::min<std::int64_t>(program.write(command), 0));
}

class TwoAdapters : public testing::Test {
 protected:
  TwoAdapters() {
    nics.emplace_back(scheduler, NicConfig{.mac = {{2, 0, 0, 0, 0, 1}}, .ipv4 = kNearIp});
    nics.emplace_back(scheduler, NicConfig{.mac = {{2, 0, 0, 0, 0, 2}}, .ipv4 = kFarIp});
    nics[0].port().cable().plug_into(nics[1].port().cable());
    scheduler.run_for(1ms);
  }

  os::EventLoop loop;
  Scheduler& scheduler = loop.scheduler();
  std::deque<Nic> nics;
};

// The first object of each kind in a context has the handle 1.
class Uverbs : public TwoAdapters {
 protected:
  std::unique_ptr<Caller> open() {
    return std::make_unique<Caller>(scheduler, std::make_unique<UverbsFile>(loop, nics[0], processes));
  }
  std::unique_ptr<Caller> open_with_pd() {
    auto opened = open();
    EXPECT_EQ(ask(*opened, IB_USER_VERBS_CMD_GET_CONTEXT, kResponse), 0);
    EXPECT_EQ(ask(*opened, IB_USER_VERBS_CMD_ALLOC_PD, kResponse), 0);
    return opened;
  }

  template <typename Fields>
  static int ask(Caller& program, std::uint32_t number, const Fields& fields, std::uint16_t room = kRoom) {
    constexpr std::uint16_t kWords = (sizeof(ib_uverbs_cmd_hdr) + sizeof fields) / 4;
    return write_command(program, ib_uverbs_cmd_hdr{number, kWords, static_cast<std::uint16_t>(room / 4)},
                         fields);
  }
  static int create_cq(Caller& program, std::uint32_t entries, std::uint16_t room = kRoom) {
    return ask(program, IB_USER_VERBS_CMD_CREATE_CQ,
               ib_uverbs_create_cq{.response = kResponse, .cqe = entries, .comp_channel = -1}, room);
  }
  static int create_qp(Caller& program, std::uint8_t type = IBV_QPT_RC) {
    return ask(program, IB_USER_VERBS_CMD_CREATE_QP,
               ib_uverbs_create_qp{.response = kResponse,
                                   .pd_handle = 1,
                                   .send_cq_handle = 1,
                                   .recv_cq_handle = 1,
                                   .max_send_wr = 4,
                                   .max_recv_wr = 4,
                                   .qp_type = type});
  }
  static int free_pd(Caller& program) {
    return ask(program, IB_USER_VERBS_CMD_DEALLOC_PD, ib_uverbs_dealloc_pd{1}, 0);
  }
  static int create_address_handle(Caller& program, std::uint32_t ipv4) {
    ib_uverbs_create_ah request{
        .response = kResponse,
        .pd_handle = 1,
        .attr = {.grh = {.sgid_index = 1, .hop_limit = 64}, .is_global = 1, .port_num = 1}};
    const std::array<std::uint32_t, 4> mapped{0, 0, htonl(0xFFFF), htonl(ipv4)};
    std::ranges::copy(bytes_of(mapped), request.attr.grh.dgid);
    return ask(program, IB_USER_VERBS_CMD_CREATE_AH, request);
  }

  std::size_t objects() const {
    const ResourceCounts counts = nics[0].resource_counts();
    return counts.pds + counts.memory_keys + counts.cqs + counts.qps + counts.address_handles;
  }

  Processes processes;
};

TEST_F(Uverbs, TheFirstCommandMustGetAContext) {
  const auto program = open();
  EXPECT_EQ(ask(*program, IB_USER_VERBS_CMD_ALLOC_PD, kResponse), EINVAL);
  EXPECT_EQ(ask(*program, IB_USER_VERBS_CMD_GET_CONTEXT, kResponse), 0);
  EXPECT_EQ(ask(*program, IB_USER_VERBS_CMD_ALLOC_PD, kResponse), 0);
  EXPECT_THAT(program->stores,
              ElementsAre(Pair(kResponse, testing::SizeIs(sizeof(ib_uverbs_alloc_pd_resp)))));
}

TEST_F(Uverbs, AHeaderThatDisagreesWithTheLengthIsRefused) {
  const auto program = open_with_pd();
  EXPECT_EQ(write_command(*program, ib_uverbs_cmd_hdr{IB_USER_VERBS_CMD_ALLOC_PD, 5, 1}, kResponse), EINVAL);
  EXPECT_EQ(program->write({1, 2, 3}), -EINVAL);
  EXPECT_EQ(objects(), 1);
}

TEST_F(Uverbs, WhatTheAdapterLacksIsNotSupportedAndNonsenseIsInvalid) {
  const auto program = open_with_pd();
  ASSERT_EQ(create_cq(*program, 4), 0);
  EXPECT_EQ(ask(*program, IB_USER_VERBS_CMD_OPEN_XRCD, kResponse), EOPNOTSUPP);
  EXPECT_EQ(create_qp(*program, IBV_QPT_XRC_SEND), EOPNOTSUPP);
  EXPECT_EQ(create_qp(*program, 99), EINVAL);
}

TEST_F(Uverbs, NothingIsCreatedThatTheProgramHasNoRoomToHearOf) {
  const auto program = open_with_pd();
  EXPECT_EQ(create_cq(*program, 4, sizeof(ib_uverbs_create_cq_resp)), ENOSPC);
  EXPECT_THAT(program->stores, IsEmpty());
  EXPECT_EQ(objects(), 1);
}

TEST_F(Uverbs, ACompletionQueueIsAtLeastAsDeepAsAskedUpToTheLimit) {
  const auto program = open_with_pd();
  const std::uint32_t limit = nics[0].config().limits.max_cqe;
  for (const std::uint32_t entries : {1U, 7U, 8U, 1000U}) {
    ASSERT_EQ(create_cq(*program, entries), 0);
    EXPECT_GE(program->stored<ib_uverbs_create_cq_resp>().cqe, entries);
  }
  EXPECT_EQ(create_cq(*program, 0), EINVAL);
  EXPECT_EQ(create_cq(*program, limit + 1), EINVAL);
}

TEST_F(Uverbs, AnObjectInUseIsBusyUntilItsUserIsDestroyed) {
  const auto program = open_with_pd();
  ASSERT_EQ(create_cq(*program, 4), 0);
  ASSERT_EQ(create_qp(*program), 0);
  const ib_uverbs_destroy_cq first{kResponse, 1};
  EXPECT_EQ(free_pd(*program), EBUSY);
  EXPECT_EQ(ask(*program, IB_USER_VERBS_CMD_DESTROY_CQ, first), EBUSY);
  ASSERT_EQ(ask(*program, IB_USER_VERBS_CMD_DESTROY_QP, ib_uverbs_destroy_qp{kResponse, 1}), 0);
  EXPECT_EQ(free_pd(*program), 0);
  EXPECT_EQ(ask(*program, IB_USER_VERBS_CMD_DESTROY_CQ, first), 0);
  EXPECT_EQ(objects(), 0);
}

TEST_F(Uverbs, OneContextCannotNameAnothersObjects) {
  const auto owner = open_with_pd();
  const auto stranger = open();
  ASSERT_EQ(ask(*stranger, IB_USER_VERBS_CMD_GET_CONTEXT, kResponse), 0);
  EXPECT_EQ(free_pd(*stranger), EINVAL);
  EXPECT_EQ(free_pd(*owner), 0);
}

TEST_F(Uverbs, ClosingTheFileFreesAllThatItHeldAndNoMore) {
  const auto stays = open_with_pd();
  auto dies = open_with_pd();
  ASSERT_EQ(create_cq(*dies, 4), 0);
  ASSERT_EQ(create_qp(*dies), 0);
  ASSERT_EQ(create_address_handle(*dies, kFarIp), 0);
  ASSERT_EQ(objects(), 5);
  dies.reset();
  EXPECT_EQ(objects(), 1);
}

TEST_F(Uverbs, ASendIsRefusedUntilTheQueuePairIsReadyToSend) {
  const auto program = open_with_pd();
  ASSERT_EQ(create_cq(*program, 4), 0);
  ASSERT_EQ(create_qp(*program, IBV_QPT_UD), 0);
  const std::pair<std::uint8_t, std::uint32_t> steps[] = {
      {IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY},
      {IBV_QPS_RTR, 0},
      {IBV_QPS_RTS, IBV_QP_SQ_PSN}};
  const ib_uverbs_post_send doorbell{kResponse, 1};
  for (const auto& [state, mask] : steps) {
    EXPECT_EQ(ask(*program, IB_USER_VERBS_CMD_POST_SEND, doorbell), EINVAL);
    const ib_uverbs_modify_qp step{
        .qp_handle = 1, .attr_mask = IBV_QP_STATE | mask, .qp_state = state, .port_num = 1};
    ASSERT_EQ(ask(*program, IB_USER_VERBS_CMD_MODIFY_QP, step, 0), 0);
  }
  EXPECT_EQ(ask(*program, IB_USER_VERBS_CMD_POST_SEND, doorbell), 0);
}

TEST_F(Uverbs, AnAddressThatNobodyAnswersForTimesOutAfterASecond) {
  const auto program = open_with_pd();
  const Instant began = scheduler.now();
  EXPECT_EQ(create_address_handle(*program, kFarIp), 0);
  EXPECT_LT(scheduler.now() - began, 1ms);
  EXPECT_EQ(create_address_handle(*program, kNobodysIp), ETIMEDOUT);
  EXPECT_EQ(std::chrono::round<std::chrono::milliseconds>(scheduler.now() - began), 1s);
  EXPECT_EQ(objects(), 2);
}

// rdma_cm_event_type, which is librdmacm's to define.
enum Event : std::uint32_t {
  kAddressResolved = 0,
  kAddressError = 1,
  kRouteResolved = 2,
  kConnectRequest = 4,
  kConnectResponse = 5,
  kRejected = 8,
};

// An event channel with one identifier.
class Endpoint {
 public:
  Endpoint(Scheduler& scheduler, const std::shared_ptr<ucma::Registry>& registry)
      : scheduler_(scheduler), program_(scheduler, open_rdma_cm(registry)) {
    EXPECT_EQ(ask(RDMA_USER_CM_CMD_CREATE_ID, rdma_ucm_create_id{1, kResponse, RDMA_PS_TCP}), 0);
    id_ = program_.stored<rdma_ucm_create_id_resp>().id;
  }

  template <typename Fields>
  int ask(std::uint32_t number, const Fields& fields) {
    return write_command(program_, rdma_ucm_cmd_hdr{number, sizeof fields, kRoom}, fields);
  }
  int bind(std::uint32_t ipv4) {
    return ask(RDMA_USER_CM_CMD_BIND_IP, rdma_ucm_bind_ip{kResponse, service_at(ipv4), id_});
  }
  int listen() { return ask(RDMA_USER_CM_CMD_LISTEN, rdma_ucm_listen{id_, 1}); }
  int resolve(std::uint32_t ipv4) {
    return ask(RDMA_USER_CM_CMD_RESOLVE_IP, rdma_ucm_resolve_ip{{}, service_at(ipv4), id_, 2000});
  }
  int connect() {
    return ask(
        RDMA_USER_CM_CMD_CONNECT,
        rdma_ucm_connect{{.qp_num = 7, .private_data = {'h', 'i'}, .private_data_len = 2, .valid = 1}, id_});
  }
  void find_route_to(std::uint32_t ipv4) {
    EXPECT_EQ(resolve(ipv4), 0);
    EXPECT_EQ(next_event().event, kAddressResolved);
    EXPECT_EQ(ask(RDMA_USER_CM_CMD_RESOLVE_ROUTE, rdma_ucm_resolve_route{id_, 2000}), 0);
    EXPECT_EQ(next_event().event, kRouteResolved);
  }

  int take_event() { return ask(RDMA_USER_CM_CMD_GET_EVENT, rdma_ucm_get_event{kResponse}); }
  rdma_ucm_event_resp next_event(Duration patience = 10ms) {
    scheduler_.run_for(patience);
    EXPECT_EQ(take_event(), 0);
    return program_.stored<rdma_ucm_event_resp>();
  }

 private:
  static sockaddr_in6 service_at(std::uint32_t ipv4) {
    // An IPv4 address lies where this struct has its flow label.
    return {.sin6_family = AF_INET, .sin6_port = htons(7471), .sin6_flowinfo = htonl(ipv4)};
  }

  Scheduler& scheduler_;
  Caller program_;
  std::uint32_t id_ = 0;
};

class RdmaCm : public TwoAdapters {
 protected:
  cm::Manager near_manager{scheduler, {&nics[0]}, cm::address_book_of(nics)};
  cm::Manager far_manager{scheduler, {&nics[1]}, cm::address_book_of(nics)};
  std::shared_ptr<ucma::Registry> far_blade = std::make_shared<ucma::Registry>(far_manager);
  Endpoint client{scheduler, std::make_shared<ucma::Registry>(near_manager)};
  std::unique_ptr<Endpoint> server = std::make_unique<Endpoint>(scheduler, far_blade);
};

TEST_F(RdmaCm, AChannelWithNoEventSaysToTryAgain) { EXPECT_EQ(client.take_event(), EAGAIN); }

TEST_F(RdmaCm, EachEndHearsTheOthersQueuePairAndPrivateData) {
  ASSERT_EQ(server->bind(kFarIp), 0);
  ASSERT_EQ(server->listen(), 0);
  client.find_route_to(kFarIp);
  ASSERT_EQ(client.connect(), 0);
  const rdma_ucm_event_resp request = server->next_event();
  ASSERT_EQ(request.event, kConnectRequest);
  EXPECT_EQ(request.param.conn.qp_num, 7);
  EXPECT_THAT(std::span(request.param.conn.private_data, 3), ElementsAre('h', 'i', 0));

  const rdma_ucm_conn_param terms{.qp_num = 9, .private_data = {'o', 'k'}, .private_data_len = 2, .valid = 1};
  ASSERT_EQ(server->ask(RDMA_USER_CM_CMD_ACCEPT, rdma_ucm_accept{2, terms, request.id}), 0);
  const rdma_ucm_event_resp response = client.next_event();
  EXPECT_EQ(response.event, kConnectResponse);
  EXPECT_EQ(response.param.conn.qp_num, 9);
  EXPECT_THAT(std::span(response.param.conn.private_data, 3), ElementsAre('o', 'k', 0));
}

TEST_F(RdmaCm, APortOnWhichNobodyListensRejectsWithAnInvalidServiceId) {
  client.find_route_to(kFarIp);
  ASSERT_EQ(client.connect(), 0);
  const rdma_ucm_event_resp answer = client.next_event();
  EXPECT_EQ(answer.event, kRejected);
  EXPECT_EQ(answer.status, 8);
}

TEST_F(RdmaCm, AnAddressThatNobodyHasEndsInAnErrorEvent) {
  ASSERT_EQ(client.resolve(kNobodysIp), 0);
  EXPECT_EQ(client.next_event(3s).event, kAddressError);
}

TEST_F(RdmaCm, ConnectingBeforeThereIsARouteIsRefused) { EXPECT_EQ(client.connect(), EINVAL); }

TEST_F(RdmaCm, APortIsTakenUntilItsOwnersChannelCloses) {
  Endpoint second(scheduler, far_blade);
  ASSERT_EQ(server->bind(kFarIp), 0);
  EXPECT_EQ(second.bind(kFarIp), EADDRINUSE);
  server.reset();
  EXPECT_EQ(second.bind(kFarIp), 0);
}

}  // namespace
}  // namespace cnuas::rdma::host
