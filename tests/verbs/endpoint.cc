#include "endpoint.h"

#include <poll.h>
#include <sys/mman.h>

#include <chrono>
#include <system_error>

#include "base/random.h"

namespace verbs_check {
namespace {

constexpr std::chrono::milliseconds kPatience(10'000);
constexpr std::uint32_t kQKey = 0x1234;

ibv_port_attr port_of(ibv_context* context) {
  ibv_port_attr port{};
  require(ibv_query_port(context, 1, &port), "ibv_query_port");
  return port;
}

std::uint8_t gid_index_of(ibv_context* context) {
  return port_of(context).link_layer == IBV_LINK_LAYER_ETHERNET ? 1 : 0;
}

ibv_context* open_device(int index) {
  int count = 0;
  ibv_device** devices = require(ibv_get_device_list(&count), "ibv_get_device_list");
  ibv_context* context = nullptr;
  errno = ENODEV;
  for (ibv_device* device : std::span(devices, count)) {
    if (std::string_view(device->name).ends_with(std::to_string(index))) context = ibv_open_device(device);
  }
  ibv_free_device_list(devices);
  return require(context, "ibv_open_device");
}

}  // namespace

void require(int error, const char* call) {
  if (error != 0) throw std::system_error(error, std::generic_category(), call);
}

bool becomes_readable(int fd, int milliseconds) {
  pollfd wanted{.fd = fd, .events = POLLIN};
  return poll(&wanted, 1, milliseconds) == 1;
}

Endpoint::Endpoint(int device, const Options& chosen) : options(chosen), context(open_device(device)) {
  void* pages =
      mmap(nullptr, options.memory_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memory = {static_cast<std::uint8_t*>(pages), options.memory_size};
  cnuas::RandomStream random(device);
  for (std::uint64_t& word : std::span(static_cast<std::uint64_t*>(pages), memory.size() / 8))
    word = random.next();

  pd = require(ibv_alloc_pd(context), "ibv_alloc_pd");
  region = require(ibv_reg_mr(pd, pages, memory.size(), kAllRights), "ibv_reg_mr");
  channel = require(ibv_create_comp_channel(context), "ibv_create_comp_channel");
  ibv_cq_init_attr_ex completions{.cqe = options.cq_depth, .channel = channel};
  extended_cq = require(ibv_create_cq_ex(context, &completions), "ibv_create_cq_ex");
  cq = ibv_cq_ex_to_cq(extended_cq);
  if (options.shared_receives) {
    ibv_srq_init_attr shared{.attr = {.max_wr = options.depth, .max_sge = 1}};
    srq = require(ibv_create_srq(pd, &shared), "ibv_create_srq");
  }
  const std::uint64_t operations =
      options.type == IBV_QPT_RC ? IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_ATOMIC_WRITE : 0;
  ibv_qp_init_attr_ex attributes{.send_cq = cq,
                                 .recv_cq = cq,
                                 .srq = srq,
                                 .cap = {options.depth, options.depth, 4, 4, 128},
                                 .qp_type = options.type,
                                 .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                                 .pd = pd,
                                 .send_ops_flags = operations};
  qp = require(ibv_create_qp_ex(context, &attributes), "ibv_create_qp_ex");
}

Endpoint::~Endpoint() { ibv_close_device(context); }

Address Endpoint::address() const {
  Address own{
      .lid = port_of(context).lid, .qp = qp->qp_num, .rkey = region->rkey, .memory = buffer(0, 0).addr};
  require(ibv_query_gid(context, 1, gid_index_of(context), &own.gid), "ibv_query_gid");
  return own;
}

ibv_ah_attr Endpoint::route_to(const Address& other) const {
  return {.grh = {.dgid = other.gid, .sgid_index = gid_index_of(context), .hop_limit = 1},
          .dlid = other.lid,
          .is_global = 1,
          .port_num = 1};
}

int Endpoint::connect(const Address& other, const Change& change, ibv_qp_state last) {
  peer = other;
  ibv_qp_attr attributes{.path_mtu = IBV_MTU_1024,
                         .qkey = kQKey,
                         .rq_psn = 0xFF'FFF0,
                         .sq_psn = 0xFF'FFF0,
                         .dest_qp_num = peer.qp,
                         .qp_access_flags = kAllRights,
                         .ah_attr = route_to(peer),
                         .max_rd_atomic = 4,
                         .max_dest_rd_atomic = 4,
                         .min_rnr_timer = 1,
                         .port_num = 1,
                         .timeout = 13,
                         .retry_cnt = 7,
                         .rnr_retry = 7};
  if (change) change(attributes);
  const auto move_to = [&](ibv_qp_state state, int datagram, int reliable) {
    if (state > last) return 0;
    attributes.qp_state = state;
    return ibv_modify_qp(qp, &attributes, IBV_QP_STATE | (options.type == IBV_QPT_UD ? datagram : reliable));
  };
  constexpr int kPort = IBV_QP_PKEY_INDEX | IBV_QP_PORT;
  if (const int error = move_to(IBV_QPS_INIT, kPort | IBV_QP_QKEY, kPort | IBV_QP_ACCESS_FLAGS)) return error;
  if (const int error = move_to(IBV_QPS_RTR, 0,
                                IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                    IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)) {
    return error;
  }
  return move_to(
      IBV_QPS_RTS, IBV_QP_SQ_PSN,
      IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
}

ibv_sge Endpoint::buffer(std::size_t offset, std::uint32_t length) const {
  return {reinterpret_cast<std::uintptr_t>(&memory[offset]), length, region->lkey};
}

int Endpoint::post(ibv_wr_opcode opcode, std::uint32_t length, std::size_t local, std::size_t remote,
                   int flags) {
  ibv_sge piece = buffer(local, length);
  ibv_send_wr request{.wr_id = next_id++, .sg_list = &piece, .num_sge = 1, .opcode = opcode};
  request.send_flags = flags ^ IBV_SEND_SIGNALED;
  if (options.type == IBV_QPT_UD) {
    ibv_ah_attr route = route_to(peer);
    request.wr.ud = {require(ibv_create_ah(pd, &route), "ibv_create_ah"), peer.qp, kQKey};
  } else if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
    request.wr.atomic = {.remote_addr = peer.memory + remote, .compare_add = 1, .rkey = peer.rkey};
  } else {
    request.wr.rdma = {peer.memory + remote, peer.rkey};
  }
  ibv_send_wr* refused = nullptr;
  return ibv_post_send(qp, &request, &refused);
}

int Endpoint::post_receive(std::uint32_t length, std::size_t offset) {
  ibv_sge piece = buffer(offset, length);
  ibv_recv_wr request{.wr_id = next_id++, .sg_list = &piece, .num_sge = 1};
  ibv_recv_wr* refused = nullptr;
  return srq != nullptr ? ibv_post_srq_recv(srq, &request, &refused) : ibv_post_recv(qp, &request, &refused);
}

ibv_wc Endpoint::next_completion() const {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  ibv_wc completion{};
  while (true) {
    const int count = ibv_poll_cq(cq, 1, &completion);
    if (count == 1) return completion;
    require(count < 0 ? EIO : std::chrono::steady_clock::now() > deadline ? ETIMEDOUT : 0, "ibv_poll_cq");
  }
}

ibv_event_type Endpoint::next_event() const {
  require(becomes_readable(context->async_fd, kPatience.count()) ? 0 : ETIMEDOUT, "waiting for an event");
  ibv_async_event event{};
  require(ibv_get_async_event(context, &event) == 0 ? 0 : errno, "ibv_get_async_event");
  ibv_ack_async_event(&event);
  return event.event_type;
}

std::vector<std::uint8_t> Endpoint::at(std::size_t offset, std::size_t length) const {
  return {&memory[offset], &memory[offset] + length};
}

Pair::Pair(const Options& options) : a(0, options), b(1, options) {
  require(a.connect(b.address()), "connecting");
  require(b.connect(a.address()), "connecting");
}

}  // namespace verbs_check
