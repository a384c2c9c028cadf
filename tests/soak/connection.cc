#include "connection.h"

#include <poll.h>
#include <sys/mman.h>

#include <system_error>

namespace soak {
namespace {

constexpr int kQueueDepth = 4096;
constexpr std::size_t kMargin = 64;
// From this size on, malloc maps each block and free unmaps it.
constexpr std::size_t kMappedBlock = 33 << 20;

void require_verb(int error, const char* call) {
  if (error != 0) throw std::system_error(error, std::generic_category(), call);
}

MutableBytes map_zeros(std::size_t size) {
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(pages == MAP_FAILED, "mmap");
  return {static_cast<std::uint8_t*>(pages), size};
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
    : id_(id),
      number_(number),
      longest_(longest),
      memory_(map_zeros(kAreas * (kMaxOffset + longest + 2 * kMargin))) {
  region_ = ibv_reg_mr(id->pd, memory_.data(), memory_.size(),
                       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE);
  require(region_ == nullptr, "ibv_reg_mr");
}

Connection::~Connection() {
  munmap(memory_.data(), memory_.size());  // first, while the peer may still be writing
  rdma_destroy_qp(id_);
  freed_region_.reset();
  ibv_dereg_mr(region_);
  rdma_destroy_id(id_);
}

std::uint64_t Connection::offset_of(Area area) const { return area * memory_.size() / kAreas + kMargin; }

ibv_sge Connection::buffer_in(Area area, std::uint32_t offset, std::uint32_t size) const {
  return {reinterpret_cast<std::uint64_t>(region_->addr) + offset_of(area) + offset, size, region_->lkey};
}

Window Connection::window() {
  return {buffer_in(kSource, 0, 0).addr, buffer_in(kLanding, 0, 0).addr, region_->rkey};
}

void Connection::move_memory() {
  const MutableBytes place = map_zeros(memory_.size());
  require(mremap(memory_.data(), memory_.size(), place.size(), MREMAP_MAYMOVE | MREMAP_FIXED, place.data()) ==
              MAP_FAILED,
          "mremap");
  memory_ = place;
}

void Connection::write_from_freed_block(const Piece& piece, const Window& theirs) {
  next_block_.reset();
  auto block = std::make_unique_for_overwrite<std::uint8_t[]>(kMappedBlock);
  std::ranges::copy(bytes_for(piece, 0), block.get());
  freed_region_.reset(ibv_reg_mr(id_->pd, block.get(), piece.size, 0));
  require(!freed_region_, "ibv_reg_mr");
  block.reset();
  next_block_ = std::make_unique_for_overwrite<std::uint8_t[]>(kMappedBlock);
  std::fill_n(next_block_.get(), piece.size, 0);
  post({.opcode = IBV_WR_RDMA_WRITE, .wr = {.rdma = {theirs.landing + piece.offset, theirs.rkey}}},
       {reinterpret_cast<std::uint64_t>(freed_region_->addr), piece.size, freed_region_->lkey});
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
  ibv_sge buffer = buffer_in(kInbox, 0, kMaxOffset + longest_);
  ibv_recv_wr request{.wr_id = number_, .sg_list = &buffer, .num_sge = 1}, *refused = nullptr;
  require_verb(ibv_post_recv(id_->qp, &request, &refused), "ibv_post_recv");
}

void Connection::post(ibv_send_wr request, ibv_sge buffer) {
  request.wr_id = number_;
  request.sg_list = &buffer;
  request.num_sge = 1;
  ibv_send_wr* refused = nullptr;
  require_verb(ibv_post_send(id_->qp, &request, &refused), "ibv_post_send");
}

void Connection::send(const Order& order, std::uint32_t payload) {
  std::memcpy(start_of(kOutbox), &order, sizeof order);
  post({.opcode = IBV_WR_SEND}, buffer_in(kOutbox, 0, std::uint32_t{sizeof order} + payload));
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
       buffer_in(writes ? kSource : kLanding, piece.offset, piece.size));
}

}  // namespace soak
