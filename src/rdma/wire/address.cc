#include "rdma/wire/address.h"

#include <arpa/inet.h>
#include <fmt/core.h>

namespace cnuas::rdma {

std::string MacAddress::text() const {
  return fmt::format("{:02x}:{:02x}:{:02x}:{:02x}:{:02x}:{:02x}", bytes[0], bytes[1], bytes[2], bytes[3],
                     bytes[4], bytes[5]);
}

Gid Gid::from_bytes(const std::uint8_t* sixteen) {
  Gid gid;
  std::memcpy(gid.bytes.data(), sixteen, gid.bytes.size());
  return gid;
}

Gid Gid::from_ipv4(std::uint32_t address) { return from_parts(0, 0xFFFF'0000'0000 | address); }

Gid Gid::from_parts(std::uint64_t prefix, std::uint64_t interface_id) {
  Gid gid;
  store_big_endian<8>(&gid.bytes[0], prefix);
  store_big_endian<8>(&gid.bytes[8], interface_id);
  return gid;
}

std::string Gid::text() const {
  char text[INET6_ADDRSTRLEN];
  return is_ipv4() ? inet_ntop(AF_INET, &bytes[12], text, sizeof text)
                   : inet_ntop(AF_INET6, bytes.data(), text, sizeof text);
}

std::uint64_t eui64_of(const MacAddress& mac) {
  const std::uint64_t maker = load_big_endian<std::uint64_t, 3>(&mac.bytes[0]) ^ 0x02'0000;
  return maker << 40 | std::uint64_t{0xFFFE} << 24 | load_big_endian<std::uint64_t, 3>(&mac.bytes[3]);
}

MacAddress multicast_mac_of(const Gid& group) {
  const auto& id = group.bytes;
  if (!group.is_ipv4()) return {{0x33, 0x33, id[12], id[13], id[14], id[15]}};
  return {{0x01, 0x00, 0x5E, static_cast<std::uint8_t>(id[13] & 0x7F), id[14], id[15]}};
}

}  // namespace cnuas::rdma
