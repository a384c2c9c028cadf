#pragma once

#include "rdma/nic/test_bench.h"
#include "target.h"

namespace cnuas::fuzz {

// Leaves only the middle of a test node's memory writable. What lies before it is registered for reading.
class GuardedMemory {
 public:
  static constexpr std::uint32_t kFirst = 512, kLength = 4096, kTotal = kFirst + kLength + 512;

  explicit GuardedMemory(rdma::test::Node& node) : memory_(node.memory), before_(memory_->bytes) {
    node.nic.deregister_region(node.key);
    node.key = node.register_region(kFirst, kLength, rdma::test::kAllRights);
    node.register_region(0, kFirst, IBV_ACCESS_REMOTE_READ | IBV_ACCESS_MW_BIND);
  }

  bool is_untouched_outside() const {
    const Bytes now = memory_->bytes, then = before_;
    return std::ranges::equal(now.first(kFirst), then.first(kFirst)) &&
           std::ranges::equal(now.subspan(kFirst + kLength), then.subspan(kFirst + kLength));
  }

 private:
  std::shared_ptr<rdma::test::Memory> memory_;
  Buffer before_;
};

inline rdma::test::Options choose_options(Input& input) {
  return {.type = input.pick({IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD}),
          .link_layer = input.pick({rdma::LinkLayer::kEthernet, rdma::LinkLayer::kInfiniBand}),
          .gid_index = input.pick<std::uint8_t>({1, 0}),
          .mtu = IBV_MTU_256,
          .first_psn = input.pick({0U, 0xFF'FFFCU}),
          .retry_count = 2,
          .rnr_retry = 2,
          .rd_atomic = 2,
          .shared_receives = input.one_in(4),
          .connect = false,
          .memory_size = GuardedMemory::kTotal};
}

}  // namespace cnuas::fuzz
