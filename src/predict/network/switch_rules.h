// A switch's rules for ECN, its shared buffer and PFC, which are SimAI's. They are functions of plain
// integers, and know nothing of how the engine orders its work.
#pragma once

#include <algorithm>

#include "predict/network/chance.h"
#include "predict/network/settings.h"

namespace cnuas::predict {

struct MarkingRule {
  static constexpr std::int64_t kNever = std::numeric_limits<std::int64_t>::max();

  std::int64_t kmin_bytes = kNever;
  std::int64_t kmax_bytes = kNever;
  Fraction pmax;

  // For a packet that leaves more than Kmin behind it in the queue.
  constexpr bool marks(std::int64_t behind, std::uint64_t random) const {
    return behind > kmax_bytes ||
           static_cast<__uint128_t>(Fraction::drawn(random).units()) * (kmax_bytes - kmin_bytes) <
               static_cast<__uint128_t>(pmax.units()) * (behind - kmin_bytes);
  }
  auto operator<=>(const MarkingRule&) const = default;
};

// What a switch holds of the packets of one class that came in by one port.
struct Account {
  std::int64_t held = 0;
  std::int64_t in_headroom = 0;  // the part of `held` that came in above the threshold
  bool pausing = false;          // the peer

  static constexpr std::int64_t shared_part(std::int64_t bytes) {
    return std::max<std::int64_t>(0, bytes - kPortReserveBytes);
  }
  constexpr std::int64_t shared_use() const { return shared_part(held - in_headroom); }
};

// In each of these, `free` is what is left of the switch's shared pool.
struct BufferRule {
  std::int64_t headroom_bytes = 0;
  std::uint8_t threshold_shift = 0;
  bool sends_pfc = false;
  // NVLink loses nothing. Where SimAI's NVSwitch would drop, and no sooner, this one holds its peer back.
  bool pauses_in_place_of_dropping = false;

  constexpr bool overflows(const Account& account, std::int64_t free, std::int64_t bytes) const {
    return account.shared_use() + bytes > free >> threshold_shift &&
           account.in_headroom + bytes > headroom_bytes;
  }

  constexpr void charge(Account& account, std::int64_t& free, std::int64_t bytes) const {
    account.pausing |= pauses_in_place_of_dropping && overflows(account, free, bytes);
    const std::int64_t used = account.shared_use();
    account.held += bytes;
    if (account.held - account.in_headroom - kPortReserveBytes > free >> threshold_shift)
      account.in_headroom += bytes;
    free -= account.shared_use() - used;
    account.pausing |=
        sends_pfc && (account.in_headroom > 0 || account.shared_use() >= free >> threshold_shift);
  }

  constexpr void release(Account& account, std::int64_t& free, std::int64_t bytes) const {
    const std::int64_t used = account.shared_use();
    account.held -= bytes;
    account.in_headroom -= std::min(bytes, account.in_headroom);
    free += used - account.shared_use();
    if (account.in_headroom == 0 &&
        (account.shared_use() == 0 || account.shared_use() + kResumeOffsetBytes <= free >> threshold_shift))
      account.pausing = false;
  }

  auto operator<=>(const BufferRule&) const = default;
};

}  // namespace cnuas::predict
