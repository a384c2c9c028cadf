// The names and numbers by which packets find their way.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>

#include "base/bytes.h"

namespace cnuas::rdma {

enum class LinkLayer { kEthernet, kInfiniBand };

struct MacAddress {
  std::array<std::uint8_t, 6> bytes{};

  bool is_multicast() const { return (bytes[0] & 1) != 0; }
  std::string text() const;  // "02:00:2a:00:00:01"
  auto operator<=>(const MacAddress&) const = default;
};

inline constexpr MacAddress kBroadcastMac{{0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF}};

// On RoCEv2 a GID is an IP address, IPv4 being written ::ffff:a.b.c.d.
struct Gid {
  std::array<std::uint8_t, 16> bytes{};

  static Gid from_bytes(const std::uint8_t* sixteen);
  static Gid from_ipv4(std::uint32_t address);  // in host order, as is ipv4()
  static Gid from_parts(std::uint64_t prefix, std::uint64_t interface_id);

  bool is_ipv4() const {
    return load_big_endian<std::uint64_t>(&bytes[0]) == 0 &&
           load_big_endian<std::uint32_t>(&bytes[8]) == 0xFFFF;
  }
  std::uint32_t ipv4() const { return load_big_endian<std::uint32_t>(&bytes[12]); }
  bool is_multicast() const { return bytes[0] == 0xFF || (is_ipv4() && bytes[12] >> 4 == 0xE); }
  std::string text() const;  // "127.42.0.1" or "fe80::1"
  auto operator<=>(const Gid&) const = default;
};

inline constexpr std::uint64_t kLinkLocalPrefix = 0xFE80'0000'0000'0000;

// The modified EUI-64 (RFC 4291) that is a RoCE adapter's GUID and the low half of its link-local GID.
std::uint64_t eui64_of(const MacAddress& mac);
// Where frames for a multicast GID go (RFC 1112 for IPv4, RFC 2464 for IPv6).
MacAddress multicast_mac_of(const Gid& group);

enum class Lid : std::uint16_t { kNone = 0, kFirstMulticast = 0xC000, kPermissive = 0xFFFF };

constexpr std::uint16_t raw(Lid lid) { return static_cast<std::uint16_t>(lid); }
constexpr bool is_multicast(Lid lid) { return lid >= Lid::kFirstMulticast && lid != Lid::kPermissive; }

// Packet sequence numbers wrap at 24 bits, so they have a distance but no operator<.
class Psn {
 public:
  constexpr Psn() = default;
  constexpr explicit Psn(std::uint32_t raw) : raw_(raw & kMask) {}

  constexpr std::uint32_t raw() const { return raw_; }
  constexpr Psn operator+(std::uint32_t packets) const { return Psn(raw_ + packets); }
  constexpr Psn previous() const { return Psn(raw_ - 1); }
  constexpr std::uint32_t packets_since(Psn earlier) const { return (raw_ - earlier.raw_) & kMask; }
  // Half of the number space counts as the past, and half as the future.
  constexpr bool is_before(Psn other) const { return packets_since(other) > kMask / 2; }
  constexpr bool operator==(const Psn&) const = default;

 private:
  static constexpr std::uint32_t kMask = 0xFF'FFFF;
  std::uint32_t raw_ = 0;
};

inline constexpr std::uint32_t kMulticastQp = 0xFF'FFFF;
inline constexpr std::uint32_t kGeneralServicesQKey = 0x8001'0000;  // QP1's
inline constexpr std::uint16_t kDefaultPKey = 0xFFFF;

// Keys match if they name the same partition and at least one is a full member.
constexpr bool pkeys_match(std::uint16_t one, std::uint16_t other) {
  return (one & 0x7FFF) == (other & 0x7FFF) && (one & 0x7FFF) != 0 && ((one | other) & 0x8000) != 0;
}

}  // namespace cnuas::rdma
