// One end of a connection, through the system's libibverbs and nothing of ours.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

namespace verbs_check {

// Throws std::system_error for a null result or an error number.
void require(int error, const char* call);
template <typename Object>
Object* require(Object* made, const char* call) {
  require(made == nullptr ? errno : 0, call);
  return made;
}

struct Options {
  ibv_qp_type type = IBV_QPT_RC;
  std::uint32_t depth = 16;
  std::uint32_t cq_depth = 256;
  bool shared_receives = false;
  std::size_t memory_size = 1 << 20;
};

struct Address {
  ibv_gid gid{};
  std::uint16_t lid = 0;
  std::uint32_t qp = 0;
  std::uint32_t rkey = 0;
  std::uint64_t memory = 0;
};

inline constexpr int kAllRights = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
                                  IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND;

// Its memory starts out random. Destroying it only closes the device, as a careless program would.
struct Endpoint {
  Endpoint(int device, const Options& chosen);
  ~Endpoint();
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;

  Address address() const;
  ibv_ah_attr route_to(const Address& other) const;
  // Gives the error of the first ibv_modify_qp that fails.
  using Change = std::function<void(ibv_qp_attr&)>;
  int connect(const Address& other, const Change& change = {}, ibv_qp_state last = IBV_QPS_RTS);

  ibv_sge buffer(std::size_t offset, std::uint32_t length) const;
  // Both give the error of the post. `flags` are flipped from IBV_SEND_SIGNALED alone.
  int post(ibv_wr_opcode opcode, std::uint32_t length, std::size_t local = 0, std::size_t remote = 0,
           int flags = 0);
  int post_receive(std::uint32_t length, std::size_t offset = 0);

  // These throw if nothing comes for ten seconds.
  ibv_wc next_completion() const;
  ibv_event_type next_event() const;

  std::vector<std::uint8_t> at(std::size_t offset, std::size_t length) const;

  Options options;
  std::span<std::uint8_t> memory;
  ibv_context* context = nullptr;
  ibv_pd* pd = nullptr;
  ibv_mr* region = nullptr;
  ibv_comp_channel* channel = nullptr;
  ibv_cq_ex* extended_cq = nullptr;
  ibv_cq* cq = nullptr;  // the same queue
  ibv_srq* srq = nullptr;
  ibv_qp* qp = nullptr;
  Address peer;
  std::uint64_t next_id = 0;
};

// The blade's two adapters, connected through the switch.
struct Pair {
  explicit Pair(const Options& options = {});

  Endpoint a;
  Endpoint b;
};

bool becomes_readable(int fd, int milliseconds);

}  // namespace verbs_check
