// Addresses and ports as rdma_cm's users name them, and their form in a request (IBA annex A11).
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "rdma/wire/address.h"

namespace cnuas::rdma::cm {

// A service id is one of these, and then a port number.
enum class PortSpace : std::uint16_t { kIpoib = 0x0002, kTcp = 0x0106, kUdp = 0x0111, kInfiniBand = 0x013F };

constexpr std::uint64_t service_prefix_of(PortSpace space) { return static_cast<std::uint64_t>(space) << 16; }

enum class Family { kNone, kIpv4, kIpv6, kInfiniBand };

struct Endpoint {
  Family family = Family::kNone;
  Gid host;
  std::uint16_t port = 0;
  // Family::kInfiniBand only. Without a prefix, the service id is in the identifier's own port space.
  std::uint64_t service_prefix = 0;
  std::uint16_t pkey = 0;
  std::uint32_t scope = 0;  // Family::kIpv6 only

  bool is_wildcard() const { return host == Gid{} || host == Gid::from_ipv4(0); }
  bool is_loopback() const { return host == Gid::from_parts(0, 1) || host == Gid::from_ipv4(0x7F00'0001); }
  bool is_link_local() const {
    return family == Family::kIpv6 && host.bytes[0] == 0xFE && host.bytes[1] >> 6 == 2;
  }
  bool has_privileged_port() const { return port != 0 && port < 1024; }
  bool operator==(const Endpoint&) const = default;
};

// What opens the private data of a request between IP addresses.
inline constexpr std::size_t kIpHeaderSize = 36;
std::vector<std::uint8_t> ip_header(const Endpoint& source, const Endpoint& destination);

struct IpHeader {
  Endpoint source;
  Endpoint destination;  // without its port, which is in the service id
};
std::optional<IpHeader> parse_ip_header(Bytes private_data);

}  // namespace cnuas::rdma::cm
