// Runs on blade a0 of a lab with two adapters a blade, and connects one to the other through the switch.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <infiniband/ib.h>
#include <poll.h>
#include <rdma/rdma_verbs.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <numeric>
#include <thread>

#include "base/random.h"
#include "channel.h"

namespace connections_check {
namespace {

constexpr std::uint16_t kPort = 7000;
constexpr int kInvalidServiceId = 8;
constexpr int kConsumerRejection = 28;

sockaddr_in near_end() { return address_of_interface("cnuas0", 0); }
sockaddr_in far_end() { return address_of_interface("cnuas1", kPort); }

rdma_conn_param saying(const char* text) {
  return {.private_data = text,
          .private_data_len = static_cast<std::uint8_t>(std::strlen(text)),
          .responder_resources = 1,
          .initiator_depth = 1,
          .retry_count = 7,
          .rnr_retry_count = 7};
}

std::string padded(std::string text, std::size_t size) {
  text.resize(size);
  return text;
}

bool has_event(const Channel& channel, int milliseconds) {
  pollfd wanted{.fd = channel.raw->fd, .events = POLLIN};
  return poll(&wanted, 1, milliseconds) == 1;
}

struct Buffer {
  explicit Buffer(rdma_cm_id* owner) : id(owner), region(rdma_reg_msgs(id, bytes.data(), bytes.size())) {}
  ~Buffer() { rdma_dereg_mr(region); }
  void post_receive() {
    require(rdma_post_recv(id, nullptr, bytes.data(), bytes.size(), region), "post_recv");
  }
  void post_send() {
    require(rdma_post_send(id, nullptr, bytes.data(), bytes.size(), region, 0), "post_send");
  }

  std::vector<std::uint8_t> bytes = std::vector<std::uint8_t>(10'000);
  rdma_cm_id* id;
  ibv_mr* region;
};

ibv_wc_status status_of_next(int (*wait)(rdma_cm_id*, ibv_wc*), rdma_cm_id* id) {
  ibv_wc completion{};
  require(wait(id, &completion) - 1, "waiting for a completion");
  return completion.status;
}

class Connections : public testing::Test {
 protected:
  rdma_cm_id* listen(int backlog = 0) { return server.listen(generic(far_end()), RDMA_PS_TCP, backlog); }

  rdma_cm_id* call(const sockaddr_in& peer = far_end(), rdma_cm_id* id = nullptr) {
    id = client.route(id != nullptr ? id : client.make_id(), generic(near_end()), generic(peer));
    make_qp(id);
    rdma_conn_param hello = saying("hello");
    require(rdma_connect(id, &hello), "rdma_connect");
    return id;
  }

  rdma_cm_id* answer() {
    request = server.expect(RDMA_CM_EVENT_CONNECT_REQUEST);
    make_qp(request.id);
    rdma_conn_param welcome = saying("welcome");
    require(rdma_accept(request.id, &welcome), "rdma_accept");
    return request.id;
  }

  std::pair<rdma_cm_id*, rdma_cm_id*> connect(rdma_cm_id* id = nullptr) {
    listen();
    rdma_cm_id* caller = call(far_end(), id);
    rdma_cm_id* callee = answer();
    response = client.expect(RDMA_CM_EVENT_ESTABLISHED);
    server.expect(RDMA_CM_EVENT_ESTABLISHED);
    return {caller, callee};
  }

  Channel client;
  Channel server;
  Event request{};
  Event response{};
};

TEST_F(Connections, CarryPrivateDataAndThenBytes) {
  const auto [caller, callee] = connect();
  EXPECT_EQ(request.private_data, padded("hello", 56));
  EXPECT_EQ(response.private_data, padded("welcome", 196));
  EXPECT_STREQ(caller->verbs->device->name, "rxe0");
  EXPECT_STREQ(callee->verbs->device->name, "rxe1");
  EXPECT_EQ(callee->route.addr.dst_sin.sin_addr.s_addr, near_end().sin_addr.s_addr);
  EXPECT_EQ(rdma_get_dst_port(callee), rdma_get_src_port(caller));

  Buffer from(caller);
  Buffer to(callee);
  std::iota(from.bytes.begin(), from.bytes.end(), 1);
  to.post_receive();
  from.post_send();
  EXPECT_EQ(status_of_next(rdma_get_recv_comp, callee), IBV_WC_SUCCESS);
  EXPECT_EQ(to.bytes, from.bytes);
}

TEST_F(Connections, ToNoListenerAreRejectedEvenByABladeThatNobodyHasEntered) {
  for (const sockaddr_in& peer :
       {far_end(), address_of_host("a1", kPort), address_of_host("127.0.0.1", kPort)}) {
    call(peer);
    EXPECT_EQ(client.expect(RDMA_CM_EVENT_REJECTED).status, kInvalidServiceId);
  }
}

TEST_F(Connections, ToNoBladeTimeOut) {
  sockaddr_in nobody = far_end();
  nobody.sin_addr.s_addr |= htonl(0xFEFE);
  require(rdma_resolve_addr(client.make_id(), nullptr, generic(nobody), 200), "rdma_resolve_addr");
  EXPECT_EQ(client.expect(RDMA_CM_EVENT_ADDR_ERROR).status, -ETIMEDOUT);
}

TEST_F(Connections, CanBeRejectedWithAReason) {
  listen();
  call();
  require(rdma_reject(server.expect(RDMA_CM_EVENT_CONNECT_REQUEST).id, "busy", 4), "rdma_reject");
  const Event rejection = client.expect(RDMA_CM_EVENT_REJECTED);
  EXPECT_EQ(rejection.status, kConsumerRejection);
  EXPECT_EQ(rejection.private_data, padded("busy", 148));
}

TEST_F(Connections, ThatNobodyReadAreRejectedWhenTheListenerGoes) {
  rdma_cm_id* listener = listen();
  call();
  ASSERT_TRUE(has_event(server, 10'000));
  destroy(listener);
  EXPECT_FALSE(has_event(server, 0));
  EXPECT_EQ(client.expect(RDMA_CM_EVENT_REJECTED).status, kConsumerRejection);
}

TEST_F(Connections, BeyondTheBacklogAreNotShown) {
  listen(1);
  call();
  call();
  // The rejection of a third call shows that the first two have arrived.
  call(address_of_interface("cnuas1", kPort + 1));
  client.expect(RDMA_CM_EVENT_REJECTED);
  server.expect(RDMA_CM_EVENT_CONNECT_REQUEST);
  EXPECT_FALSE(has_event(server, 0));
}

TEST_F(Connections, FlushEveryPostedRequestWhenTheyDisconnect) {
  const auto [caller, callee] = connect();
  Buffer buffer(caller);
  // The peer posts no receive, so the sends stay unfinished.
  for (int i = 0; i < 5; ++i) buffer.post_receive(), buffer.post_send();
  require(rdma_disconnect(caller), "rdma_disconnect");
  buffer.post_receive(), buffer.post_send();
  for (int i = 0; i < 6; ++i) {
    EXPECT_EQ(status_of_next(rdma_get_recv_comp, caller), IBV_WC_WR_FLUSH_ERR);
    EXPECT_EQ(status_of_next(rdma_get_send_comp, caller), IBV_WC_WR_FLUSH_ERR);
  }
  server.expect(RDMA_CM_EVENT_DISCONNECTED);
  require(rdma_disconnect(callee), "rdma_disconnect");
  EXPECT_EQ(client.expect(RDMA_CM_EVENT_DISCONNECTED).status, 0);
}

TEST_F(Connections, EndWhenThePeerIsKilled) {
  listen();
  const pid_t child = fork();
  if (child == 0) {
    const Channel own;
    rdma_cm_id* id = own.route(own.make_id(), generic(near_end()), generic(far_end()));
    make_qp(id);
    rdma_connect(id, nullptr);
    while (true) own.next();
  }
  rdma_cm_id* callee = answer();
  server.expect(RDMA_CM_EVENT_ESTABLISHED);
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  EXPECT_EQ(server.expect(RDMA_CM_EVENT_DISCONNECTED).id, callee);
}

TEST_F(Connections, MoveToAnotherChannelWithTheirUnreadEvents) {
  rdma_cm_id* listener = listen();
  call();
  ASSERT_TRUE(has_event(server, 10'000));
  const Channel other;
  require(rdma_migrate_id(listener, other.raw), "rdma_migrate_id");
  EXPECT_FALSE(has_event(server, 0));
  require(rdma_reject(other.expect(RDMA_CM_EVENT_CONNECT_REQUEST).id, nullptr, 0), "rdma_reject");
  client.expect(RDMA_CM_EVENT_REJECTED);
}

TEST_F(Connections, TakeTheirOptionsToTheQueuePair) {
  rdma_cm_id* id = client.make_id();
  std::uint8_t timeout = 11;
  require(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, 1), "rdma_set_option");
  EXPECT_EQ(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_REUSEADDR, &timeout, 1), -1);
  EXPECT_EQ(errno, EINVAL);
  ibv_qp_attr attributes{};
  ibv_qp_init_attr creation{};
  ASSERT_EQ(ibv_query_qp(connect(id).first->qp, &attributes, IBV_QP_TIMEOUT, &creation), 0);
  EXPECT_EQ(attributes.timeout, 11);
}

TEST_F(Connections, AreAwaitedAsOnARealDevice) {
  rdma_cm_event* event = nullptr;
  std::thread waiter([&] { rdma_get_cm_event(server.raw, &event); });
  pthread_cancel(waiter.native_handle());
  waiter.join();

  struct sigaction action {};
  action.sa_handler = [](int) {};
  sigaction(SIGALRM, &action, nullptr);
  itimerval often{{0, 2000}, {0, 2000}};
  setitimer(ITIMER_REAL, &often, nullptr);
  EXPECT_EQ(rdma_get_cm_event(server.raw, &event), -1);
  EXPECT_EQ(errno, EINTR);

  action.sa_flags = SA_RESTART;
  sigaction(SIGALRM, &action, nullptr);
  rdma_resolve_addr(server.make_id(), nullptr, generic(address_of_host("127.1.1.1", kPort)), 100);
  server.expect(RDMA_CM_EVENT_ADDR_ERROR);
  often = {};
  setitimer(ITIMER_REAL, &often, nullptr);

  fcntl(server.raw->fd, F_SETFL, O_NONBLOCK);
  EXPECT_EQ(rdma_get_cm_event(server.raw, &event), -1);
  EXPECT_EQ(errno, EAGAIN);
}

TEST_F(Connections, SurviveRandomCommandsOnAnotherChannel) {
  const auto [caller, callee] = connect();
  const Channel victim;
  fcntl(victim.raw->fd, F_SETFL, O_NONBLOCK);
  std::array<std::uint32_t, 256> response_area{};
  const auto pointer = reinterpret_cast<std::uintptr_t>(response_area.data());
  cnuas::RandomStream random(4);
  int succeeded = 0;
  for (int round = 0; round < 20'000; ++round) {
    // Words that are mostly identifiers, families and flags, so that many commands get past the first check.
    std::array<std::uint32_t, 80> words{};
    for (std::uint32_t& word : words) {
      const std::uint32_t likely[] = {0,           0,           1,   AF_INET,         AF_IB,
                                      RDMA_PS_TCP, RDMA_PS_UDP, 128, response_area[0]};
      word = likely[random.below(std::size(likely))];
    }
    words[0] = static_cast<std::uint32_t>(random.below(24));
    words[1] = static_cast<std::uint32_t>(sizeof response_area << 16 |
                                          (round % 8 == 0 ? random.below(400) : sizeof words - 8));
    // Where a command has a pointer, it must be a good one.
    const bool is_create = words[0] == 0;
    std::memcpy(&words[is_create ? 4 : 2], &pointer, sizeof pointer);
    succeeded += write(victim.raw->fd, words.data(), sizeof words) > 0;
  }
  EXPECT_GT(succeeded, 200);
  require(rdma_disconnect(caller), "rdma_disconnect");
  EXPECT_EQ(server.expect(RDMA_CM_EVENT_DISCONNECTED).id, callee);
}

TEST_F(Connections, ToAGroupCarryDatagramsUntilTheMemberLeaves) {
  const sockaddr_in group = address_of_host("239.1.2.3", 0);
  const auto join = [&](const Channel& channel, const sockaddr_in& local) {
    rdma_cm_id* id = channel.make_id(RDMA_PS_UDP);
    require(rdma_bind_addr(id, generic(local)), "rdma_bind_addr");
    make_qp(id);
    require(rdma_join_multicast(id, generic(group), nullptr), "rdma_join_multicast");
    return channel.expect(RDMA_CM_EVENT_MULTICAST_JOIN);
  };
  rdma_cm_id* staying = join(server, far_end()).id;
  rdma_cm_id* leaving = join(server, address_of_interface("cnuas1", 0)).id;
  Event sender = join(client, near_end());
  require(rdma_leave_multicast(leaving, generic(group)), "rdma_leave_multicast");

  Buffer from(sender.id);
  Buffer to(staying);
  Buffer not_to(leaving);
  std::iota(from.bytes.begin(), from.bytes.end(), 1);
  to.post_receive();
  not_to.post_receive();
  ibv_ah* address = ibv_create_ah(sender.id->pd, &sender.param.ud.ah_attr);
  require(rdma_post_ud_send(sender.id, nullptr, from.bytes.data(), 200, from.region, 0, address,
                            sender.param.ud.qp_num),
          "post_ud_send");
  EXPECT_EQ(status_of_next(rdma_get_recv_comp, staying), IBV_WC_SUCCESS);
  EXPECT_EQ(std::memcmp(&to.bytes[40], from.bytes.data(), 200), 0);
  ibv_wc none{};
  EXPECT_EQ(ibv_poll_cq(leaving->recv_cq, 1, &none), 0);
}

using NativeAddresses = Connections;

TEST_F(NativeAddresses, ConnectByGid) {
  rdma_cm_id* probe = client.route(client.make_id(), generic(near_end()), generic(far_end()));
  const auto native = [](const ibv_gid& gid, std::uint16_t port) {
    sockaddr_ib address{.sib_family = AF_IB,
                        .sib_pkey = 0xFFFF,
                        .sib_sid = htobe64(RDMA_IB_IP_PS_TCP | port),
                        .sib_sid_mask = ~0ULL};
    std::memcpy(&address.sib_addr, &gid, sizeof gid);
    return address;
  };
  const sockaddr_ib far = native(probe->route.addr.addr.ibaddr.dgid, kPort);
  server.listen(generic(far));
  rdma_cm_id* id =
      client.route(client.make_id(), generic(native(probe->route.addr.addr.ibaddr.sgid, 0)), generic(far));
  EXPECT_NE(id->route.path_rec->dlid, id->route.path_rec->slid);
  make_qp(id);
  rdma_conn_param hello = saying("hello");
  require(rdma_connect(id, &hello), "rdma_connect");
  answer();
  EXPECT_EQ(request.private_data, padded("hello", 92));
  client.expect(RDMA_CM_EVENT_ESTABLISHED);
}

using LabDeath = Connections;

TEST_F(LabDeath, EndsTheWaitForAnEventAndLetsTheProgramCleanUp) {
  const auto [caller, callee] = connect();
  {
    // An acknowledged completion event, which ibv_destroy_cq must not wait for again.
    Buffer from(caller);
    Buffer to(callee);
    ibv_req_notify_cq(callee->recv_cq, 0);
    to.post_receive();
    from.post_send();
    ibv_cq* cq = nullptr;
    void* context = nullptr;
    require(ibv_get_cq_event(callee->recv_cq_channel, &cq, &context), "ibv_get_cq_event");
    ibv_ack_cq_events(cq, 1);
  }
  std::puts("waiting for the lab to die");
  std::fflush(stdout);
  rdma_cm_event* event = nullptr;
  EXPECT_EQ(rdma_get_cm_event(client.raw, &event), -1);
  EXPECT_EQ(errno, EIO);
  EXPECT_TRUE(has_event(server, 10'000));
  destroy(caller);
  destroy(callee);
}

}  // namespace
}  // namespace connections_check
