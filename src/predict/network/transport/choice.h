// The transports that users choose among, and what each needs of the NICs and the switches.
#pragma once

#include "predict/network/settings.h"

namespace cnuas::predict {

enum class TransportKind : std::uint8_t { kDcqcn, kDcqcnSelectiveRepeat, kHpcc, kNscc };
inline const std::vector<std::string_view> kTransportNames = {"dcqcn", "dcqcn-sr", "hpcc", "nscc"};

// What is unset follows from the fabric's longest round trip.
struct NsccChoice {
  std::optional<Duration> target_delay;
  std::optional<Duration> retransmit_timeout;
  double queue_bdps = 1;  // at which a port trims, in its rate times that round trip
  double ecn_min = 0.2;   // of that queue
  double ecn_max = 0.8;
};

// Gives all of the network's traffic this transport. The routing must be set. Refuses what cannot work with
// it.
void use_transport(TransportKind kind, const Topology& topology, NetworkSettings& network,
                   const NsccChoice& nscc = {});

}  // namespace cnuas::predict
