#include "gpu/ccl/verbs.h"

#include <fcntl.h>
#include <fmt/core.h>

#include "gpu/ccl/job_error.h"

namespace cnuas::gpu::ccl {
namespace {

using link::GpuId;

constexpr std::uint8_t kPort = 1;
constexpr std::uint32_t kReceiveBuffers = 48, kSendBuffers = 48;
// One peer that is not receiving must not take them all.
constexpr std::uint32_t kMostInFlight = 12;
constexpr int kCompletions = 512;
constexpr std::uint64_t kNoBuffer = 0xFFFF;
// Eight tries of half a second: a dead link is reported within five.
constexpr std::uint8_t kAckTimeout = 17, kRetries = 7;
constexpr std::uint8_t kRnrDelay = 14, kForEver = 7;

void check(int error, const char* doing) {
  if (error != 0)
    throw JobError(JobError::Cause::kSystem, fmt::format("RDMA: cannot {}: {}", doing, std::strerror(error)));
}

template <typename Object>
Object* made(Object* object, const char* doing) {
  if (object == nullptr) check(errno != 0 ? errno : EIO, doing);
  return object;
}

}  // namespace

std::unique_ptr<Verbs> Verbs::open(GpuId own_rank, int preferred_adapter) {
  int count = 0;
  const std::unique_ptr<ibv_device*[], void (*)(ibv_device**)> devices(ibv_get_device_list(&count),
                                                                       ibv_free_device_list);
  if (!devices || count == 0) return nullptr;
  return std::unique_ptr<Verbs>(new Verbs(devices[preferred_adapter % count], own_rank));
}

Verbs::Verbs(ibv_device* device, GpuId own_rank)
    : own_rank_(own_rank), context_(made(ibv_open_device(device), "open the adapter"), ibv_close_device) {
  ibv_port_attr port{};
  check(ibv_query_port(context_.get(), kPort, &port), "query the port");
  address_ = {.lid = port.lid, .link_layer = port.link_layer, .mtu = port.active_mtu};
  if (port.link_layer != IBV_LINK_LAYER_ETHERNET) return;
  for (; gid_index_ < std::min(port.gid_tbl_len, UINT8_MAX); ++gid_index_) {
    const bool has_one = ibv_query_gid(context_.get(), kPort, gid_index_, &address_.gid) == 0;
    if (has_one && address_.gid.global.subnet_prefix == 0 && address_.gid.raw[10] == 0xFF) return;
  }
  check(EADDRNOTAVAIL, "find the adapter's IPv4 address");
}

void Verbs::make_queues() {
  const std::size_t bytes = (kReceiveBuffers + kSendBuffers) * link::kMaxFrameBytes;
  buffers_ = std::make_unique_for_overwrite<std::uint8_t[]>(bytes);
  pd_.reset(made(ibv_alloc_pd(context_.get()), "make a protection domain"));
  mr_.reset(made(ibv_reg_mr(pd_.get(), buffers_.get(), bytes, IBV_ACCESS_LOCAL_WRITE), "register memory"));
  channel_.reset(made(ibv_create_comp_channel(context_.get()), "make a completion channel"));
  fcntl(channel_->fd, F_SETFL, O_NONBLOCK);
  cq_.reset(made(ibv_create_cq(context_.get(), kCompletions, nullptr, channel_.get(), 0),
                 "make a completion queue"));
  ibv_srq_init_attr shape{.attr = {.max_wr = kReceiveBuffers, .max_sge = 1}};
  srq_.reset(made(ibv_create_srq(pd_.get(), &shape), "make a shared receive queue"));
  for (std::uint64_t index = 0; index < kReceiveBuffers; ++index) post_receive(index);
  for (std::uint64_t index = 0; index < kSendBuffers; ++index)
    free_buffers_.push_back(kReceiveBuffers + index);
}

std::uint32_t Verbs::add_peer(GpuId rank) {
  if (!srq_) make_queues();
  ibv_qp_init_attr shape{.send_cq = cq_.get(),
                         .recv_cq = cq_.get(),
                         .srq = srq_.get(),
                         .cap = {.max_send_wr = kMostInFlight, .max_send_sge = 1},
                         .qp_type = IBV_QPT_RC,
                         .sq_sig_all = 1};
  Owned<ibv_qp> qp(made(ibv_create_qp(pd_.get(), &shape), "make a queue pair"), ibv_destroy_qp);
  return peers_.emplace(rank, Peer{std::move(qp)}).first->second.qp->qp_num;
}

void Verbs::connect(GpuId rank, const Address& peer, std::uint32_t peers_qp) {
  ibv_qp_attr attributes{.path_mtu = std::min(address_.mtu, peer.mtu),
                         .dest_qp_num = peers_qp,
                         .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
                         .ah_attr = {.grh = {.dgid = peer.gid, .sgid_index = gid_index_, .hop_limit = 64},
                                     .dlid = peer.lid,
                                     .is_global = address_.link_layer == IBV_LINK_LAYER_ETHERNET,
                                     .port_num = kPort},
                         .min_rnr_timer = kRnrDelay,
                         .port_num = kPort,
                         .timeout = kAckTimeout,
                         .retry_cnt = kRetries,
                         .rnr_retry = kForEver};
  const auto move_to = [&](ibv_qp_state state, int fields) {
    attributes.qp_state = state;
    check(ibv_modify_qp(peers_.at(rank).qp.get(), &attributes, IBV_QP_STATE | fields),
          "connect a queue pair");
  };
  move_to(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
  move_to(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                           IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
  move_to(IBV_QPS_RTS,
          IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC);
}

void Verbs::forget(GpuId rank) {
  if (const auto peer = peers_.find(rank); peer != peers_.end()) peer->second.forgotten = true;
}

void Verbs::probe() {
  for (const auto& [rank, peer] : peers_) {
    if (peer.in_flight == 0 && !peer.forgotten) post_send(rank, kNoBuffer, 0);
  }
}

bool Verbs::is_delivered() const {
  return std::all_of(peers_.begin(), peers_.end(),
                     [](const auto& entry) { return entry.second.in_flight == 0 || entry.second.forgotten; });
}

void Verbs::post_receive(std::uint64_t index) {
  ibv_sge place{reinterpret_cast<std::uintptr_t>(buffer(index)), link::kMaxFrameBytes, mr_->lkey};
  ibv_recv_wr request{.wr_id = index, .sg_list = &place, .num_sge = 1}, *refused = nullptr;
  check(ibv_post_srq_recv(srq_.get(), &request, &refused), "post a receive");
}

void Verbs::post_send(GpuId to, std::uint64_t index, std::size_t bytes) {
  const bool is_probe = index == kNoBuffer;
  ibv_sge place{is_probe ? 0 : reinterpret_cast<std::uintptr_t>(buffer(index)),
                static_cast<std::uint32_t>(bytes), mr_->lkey};
  ibv_send_wr request{.wr_id = std::uint64_t{to} << 16 | index,
                      .sg_list = &place,
                      .num_sge = is_probe ? 0 : 1,
                      .opcode = is_probe ? IBV_WR_RDMA_WRITE : IBV_WR_SEND};
  ibv_send_wr* refused = nullptr;
  Peer& peer = peers_.at(to);
  check(ibv_post_send(peer.qp.get(), &request, &refused), "post a send");
  ++peer.in_flight;
}

bool Verbs::try_send(GpuId to, link::FrameType type, Bytes fields, Bytes data) {
  if (free_buffers_.empty() || peers_.at(to).in_flight == kMostInFlight) return false;
  const std::uint64_t index = free_buffers_.back();
  free_buffers_.pop_back();
  const link::Fields header = link::header_of(type, own_rank_, to, fields.size() + data.size());
  std::uint8_t* end = buffer(index);
  for (const Bytes part : {header.bytes(), fields, data}) end = std::copy(part.begin(), part.end(), end);
  post_send(to, index, end - buffer(index));
  return true;
}

bool Verbs::poll(const Receiver& receive) {
  std::array<ibv_wc, 16> completions;
  bool moved = false;
  for (int count = completions.size(); count == std::ssize(completions) && !moved;) {
    count = ibv_poll_cq(cq_.get(), completions.size(), completions.data());
    if (count < 0) check(EIO, "reach the adapter, whose lab may be down");
    for (const ibv_wc& completion : std::span(completions).first(count)) {
      moved |= (completion.wr_id & kNoBuffer) != kNoBuffer;
      complete(completion, receive);
    }
  }
  return moved;
}

void Verbs::complete(const ibv_wc& completion, const Receiver& receive) {
  const std::uint64_t index = completion.wr_id & kNoBuffer;
  if (index < kReceiveBuffers) {
    if (link::Frame frame; completion.status == IBV_WC_SUCCESS &&
                           parse_frame({buffer(index), completion.byte_len}, frame) == link::Flaw::kNone) {
      receive(frame);
    }
    return post_receive(index);
  }
  const auto rank = static_cast<GpuId>(completion.wr_id >> 16);
  Peer& peer = peers_.at(rank);
  --peer.in_flight;
  if (index != kNoBuffer) free_buffers_.push_back(index);
  if (completion.status == IBV_WC_SUCCESS || peer.forgotten) return;
  throw JobError(
      JobError::Cause::kRemote,
      fmt::format(
          "RDMA from rank {} to rank {} failed ({}), so a link between them may be down; see `cnuas why`",
          own_rank_, rank, ibv_wc_status_str(completion.status)));
}

void Verbs::prepare(link::Sleep& sleep) {
  sleep.descriptors.push_back({channel_->fd, POLLIN, 0});
  ibv_cq* queue = nullptr;
  void* unused = nullptr;
  if (armed_ && ibv_get_cq_event(channel_.get(), &queue, &unused) != 0) return;
  if (armed_) ibv_ack_cq_events(queue, 1);
  check(ibv_req_notify_cq(cq_.get(), 0), "ask for notification");
  armed_ = true;
  // What completed before this brings no event.
  sleep.no_longer_than({});
}

}  // namespace cnuas::gpu::ccl
