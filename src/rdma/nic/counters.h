#pragma once

#include "base/counters.h"

namespace cnuas::rdma {

enum class NicCounter : std::uint8_t {
  // Traffic on the cable, and inside the adapter.
  kTxFrames,
  kTxBytes,
  kRxFrames,
  kRxBytes,
  kLoopbackFrames,
  // Reliable transport at work.
  kRetransmittedPackets,
  kAckTimeouts,
  kDuplicateRequests,
  kOutOfSequenceRequests,
  kSequenceNaksReceived,
  kImpliedNaks,
  kRnrNaksSent,
  kRnrNaksReceived,
  kFailedCompletions,
  kFlushedCompletions,

  // Congestion control.
  kPausesReceived,
  kMarksReceived,
  kCnpsSent,
  kCnpsReceived,
  // Every counter from here on is a reason for dropping a frame.
  kDropLinkDown,
  kDropPortNotActive,
  kDropPaused,
  kDropMalformed,
  kDropBadIcrc,
  kDropBadVcrc,
  kDropNotForUs,
  kDropNotRdma,
  kDropUnknownQp,
  kDropQpNotReady,
  kDropWrongTransport,
  kDropWrongPeer,
  kDropBadPKey,
  kDropBadQKey,
  kDropBadManagement,
  kDropNoReceive,
  kDropBrokenMessage,
  kDropStaleResponse,
  kDropRemoteAccess,
  kCount,
};

using NicCounters = Counters<NicCounter>;

}  // namespace cnuas::rdma

template <>
inline constexpr auto cnuas::kCounterTable<cnuas::rdma::NicCounter> = [] {
  using enum rdma::NicCounter;
  return counter_table<rdma::NicCounter>({
      {kTxFrames, "tx_frames", "frames sent"},
      {kTxBytes, "tx_bytes", "bytes sent"},
      {kRxFrames, "rx_frames", "frames received"},
      {kRxBytes, "rx_bytes", "bytes received"},
      {kLoopbackFrames, "loopback_frames", "frames that the adapter sent to itself"},
      {kRetransmittedPackets, "retransmitted_packets", "request packets sent again"},
      {kAckTimeouts, "ack_timeouts", "waits for an acknowledgement that ran out"},
      {kDuplicateRequests, "duplicate_requests", "request packets that had been executed already"},
      {kOutOfSequenceRequests, "out_of_sequence_requests", "request packets that came after a gap"},
      {kSequenceNaksReceived, "sequence_naks_received", "times that a peer reported a gap"},
      {kImpliedNaks, "implied_naks", "times that a READ or atomic response was found to be lost"},
      {kRnrNaksSent, "rnr_naks_sent", "requests refused for now because no receive was posted"},
      {kRnrNaksReceived, "rnr_naks_received", "times that a peer had no receive posted"},
      {kFailedCompletions, "failed_completions", "work requests that failed"},
      {kFlushedCompletions, "flushed_completions", "work requests flushed after an error"},
      {kPausesReceived, "pauses_received", "PFC frames received, to pause a priority or to let it resume"},
      {kMarksReceived, "ecn_marks_received", "packets that had met congestion on their way here"},
      {kCnpsSent, "cnps_sent", "congestion notifications sent for those"},
      {kCnpsReceived, "cnps_received", "times that a peer reported congestion"},
      {kDropLinkDown, "drop_link_down", "not sent because the link was down"},
      {kDropPortNotActive, "drop_port_not_active", "the subnet manager had not made the port active"},
      {kDropPaused, "drop_paused", "not sent because its priority was paused, and too much else was waiting"},
      {kDropMalformed, "drop_malformed", "headers or lengths made no sense"},
      {kDropBadIcrc, "drop_bad_icrc", "the invariant CRC was wrong"},
      {kDropBadVcrc, "drop_bad_vcrc", "the variant CRC was wrong"},
      {kDropNotForUs, "drop_not_for_us",
       "addressed to another adapter, or to a group that no queue pair here has joined"},
      {kDropNotRdma, "drop_not_rdma", "Ethernet traffic that nothing here takes"},
      {kDropUnknownQp, "drop_unknown_qp", "addressed to a queue pair that does not exist"},
      {kDropQpNotReady, "drop_qp_not_ready", "the queue pair was not yet in RTR, or was in error"},
      {kDropWrongTransport, "drop_wrong_transport", "the opcode was for another type of queue pair"},
      {kDropWrongPeer, "drop_wrong_peer", "the sender was not the one that the queue pair is connected to"},
      {kDropBadPKey, "drop_bad_pkey", "the partition key did not match"},
      {kDropBadQKey, "drop_bad_qkey", "the Q_Key did not match"},
      {kDropBadManagement, "drop_bad_management",
       "a management datagram with a wrong route, class or M_Key, or that was not read"},
      {kDropNoReceive, "drop_no_receive", "no receive was posted for an unreliable message"},
      {kDropBrokenMessage, "drop_broken_message",
       "part of an unreliable message was lost or had the wrong length"},
      {kDropStaleResponse, "drop_stale_response", "a response to nothing that was outstanding"},
      {kDropRemoteAccess, "drop_remote_access",
       "an unreliable WRITE or a repeated READ named memory that it may not touch"},
  });
}();
