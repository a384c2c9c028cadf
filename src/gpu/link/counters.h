#pragma once

#include "base/counters.h"

namespace cnuas::gpu::link {

enum class Counter : std::uint8_t {
  kRxFrames,
  kRxBytes,
  kTxFrames,
  kTxBytes,
  kBroadcasts,
  kKeepalives,
  kOffloadedBytes,
  kPauses,
  kLinkDowned,
  // Reasons for dropping a frame.
  kDropBadLength,
  kDropBadMagic,
  kDropBadVersion,
  kDropBadType,
  kDropBadSource,
  kDropNoRoute,
  kDropBadCollective,
  kDropLinkDown,
  kDropLaneClosed,
  // The fast path keeps these in shared memory, and a report adds them.
  kFastRxBytes,
  kFastTxBytes,
  kCount,
};

}  // namespace cnuas::gpu::link

template <>
inline constexpr auto cnuas::kCounterTable<cnuas::gpu::link::Counter> = [] {
  using enum gpu::link::Counter;
  return counter_table<gpu::link::Counter>({
      {kRxFrames, "rx_frames", "frames received"},
      {kRxBytes, "rx_bytes", "bytes received"},
      {kTxFrames, "tx_frames", "frames sent"},
      {kTxBytes, "tx_bytes", "bytes sent"},
      {kBroadcasts, "broadcasts", "broadcast frames received"},
      {kKeepalives, "keepalives", "keep-alive probes received"},
      {kOffloadedBytes, "offloaded_bytes", "data that the switch reduced or gathered"},
      {kPauses, "pauses", "times that a slow receiver held up a sender here"},
      {kLinkDowned, "link_downed", "times that the port was disabled"},
      {kDropBadLength, "drop_bad_length", "under 12 bytes, over 65,536, or not as long as the header says"},
      {kDropBadMagic, "drop_bad_magic", "does not start with HL"},
      {kDropBadVersion, "drop_bad_version", "not version 1"},
      {kDropBadType, "drop_bad_type", "not one of the seven types"},
      {kDropBadSource, "drop_bad_source", "from a reserved id"},
      {kDropNoRoute, "drop_no_route", "to an id that has not been learned"},
      {kDropBadCollective, "drop_bad_collective",
       "malformed, at odds with the other members, or left by one that went away"},
      {kDropLinkDown, "drop_link_down", "to or from a disabled port"},
      {kDropLaneClosed, "drop_lane_closed", "its receiver went away first"},
      {kFastRxBytes, "fast_rx_bytes", "bytes that the accelerator sent through shared memory"},
      {kFastTxBytes, "fast_tx_bytes", "bytes that it got through shared memory"},
  });
}();
