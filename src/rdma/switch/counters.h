#pragma once

#include "base/counters.h"

namespace cnuas::rdma {

enum class SwitchCounter : std::uint8_t {
  kRxFrames,
  kRxBytes,
  kTxFrames,
  kTxBytes,
  kFloodedFrames,
  kMirroredFrames,
  kLinkDowned,
  kCreditWaits,
  kPausesSent,
  kPausesReceived,
  kEcnMarked,
  // Every counter from here on is a reason for dropping a frame. These count where it arrived:
  kDropMalformed,
  kDropOversized,
  kDropWrongLinkLayer,
  kDropBadSource,
  kDropLinkLocal,
  kDropNotInVlan,
  kDropBlocked,
  kDropSamePort,
  kDropBadVcrc,
  kDropPortNotActive,
  kDropNoRoute,
  kDropLooping,
  kDropBadPKeyIn,
  kDropBadManagement,
  // and these where it would have left:
  kDropLinkDown,
  kDropExitNotActive,
  kDropBadPKeyOut,
  kDropNoLane,
  kDropLifetime,
  kDropQueueFull,
  kDropNoHeadroom,
  kDropClientStalled,
  kCount,
};

using SwitchCounters = Counters<SwitchCounter>;

}  // namespace cnuas::rdma

template <>
inline constexpr auto cnuas::kCounterTable<cnuas::rdma::SwitchCounter> = [] {
  using enum rdma::SwitchCounter;
  return counter_table<rdma::SwitchCounter>({
      {kRxFrames, "rx_frames", "frames received"},
      {kRxBytes, "rx_bytes", "bytes received"},
      {kTxFrames, "tx_frames", "frames sent"},
      {kTxBytes, "tx_bytes", "bytes sent"},
      {kFloodedFrames, "flooded_frames",
       "frames received for a group or an unknown address, and sent to every port"},
      {kMirroredFrames, "mirrored_frames", "frames copied to the console port"},
      {kLinkDowned, "link_downed", "times that the link went down"},
      {kCreditWaits, "credit_waits", "InfiniBand frames that waited here until the peer had room"},
      {kPausesSent, "pauses_sent", "PFC frames sent, to pause the peer or to let it resume"},
      {kPausesReceived, "pauses_received", "PFC frames received"},
      {kEcnMarked, "ecn_marked", "frames marked as having met congestion here"},
      {kDropMalformed, "drop_malformed", "too short for its headers, or not as long as they say"},
      {kDropOversized, "drop_oversized", "longer than the largest frame"},
      {kDropWrongLinkLayer, "drop_wrong_link_layer", "InfiniBand on an Ethernet-only port"},
      {kDropBadSource, "drop_bad_source", "the source address is a group or zero"},
      {kDropLinkLocal, "drop_link_local", "for 01:80:c2:00:00:0x, which no bridge forwards"},
      {kDropNotInVlan, "drop_not_in_vlan", "the port is not in the frame's VLAN"},
      {kDropBlocked, "drop_blocked", "the port is blocked, to break a loop or because it mirrors others"},
      {kDropSamePort, "drop_same_port", "the destination lies behind the port on which the frame came"},
      {kDropBadVcrc, "drop_bad_vcrc", "the VCRC is wrong"},
      {kDropPortNotActive, "drop_port_not_active", "no subnet manager has made this port active"},
      {kDropNoRoute, "drop_no_route", "the forwarding table has no port for the destination LID"},
      {kDropLooping, "drop_looping", "the forwarding tables send it round in circles"},
      {kDropBadPKeyIn, "drop_bad_pkey_in", "its P_Key is not in the table of the port on which it came"},
      {kDropBadManagement, "drop_bad_management",
       "a management packet that the switch cannot answer or pass on"},
      {kDropLinkDown, "drop_link_down", "it should have left here, but the link is down"},
      {kDropExitNotActive, "drop_exit_not_active",
       "it should have left here, but no subnet manager has made the port active"},
      {kDropBadPKeyOut, "drop_bad_pkey_out",
       "it should have left here, but its P_Key is not in the port's table"},
      {kDropNoLane, "drop_no_lane", "it should have left here, but its service level is mapped to VL 15"},
      {kDropLifetime, "drop_lifetime", "it waited here too long for the peer to have room"},
      {kDropQueueFull, "drop_queue_full", "it should have left here, but the queue for its priority is full"},
      {kDropNoHeadroom, "drop_no_headroom",
       "it should have left here, but its sender has gone on sending though paused"},
      {kDropClientStalled, "drop_client_stalled", "the client on this port's socket is not reading"},
  });
}();
