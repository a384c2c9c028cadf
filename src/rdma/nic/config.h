// What an adapter is, as opposed to what it is doing.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <string>
#include <vector>

#include "rdma/wire/address.h"

namespace cnuas::rdma {

// A lab file may set each of these from 1 (0 for inline data and SRQs) up to its value in kHighestLimits.
struct NicLimits {
  std::uint32_t max_qp = 65536;
  std::uint32_t max_qp_wr = 16384;
  std::uint32_t max_sge = 32;
  std::uint32_t max_inline_data = 512;
  std::uint32_t max_cq = 65536;
  std::uint32_t max_cqe = (1 << 20) - 1;
  std::uint32_t max_mr = 1 << 20;  // regions and windows together
  std::uint32_t max_pd = 65536;
  std::uint32_t max_ah = 1 << 20;
  std::uint32_t max_srq = 16384;
  std::uint32_t max_srq_wr = 32767;
  std::uint32_t max_rd_atomic = 16;
};

inline constexpr NicLimits kHighestLimits{.max_qp_wr = 65535,
                                          .max_sge = 64,
                                          .max_inline_data = 4096,
                                          .max_cqe = (1 << 22) - 1,
                                          .max_srq_wr = 65535,
                                          .max_rd_atomic = 128};

// The same as current hardware. At the smallest MTU a message this long takes a quarter of all PSNs.
inline constexpr std::uint32_t kMaxMessageLength = 1 << 30;
// Adapters have a shortest timeout. Ours, 16.8 ms, gives a peer outside the lab some time to get a core.
inline constexpr std::uint8_t kShortestAckTimeout = 12;
inline constexpr std::uint32_t kMaxGroups = 8192;
inline constexpr std::uint32_t kMaxQpsPerGroup = 256;

struct NicConfig {
  LinkLayer link_layer = LinkLayer::kEthernet;
  MacAddress mac;          // on either link layer, the GUID is its EUI-64
  std::uint32_t ipv4 = 0;  // host order
  ibv_mtu mtu = IBV_MTU_4096;
  NicLimits limits;
  std::string description;  // the node description: "a0 rxe0"
};

// Our own identity. The vendor id is a locally administered OUI, so it can be no manufacturer's.
inline constexpr std::uint32_t kVendorId = 0x02'C0A5;
inline constexpr std::uint16_t kNicDeviceId = 0x0001;

// What a subnet manager sets through the adapter's agent. On Ethernet only the state ever changes.
struct PortSettings {
  ibv_port_state state = IBV_PORT_DOWN;
  Lid lid = Lid::kNone;
  std::uint8_t lmc = 0;
  Lid sm_lid = Lid::kNone;
  std::uint8_t sm_sl = 0;
  std::uint8_t subnet_timeout = 0;
  std::uint64_t gid_prefix = kLinkLocalPrefix;
  std::uint32_t capability_mask = 0;
  ibv_mtu active_mtu = IBV_MTU_4096;
  std::vector<std::uint16_t> pkeys;  // its length is fixed
  std::array<std::uint8_t, 16> sl_to_vl{};
};

}  // namespace cnuas::rdma
