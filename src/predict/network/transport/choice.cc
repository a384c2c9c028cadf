#include "predict/network/transport/choice.h"

#include <algorithm>

#include "base/error.h"
#include "predict/network/router.h"

namespace cnuas::predict {
namespace {

// Room for five switches' reports of 8 bytes, and their count, as in HPCC's own simulator.
constexpr std::uint32_t kTelemetryBytes = 42;
constexpr std::uint32_t kHpccAckBytes = 50 + kTelemetryBytes;
constexpr std::uint32_t kUltraEthernetHeaderBytes = 64;

Duration longest_round_trip(const Topology& topology, const NetworkSettings& network) {
  return std::max(1ns, Duration(Router(topology).longest_round_trip(network.largest_payload())));
}

void use_hpcc(const Topology& topology, NetworkSettings& network) {
  if (network.routing != Routing::kEcmp)
    throw InputError(
        "HPCC compares the switches' reports in successive packets, which must keep to one path; use "
        "routing=ecmp, or the transport nscc or dcqcn-sr with routing={}",
        kRoutingNames[static_cast<std::size_t>(network.routing)]);
  const Duration round_trip = longest_round_trip(topology, network);
  for (Transport& transport : network.transports) {
    if (transport.window_bytes == 0)
      throw InputError(
          "HPCC measures queues against its window, and so needs one; set HAS_WIN=1, or remove "
          "window_bytes = 0");
    transport.rate_control = RateControl::kHpcc;
    transport.header_bytes = kHeaderBytes + kTelemetryBytes;
    transport.ack_bytes = std::max(transport.ack_bytes, kHpccAckBytes);
    transport.base_round_trip = round_trip;
  }
  network.telemetry = true;
}

void use_nscc(const Topology& topology, NetworkSettings& network, const NsccChoice& nscc) {
  if (nscc.ecn_min > nscc.ecn_max)
    throw InputError("nscc.ecn_min is {}, which is above nscc.ecn_max, {}; lower it", nscc.ecn_min,
                     nscc.ecn_max);
  const Duration round_trip = longest_round_trip(topology, network);
  const Duration queue_time(static_cast<Nanos>(static_cast<double>(round_trip.count()) * nscc.queue_bdps));
  std::uint8_t data_class = 0;
  for (const Transport& transport : network.transports)
    data_class = std::max(data_class, transport.traffic_class);
  const std::uint8_t header_class = std::min<std::uint8_t>(data_class + 1, kMaxTrafficClass);
  for (Transport& transport : network.transports) {
    transport.rate_control = RateControl::kNscc;
    transport.header_bytes = kUltraEthernetHeaderBytes;
    transport.ack_bytes = std::max(transport.ack_bytes, kUltraEthernetHeaderBytes);
    transport.ack_class = header_class;
    transport.dcqcn.cnp_interval = 0ns;
    transport.base_round_trip = round_trip;
    transport.nscc_target_delay = nscc.target_delay.value_or(round_trip * 3 / 4);
    // As in htsim, a packet may wait in six full queues.
    if (transport.retransmit_timeout == 0ns)
      transport.retransmit_timeout =
          nscc.retransmit_timeout.value_or(std::max<Duration>(15us, 2 * round_trip) + 6 * queue_time);
  }
  network.pfc = false;
  network.trimming = {queue_time, header_class};
  for (const Link& link : topology.links) {
    const auto queue = static_cast<double>(network.trimmed_above(link.rate));
    network.ecn_by_rate[link.rate] = {static_cast<std::int64_t>(queue * nscc.ecn_min),
                                      static_cast<std::int64_t>(queue * nscc.ecn_max), 1};
  }
}

}  // namespace

void use_transport(TransportKind kind, const Topology& topology, NetworkSettings& network,
                   const NsccChoice& nscc) {
  if (kind == TransportKind::kDcqcn) return;
  for (Transport& transport : network.transports) {
    if (transport.ack_every_packets != 1)
      throw InputError(
          "the transport {} needs an answer to every packet; remove ack_every_packets, or use dcqcn",
          kTransportNames[static_cast<std::size_t>(kind)]);
    if (kind != TransportKind::kHpcc) transport.recovery = Recovery::kSelectiveRepeat;
  }
  if (kind == TransportKind::kHpcc) use_hpcc(topology, network);
  if (kind == TransportKind::kNscc) use_nscc(topology, network, nscc);
}

}  // namespace cnuas::predict
