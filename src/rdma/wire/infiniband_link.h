// The part of a native InfiniBand frame that switches deal with: the LRH in front and the VCRC behind.
#pragma once

#include "rdma/wire/crc.h"
#include "rdma/wire/packet.h"

namespace cnuas::rdma {

inline constexpr std::size_t kLrhSize = 8;
inline constexpr std::size_t kBthSize = 12;
inline constexpr std::size_t kIcrcSize = 4;
inline constexpr std::size_t kVcrcSize = 2;
inline constexpr std::uint8_t kManagementLane = 15;

// kOk means that the frame is as long as its LRH says, and holds at least the headers up to the BTH and
// both CRCs. Everything below needs that.
inline ParseResult check_lrh(Bytes frame) {
  constexpr std::size_t kSmallest = kLrhSize + kBthSize + kIcrcSize + kVcrcSize;
  if (frame.size() < kSmallest) return ParseResult::kTruncated;
  const bool is_raw_packet = (frame[1] & 2) == 0;
  if ((frame[0] & 0x0F) != 0 || is_raw_packet) return ParseResult::kBadVersion;
  const std::size_t words = load_big_endian<std::uint16_t>(&frame[4]) & 0x7FF;
  if (words * 4 + kVcrcSize != frame.size()) return ParseResult::kBadLength;
  return (frame[1] & 1) != 0 && frame.size() < kSmallest + kGrhSize ? ParseResult::kTruncated
                                                                    : ParseResult::kOk;
}

inline bool has_grh(Bytes frame) { return (frame[1] & 1) != 0; }

inline Lrh lrh_of(Bytes frame) {
  return {.virtual_lane = static_cast<std::uint8_t>(frame[0] >> 4),
          .service_level = static_cast<std::uint8_t>(frame[1] >> 4),
          .destination = load_big_endian<Lid>(&frame[2]),
          .source = load_big_endian<Lid>(&frame[6])};
}

inline std::uint16_t pkey_of(Bytes frame) {
  return load_big_endian<std::uint16_t>(&frame[kLrhSize + (has_grh(frame) ? kGrhSize : 0) + 2]);
}

inline bool vcrc_matches(Bytes frame) {
  const std::size_t covered = frame.size() - kVcrcSize;
  return crc16(frame.first(covered)) == (frame[covered] | frame[covered + 1] << 8);
}

inline void write_vcrc(MutableBytes frame) {
  const std::size_t covered = frame.size() - kVcrcSize;
  const std::uint16_t vcrc = crc16(frame.first(covered));
  frame[covered] = static_cast<std::uint8_t>(vcrc);
  frame[covered + 1] = static_cast<std::uint8_t>(vcrc >> 8);
}

// The ICRC does not cover the lane, but the VCRC does.
inline void move_to_lane(MutableBytes frame, std::uint8_t virtual_lane) {
  frame[0] = static_cast<std::uint8_t>(virtual_lane << 4);
  write_vcrc(frame);
}

}  // namespace cnuas::rdma
