// Makes the mistake that its argument names, between a blade's two adapters, and then behaves as a user's
// program would: it exits with 1 after a failure, and hangs in a hang. test_why.py holds `cnuas why` to each.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <system_error>

#include "endpoint.h"

namespace verbs_check {
namespace {

using Change = Endpoint::Change;
using Attributes = ibv_qp_attr;

void announce(const char* text) {
  std::puts(text);
  std::fflush(stdout);
}

[[noreturn]] void hang() {
  announce("stuck");
  while (true) pause();
}

struct Scene {
  explicit Scene(const Options& options = {}) : a(0, options), b(1, options) {
    std::printf("a=%#x b=%#x rkey=%#x\n", a.qp->qp_num, b.qp->qp_num, b.region->rkey);
  }

  Scene& connect(const Change& at_a = {}, const Change& at_b = {}) {
    require(a.connect(b.address(), at_a), "connecting");
    require(b.connect(a.address(), at_b), "connecting");
    return *this;
  }

  void transfer(ibv_wr_opcode opcode = IBV_WR_RDMA_WRITE, std::size_t remote = 0) {
    require(a.post(opcode, 5000, 0, remote), "ibv_post_send");
    const ibv_wc completion = a.next_completion();
    if (completion.status == IBV_WC_SUCCESS) return;
    std::printf("status %d\n", completion.status);
    std::exit(1);
  }

  // Lets the test break something first.
  Scene& await_cue() {
    announce("connected");
    std::getchar();
    return *this;
  }

  Endpoint a;
  Endpoint b;
};

void misconnect(const Change& at_a, const Change& at_b = {}) { Scene().connect(at_a, at_b).transfer(); }

void use_region(int access, bool as_target) {
  Scene scene;
  Endpoint& owner = as_target ? scene.b : scene.a;
  owner.region =
      require(ibv_reg_mr(owner.pd, owner.memory.data(), owner.memory.size(), access), "ibv_reg_mr");
  scene.connect().transfer(as_target ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ);
}

void send_datagram(bool post_receive, const Change& at_b, std::uint32_t qp_offset = 0) {
  Scene scene({.type = IBV_QPT_UD});
  scene.connect({}, at_b).a.peer.qp += qp_offset;
  if (post_receive) require(scene.b.post_receive(4096), "ibv_post_recv");
  require(scene.a.post(IBV_WR_SEND, 8), "ibv_post_send");
  hang();
}

void sleep_on_cq(bool arm_afterwards) {
  Scene scene;
  require(scene.connect().b.post_receive(5000), "ibv_post_recv");
  scene.transfer(IBV_WR_SEND);
  if (arm_afterwards) require(ibv_req_notify_cq(scene.b.cq, 0), "ibv_req_notify_cq");
  hang();
}

// It has polled before, as MPI does, and leaves the next completion waiting.
void poll_once_and_then(void (*next)(Scene&)) {
  Scene scene;
  scene.connect();
  for (int message = 0; message < 2; ++message) {
    require(scene.b.post_receive(5000), "ibv_post_recv");
    scene.transfer(IBV_WR_SEND);
    if (message == 0) scene.b.next_completion();
  }
  next(scene);
}

void sleep_on_channel(Scene& scene) {
  announce("stuck");
  ibv_cq* queue = nullptr;
  void* unused = nullptr;
  ibv_get_cq_event(scene.b.channel, &queue, &unused);
}

void finish_with_a_completion_unread() {
  Scene scene;
  require(scene.connect().b.post_receive(5000), "ibv_post_recv");
  scene.transfer(IBV_WR_SEND);
  scene.await_cue();
  std::exit(0);
}

void receive_late(std::uint8_t min_rnr_timer) {
  Scene scene;
  scene.connect({}, [=](Attributes& qp) { qp.min_rnr_timer = min_rnr_timer; });
  require(scene.a.post(IBV_WR_SEND, 8), "ibv_post_send");
  require(scene.await_cue().b.post_receive(8), "ibv_post_recv");
  std::exit(scene.a.next_completion().status == IBV_WC_SUCCESS ? 3 : 1);
}

bool try_inline_size(const Endpoint& end, std::uint32_t bytes) {
  ibv_qp_init_attr shape{
      .send_cq = end.cq, .recv_cq = end.cq, .cap = {1, 1, 1, 1, bytes}, .qp_type = IBV_QPT_RC};
  ibv_qp* made = ibv_create_qp(end.pd, &shape);
  return made != nullptr && ibv_destroy_qp(made) == 0;
}

// `tries` is refused something. The program then fails for a reason that has nothing to do with the adapter.
void fail_after(void (*tries)(const Endpoint&)) {
  const Endpoint end(0, {});
  tries(end);
  std::exit(3);
}

void make_domains_after_a_refusal(const Endpoint& end, int domains) {
  ibv_create_cq(end.context, 1 << 30, nullptr, nullptr, 0);
  while (domains-- > 0) require(ibv_alloc_pd(end.context), "ibv_alloc_pd");
}

void make_two_queues(const Endpoint& end) {
  ibv_create_cq(end.context, 1 << 30, nullptr, nullptr, 0);
  require(ibv_create_cq(end.context, 4, nullptr, nullptr, 0), "ibv_create_cq");
}

void ask_too_much_after_a_trial(ibv_qp_cap capacity) {
  const Endpoint end(0, {});
  try_inline_size(end, 16);
  ibv_qp_init_attr shape{.send_cq = end.cq, .recv_cq = end.cq, .cap = capacity, .qp_type = IBV_QPT_RC};
  std::exit(ibv_create_qp(end.pd, &shape) == nullptr ? 3 : 0);
}

// The refusal is at one adapter and the work at the other.
void work_after_a_refusal(int access, bool destroys) {
  Scene scene;
  ibv_reg_mr(scene.connect().b.pd, scene.b.memory.data(), 8, access);
  scene.transfer();
  if (destroys) require(ibv_destroy_qp(scene.a.qp), "ibv_destroy_qp");
  std::exit(3);
}

// The send cannot finish until there is a receive, which comes only after the refusal.
void drain_after_a_refusal() {
  Scene scene;
  require(scene.connect().a.post(IBV_WR_SEND, 8), "ibv_post_send");
  ibv_create_cq(scene.a.context, 1 << 30, nullptr, nullptr, 0);
  require(scene.b.post_receive(8), "ibv_post_recv");
  std::exit(scene.a.next_completion().status == IBV_WC_SUCCESS ? 3 : 1);
}

void use_memory_of_ended_parent() {
  Scene scene;
  scene.connect();
  const pid_t parent = getpid();
  if (fork() != 0) _exit(0);
  while (getppid() == parent) usleep(1000);
  scene.transfer();
}

const std::map<std::string, void (*)()> kMistakes{
    {"none", [] { misconnect({}); }},
    {"on-cue", [] { Scene().connect().await_cue().transfer(); }},
    {"nobodys-gid", [] { misconnect([](Attributes& qp) { qp.ah_attr.grh.dgid.raw[15] = 200; }); }},
    {"other-blades-gid", [] { misconnect([](Attributes& qp) { ++qp.ah_attr.grh.dgid.raw[15]; }); }},
    {"wrong-gid-at-peer", [] { misconnect({}, [](Attributes& qp) { ++qp.ah_attr.grh.dgid.raw[15]; }); }},
    {"wrong-lid", [] { misconnect([](Attributes& qp) { qp.ah_attr.dlid = 999; }); }},
    {"wrong-qp", [] { misconnect([](Attributes& qp) { qp.dest_qp_num += 7; }); }},
    {"wrong-qp-at-peer", [] { misconnect({}, [](Attributes& qp) { qp.dest_qp_num += 7; }); }},
    {"psn-ahead", [] { misconnect([](Attributes& qp) { qp.sq_psn = 0x1234; }); }},
    {"psn-behind", [] { misconnect([](Attributes& qp) { qp.sq_psn = 0xFF'0000; }); }},
    {"unequal-mtu", [] { misconnect([](Attributes& qp) { qp.path_mtu = IBV_MTU_4096; }); }},
    {"unequal-mtu-read",
     [] { Scene().connect([](Attributes& qp) { qp.path_mtu = IBV_MTU_512; }).transfer(IBV_WR_RDMA_READ); }},
    {"peer-in-init",
     [] {
       Scene scene;
       require(scene.a.connect(scene.b.address()), "connecting");
       require(scene.b.connect(scene.a.address(), {}, IBV_QPS_INIT), "connecting");
       scene.transfer();
     }},
    {"peer-destroyed",
     [] {
       Scene scene;
       require(ibv_destroy_qp(scene.connect().b.qp), "ibv_destroy_qp");
       scene.transfer();
     }},
    {"no-receive", [] { Scene().connect([](Attributes& qp) { qp.rnr_retry = 3; }).transfer(IBV_WR_SEND); }},
    {"small-receive",
     [] {
       Scene scene;
       require(scene.connect().b.post_receive(100), "ibv_post_recv");
       scene.transfer(IBV_WR_SEND);
     }},
    {"bad-rkey",
     [] {
       Scene scene;
       scene.connect().a.peer.rkey = 0xBAD00;
       scene.transfer();
     }},
    {"bad-lkey",
     [] {
       Scene scene;
       scene.connect().a.region->lkey = 0xBAD00;
       scene.transfer();
     }},
    {"bad-range", [] { Scene().connect().transfer(IBV_WR_RDMA_WRITE, (1 << 20) - 100); }},
    {"region-not-writable", [] { use_region(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ, true); }},
    {"buffer-not-writable", [] { use_region(0, false); }},
    {"qp-not-writable",
     [] { misconnect({}, [](Attributes& qp) { qp.qp_access_flags = IBV_ACCESS_REMOTE_READ; }); }},
    {"missing-attribute",
     [] {
       const Scene scene;
       Attributes attributes{.qp_state = IBV_QPS_INIT, .port_num = 1};
       require(ibv_modify_qp(scene.a.qp, &attributes, IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX),
               "ibv_modify_qp");
     }},
    {"send-after-disconnect",
     [] {
       Scene scene;
       Attributes attributes{.qp_state = IBV_QPS_ERR};
       require(ibv_modify_qp(scene.connect().a.qp, &attributes, IBV_QP_STATE), "ibv_modify_qp");
       scene.transfer();
     }},
    {"abort",
     [] {
       const Scene scene;
       if (ibv_reg_mr(scene.a.pd, scene.a.memory.data(), 8, IBV_ACCESS_REMOTE_WRITE) == nullptr) std::abort();
     }},
    {"endless-rnr",
     [] {
       Scene scene;
       require(scene.connect({}, [](Attributes& qp) { qp.min_rnr_timer = 20; }).a.post(IBV_WR_SEND, 8),
               "ibv_post_send");
       hang();
     }},
    {"no-timeout",
     [] {
       Scene scene;
       scene.connect([](Attributes& qp) {
         qp.timeout = 0;
         ++qp.dest_qp_num;
       });
       require(scene.a.post(IBV_WR_RDMA_WRITE, 8), "ibv_post_send");
       hang();
     }},
    {"never-armed", [] { sleep_on_cq(false); }},
    {"armed-too-late", [] { sleep_on_cq(true); }},
    {"polled-then-asleep", [] { poll_once_and_then(sleep_on_channel); }},
    {"polled-then-armed",
     [] {
       poll_once_and_then([](Scene& scene) {
         require(ibv_req_notify_cq(scene.b.cq, 0), "ibv_req_notify_cq");
         hang();
       });
     }},
    {"polled-then-busy", [] { poll_once_and_then([](Scene&) { hang(); }); }},
    {"finish-untidily", finish_with_a_completion_unread},
    {"late-receive", [] { receive_late(26); }},
    {"late-receive-short-timer", [] { receive_late(12); }},
    {"probe-upwards",
     [] {
       fail_after([](const Endpoint& end) {
         for (std::uint32_t bytes = 64; bytes <= 8192; bytes *= 2) try_inline_size(end, bytes);
       });
     }},
    {"probe-downwards",
     [] {
       fail_after([](const Endpoint& end) {
         for (std::uint32_t bytes = 8192; !try_inline_size(end, bytes);) bytes /= 2;
       });
     }},
    {"probe-feature",
     [] {
       fail_after([](const Endpoint& end) {
         ibv_reg_mr(end.pd, end.memory.data(), 8, IBV_ACCESS_ON_DEMAND);
         require(ibv_alloc_pd(end.context), "ibv_alloc_pd");
       });
     }},
    {"too-much-inline", [] { fail_after([](const Endpoint& end) { try_inline_size(end, 8192); }); }},
    {"checked-late", [] { fail_after([](const Endpoint& end) { make_domains_after_a_refusal(end, 1); }); }},
    {"outlived", [] { fail_after([](const Endpoint& end) { make_domains_after_a_refusal(end, 5); }); }},
    {"probe-then-work", [] { work_after_a_refusal(IBV_ACCESS_ON_DEMAND, false); }},
    {"probe-then-work-and-tidy", [] { work_after_a_refusal(IBV_ACCESS_ON_DEMAND, true); }},
    {"outlived-by-work", [] { work_after_a_refusal(IBV_ACCESS_REMOTE_WRITE, false); }},
    {"only-drained", drain_after_a_refusal},
    {"too-deep-after-a-trial",
     [] {
       ask_too_much_after_a_trial({1 << 27, 1, 1, 1, 16});
     }},
    {"too-much-inline-after-a-trial",
     [] {
       ask_too_much_after_a_trial({1, 1, 1, 1, 8192});
     }},
    {"one-of-two-queues", [] { fail_after(make_two_queues); }},
    {"fall-back-and-end-well", [] { make_two_queues(Endpoint(0, {})); }},
    {"fall-back-and-go-on",
     [] {
       fail_after([](const Endpoint& end) {
         make_two_queues(end);
         for (int step = 0; step < 2; ++step) require(ibv_alloc_pd(end.context), "ibv_alloc_pd");
       });
     }},
    {"ended-parent", use_memory_of_ended_parent},
    {"nothing-signalled",
     [] {
       Scene scene;
       scene.connect();
       while (scene.a.post(IBV_WR_RDMA_WRITE, 8, 0, 0, IBV_SEND_SIGNALED) == 0) continue;
       hang();
     }},
    {"wrong-qkey", [] { send_datagram(true, [](Attributes& qp) { qp.qkey = 0x99; }); }},
    {"datagram-to-nobody", [] { send_datagram(true, {}, 7); }},
    {"datagram-without-receive", [] { send_datagram(false, {}); }},
    {"await-event", [] {
       Scene scene;
       require(scene.connect().a.post_receive(8), "ibv_post_recv");
       scene.await_cue();
       std::printf("event: %s\n", ibv_event_type_str(scene.a.next_event()));
       std::printf("status %d\n", scene.a.next_completion().status);
       require(ibv_alloc_pd(scene.a.context), "ibv_alloc_pd");
     }}};

}  // namespace
}  // namespace verbs_check

int main(int argc, char** argv) {
  try {
    verbs_check::kMistakes.at(argc == 2 ? argv[1] : "")();
  } catch (const std::system_error& error) {
    std::puts(error.what());
    return 1;
  }
}
