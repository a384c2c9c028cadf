#include "registered.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace pinning_check {

using verbs_check::require;

char* map_pages(std::size_t size, void* at, int flags, int fd) {
  void* pages = mmap(at, size, kReadWrite, flags | (at != nullptr ? MAP_FIXED : 0), fd, 0);
  require(pages == MAP_FAILED ? errno : 0, "mmap");
  return static_cast<char*>(pages);
}

int make_file(std::size_t size, char filling) {
  const int fd = memfd_create("pinning", MFD_CLOEXEC);
  const std::string text(size, filling);
  require(::write(fd, text.data(), size) < 0 ? errno : 0, "writing a file");
  return fd;
}

std::string run_of(std::size_t size, char byte) {
  return std::to_string(size) + " " + (byte != 0 ? byte : '0');
}

std::string runs_in(const void* bytes, std::size_t size) {
  std::string runs;
  for (std::string_view rest(static_cast<const char*>(bytes), size); !rest.empty() && runs.size() < 200;) {
    const std::size_t length = std::min(rest.find_first_not_of(rest[0]), rest.size());
    runs += (runs.empty() ? "" : ", ") + run_of(length, rest[0]);
    rest.remove_prefix(length);
  }
  return runs;
}

Peer::Peer() : peer_(0, {.memory_size = 4 * kSize}), owner_(0, {.memory_size = kPage}) {
  require(peer_.connect(owner_.address()), "connecting");
  require(owner_.connect(peer_.address()), "connecting");
}

ibv_mr* Peer::register_old(void* memory, std::size_t size) {
  return require(ibv_reg_mr(owner_.pd, std::memset(memory, 'o', size), size, verbs_check::kAllRights),
                 "ibv_reg_mr");
}

void Peer::start(ibv_wr_opcode opcode, const ibv_mr* region, char filling) {
  std::memset(peer_.memory.data(), filling, region->length);
  peer_.peer.memory = reinterpret_cast<std::uint64_t>(region->addr);
  peer_.peer.rkey = region->rkey;
  require(peer_.post(opcode, static_cast<std::uint32_t>(region->length)), "ibv_post_send");
}

std::string Peer::finish() { return ibv_wc_status_str(peer_.next_completion().status); }

std::string Peer::what_arrived(const std::string& status, const ibv_mr* region) {
  return status == kSuccess ? runs_in(peer_.memory.data(), region->length) : status;
}

std::string Peer::write(const ibv_mr* region, char filling) {
  start(IBV_WR_RDMA_WRITE, region, filling);
  return finish();
}

std::string Peer::read(const ibv_mr* region) {
  start(IBV_WR_RDMA_READ, region, '?');
  return what_arrived(finish(), region);
}

std::string Peer::send(const ibv_mr* region) {
  const auto length = static_cast<std::uint32_t>(region->length);
  std::memset(peer_.memory.data(), '?', length);
  require(peer_.post_receive(length), "ibv_post_recv");
  ibv_sge piece{reinterpret_cast<std::uint64_t>(region->addr), length, region->lkey};
  ibv_send_wr request{
      .sg_list = &piece, .num_sge = 1, .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED};
  ibv_send_wr* refused = nullptr;
  require(ibv_post_send(owner_.qp, &request, &refused), "ibv_post_send");
  const std::string status = ibv_wc_status_str(owner_.next_completion().status);
  return what_arrived(status == kSuccess ? finish() : status, region);
}

}  // namespace pinning_check
