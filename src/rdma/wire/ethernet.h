// The Ethernet header, with at most one 802.1Q tag.
#pragma once

#include <optional>

#include "rdma/wire/address.h"

namespace cnuas::rdma {

enum class EtherType : std::uint16_t {
  kIpv4 = 0x0800,
  kArp = 0x0806,
  kVlan = 0x8100,
  kIpv6 = 0x86DD,
  kRoceV1 = 0x8915,
};

struct EthernetHeader {
  static constexpr std::size_t kUntaggedSize = 14;
  static constexpr std::size_t kTagSize = 4;

  MacAddress destination;
  MacAddress source;
  std::optional<std::uint16_t> vlan_tag;  // priority, DEI and VLAN id
  EtherType type{};

  std::size_t size() const { return kUntaggedSize + (vlan_tag ? kTagSize : 0); }

  // False if the frame is too short to hold one.
  bool parse(Bytes frame) {
    if (frame.size() < kUntaggedSize) return false;
    std::memcpy(destination.bytes.data(), &frame[0], 6);
    std::memcpy(source.bytes.data(), &frame[6], 6);
    type = load_big_endian<EtherType>(&frame[12]);
    vlan_tag.reset();
    if (type != EtherType::kVlan) return true;
    if (frame.size() < kUntaggedSize + kTagSize) return false;
    vlan_tag = load_big_endian<std::uint16_t>(&frame[14]);
    type = load_big_endian<EtherType>(&frame[16]);
    return true;
  }

  // Writes size() bytes, and gives the place after them.
  std::uint8_t* emit(std::uint8_t* to) const {
    std::memcpy(to, destination.bytes.data(), 6);
    std::memcpy(to + 6, source.bytes.data(), 6);
    if (vlan_tag) {
      store_big_endian<2>(to + 12, static_cast<std::uint16_t>(EtherType::kVlan));
      store_big_endian<2>(to + 14, *vlan_tag);
    }
    store_big_endian<2>(to + size() - 2, static_cast<std::uint16_t>(type));
    return to + size();
  }
};

}  // namespace cnuas::rdma
