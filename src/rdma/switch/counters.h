#pragma once

#include <array>
#include <cstdint>
#include <string_view>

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
};

inline constexpr std::size_t kSwitchCounterCount =
    static_cast<std::size_t>(SwitchCounter::kDropClientStalled) + 1;

constexpr bool is_drop(SwitchCounter counter) { return counter >= SwitchCounter::kDropMalformed; }
std::string_view name_of(SwitchCounter counter);     // "drop_malformed"
std::string_view meaning_of(SwitchCounter counter);  // in words

class SwitchCounters {
 public:
  std::uint64_t operator[](SwitchCounter counter) const { return values_[static_cast<std::size_t>(counter)]; }
  void add(SwitchCounter counter, std::uint64_t amount = 1) {
    values_[static_cast<std::size_t>(counter)] += amount;
  }
  std::uint64_t drops() const;

 private:
  std::array<std::uint64_t, kSwitchCounterCount> values_{};
};

}  // namespace cnuas::rdma
