#pragma once

#include <array>
#include <cstdint>
#include <string_view>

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
};

inline constexpr std::size_t kNicCounterCount = static_cast<std::size_t>(NicCounter::kDropRemoteAccess) + 1;

constexpr bool is_drop(NicCounter counter) { return counter >= NicCounter::kDropLinkDown; }
std::string_view name_of(NicCounter counter);     // "drop_bad_icrc"
std::string_view meaning_of(NicCounter counter);  // in words

class NicCounters {
 public:
  std::uint64_t operator[](NicCounter counter) const { return values_[static_cast<std::size_t>(counter)]; }
  void add(NicCounter counter, std::uint64_t amount = 1) {
    values_[static_cast<std::size_t>(counter)] += amount;
  }

 private:
  std::array<std::uint64_t, kNicCounterCount> values_{};
};

}  // namespace cnuas::rdma
