#include "connection.h"

#include <poll.h>

#include <system_error>

namespace soak {
namespace {

constexpr int kQueueDepth = 4096;
constexpr std::size_t kMargin = 64;

void require_verb(int error, const char* call) {
  if (error != 0) throw std::system_error(error, std::generic_category(), call);
}

// No byte is zero, so one that did not arrive always shows. It has `margin` zeros on each side.
std::vector<std::uint8_t> bytes_for(const Piece& piece, std::size_t margin) {
  std::vector<std::uint8_t> bytes(margin + piece.size + sizeof(std::uint64_t));
  RandomStream random(piece.key);
  for (std::size_t at = 0; at < piece.size; at += sizeof(std::uint64_t)) {
    const std::uint64_t word = random.next() | 0x0101'0101'0101'0101;
    std::memcpy(&bytes[margin + at], &word, sizeof word);
  }
  bytes.resize(margin + piece.size);
  bytes.resize(2 * margin + piece.size);
  return bytes;
}

}  // namespace

ibv_cq* Completions::queue(ibv_context* device) {
  if (queue_ != nullptr) return queue_;
  ibv_comp_channel* channel = ibv_create_comp_channel(device);
  require(channel == nullptr, "ibv_create_comp_channel");
  queue_ = ibv_create_cq(device, kQueueDepth, nullptr, channel, 0);
  require(queue_ == nullptr, "ibv_create_cq");
  require_verb(ibv_req_notify_cq(queue_, 0), "ibv_req_notify_cq");
  return queue_;
}

std::optional<ibv_wc> Completions::next(const Channel& channel) {
  for (;;) {
    ibv_wc completion{};
    const int count = queue_ != nullptr ? ibv_poll_cq(queue_, 1, &completion) : 0;
    require_verb(std::max(-count, 0), "ibv_poll_cq");
    if (count == 1) return completion;
    std::array<pollfd, 2> watched{
        {{channel.raw->fd, POLLIN}, {queue_ != nullptr ? queue_->channel->fd : -1, POLLIN}}};
    require(poll(watched.data(), watched.size(), -1) < 0, "poll");
    if (watched[1].revents == 0) return std::nullopt;
    void* context = nullptr;
    require(ibv_get_cq_event(queue_->channel, &queue_, &context), "ibv_get_cq_event");
    ibv_ack_cq_events(queue_, 1);
    require_verb(ibv_req_notify_cq(queue_, 0), "ibv_req_notify_cq");
  }
}

Connection::Connection(rdma_cm_id* id, std::uint64_t number, std::uint32_t longest)
    : id_(id), number_(number), longest_(longest), memory_(kAreas * (kMaxOffset + longest + 2 * kMargin)) {
  region_ = ibv_reg_mr(id->pd, memory_.data(), memory_.size(),
                       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE);
  require(region_ == nullptr, "ibv_reg_mr");
}

Connection::~Connection() {
  rdma_destroy_qp(id_);
  ibv_dereg_mr(region_);
  rdma_destroy_id(id_);
}

std::uint8_t* Connection::start_of(Area area) { return &memory_[area * memory_.size() / kAreas + kMargin]; }

Window Connection::window() {
  return {reinterpret_cast<std::uint64_t>(start_of(kSource)),
          reinterpret_cast<std::uint64_t>(start_of(kLanding)), region_->rkey};
}

void Connection::lay_out(Area area, const Piece& piece) {
  std::ranges::copy(bytes_for(piece, 0), start_of(area) + piece.offset);
}

void Connection::take(const char* what, Area area, const Piece& piece) {
  const std::vector<std::uint8_t> expected = bytes_for(piece, kMargin);
  const MutableBytes place(start_of(area) + piece.offset - kMargin, expected.size());
  check_bytes(what, place, expected);
  std::ranges::fill(place, 0);
}

void Connection::post_receive() {
  ibv_sge buffer{reinterpret_cast<std::uint64_t>(start_of(kInbox)), kMaxOffset + longest_, region_->lkey};
  ibv_recv_wr request{.wr_id = number_, .sg_list = &buffer, .num_sge = 1}, *refused = nullptr;
  require_verb(ibv_post_recv(id_->qp, &request, &refused), "ibv_post_recv");
}

void Connection::post(ibv_send_wr request, const std::uint8_t* from, std::uint32_t size) {
  ibv_sge buffer{reinterpret_cast<std::uint64_t>(from), size, region_->lkey};
  request.wr_id = number_;
  request.sg_list = &buffer;
  request.num_sge = 1;
  ibv_send_wr* refused = nullptr;
  require_verb(ibv_post_send(id_->qp, &request, &refused), "ibv_post_send");
}

void Connection::send(const Order& order, std::uint32_t payload) {
  std::memcpy(start_of(kOutbox), &order, sizeof order);
  post({.opcode = IBV_WR_SEND}, start_of(kOutbox), std::uint32_t{sizeof order} + payload);
}

Order Connection::take_order() {
  Order order{};
  std::memcpy(&order, start_of(kInbox), sizeof order);
  std::memset(start_of(kInbox), 0, sizeof order);
  for (const Piece& piece : {order.sent, order.written, order.to_read}) {
    if (piece.size == 0 || piece.size > longest_ || piece.offset > kMaxOffset)
      report_wrong("an order makes no sense");
  }
  return order;
}

void Connection::transfer(ibv_wr_opcode opcode, const Piece& piece, const Window& theirs) {
  const bool writes = opcode == IBV_WR_RDMA_WRITE;
  post({.opcode = opcode,
        .wr = {.rdma = {(writes ? theirs.landing : theirs.source) + piece.offset, theirs.rkey}}},
       start_of(writes ? kSource : kLanding) + piece.offset, piece.size);
}

}  // namespace soak
