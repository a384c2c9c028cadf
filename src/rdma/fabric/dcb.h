// Data centre bridging on one Ethernet port: its rate, its queues, PFC (802.1Qbb), ETS (802.1Qaz) and ECN.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "base/units.h"

namespace cnuas::rdma {

inline constexpr unsigned kPriorities = 8;
using PrioritySet = std::uint8_t;  // bit N for priority N
constexpr PrioritySet only(unsigned priority) { return static_cast<PrioritySet>(1U << priority); }

// Percentages that add up to 100, or all zeros. A priority with none is strict.
using EtsShares = std::array<std::uint8_t, kPriorities>;

struct Dcb {
  BitRate rate;                          // zero if the port is not shaped
  ByteSize queue = ByteSize::kib(1024);  // for each priority without PFC
  PrioritySet pfc = 0;
  ByteSize pause =
      ByteSize::kib(256);  // of one priority, that came in here and still wait to leave the switch
  EtsShares ets{};
  PrioritySet ecn = 0;
  ByteSize ecn_min = ByteSize::kib(32);
  ByteSize ecn_max = ByteSize::kib(512);
  double ecn_probability = 0.1;  // at ecn_max; above it, every packet is marked
  bool dcqcn = false;            // for the adapter on this port

  // Without a rate or pauses nothing ever waits, so the other settings have nothing to act on.
  bool has_queues() const { return !rate.is_zero() || pfc != 0; }
  bool operator==(const Dcb&) const = default;
};

template <typename Target>
struct Setting;
const std::vector<Setting<Dcb>>& dcb_settings();
// Throws InputError for settings that contradict one another.
void check_dcb(const Dcb& dcb);

// These give what dcb_settings() take: "2.5Gb/s", "3,4" and "3:70,4:30", or "none".
std::string rate_text(BitRate rate);
std::string priorities_text(PrioritySet priorities);
std::string shares_text(const EtsShares& shares);

}  // namespace cnuas::rdma
