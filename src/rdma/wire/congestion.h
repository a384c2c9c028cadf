// What congestion control reads and writes in Ethernet frames: priorities, ECN marks and PFC pause frames.
#pragma once

#include "rdma/fabric/frame.h"
#include "rdma/fabric/shaping.h"
#include "rdma/wire/address.h"

namespace cnuas::rdma {

// The low two bits of the traffic class (RFC 3168, section 5).
inline constexpr std::uint8_t kEcnMask = 3;
inline constexpr std::uint8_t kEcnCapable = 2;  // ECT(0)
inline constexpr std::uint8_t kCongestionExperienced = 3;

// The top three bits of the DSCP, which is the default of adapters and switches: DSCP 26 is priority 3.
constexpr unsigned priority_of_class(std::uint8_t traffic_class) { return traffic_class >> 5; }

// These are safe on any bytes.
// The VLAN tag's priority if it has one above 0, else that of the IP header, else 0.
unsigned priority_of(Bytes frame);
// False if the frame is not IP, or its sender is not ECN-capable. The ICRC does not cover what this changes.
bool mark_congestion(MutableBytes frame);
std::optional<PauseRequest> parse_pause(Bytes frame);

Frame emit_pause(const MacAddress& source, const PauseRequest& request);

}  // namespace cnuas::rdma
