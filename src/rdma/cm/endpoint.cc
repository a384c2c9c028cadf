#include "rdma/cm/endpoint.h"

#include <algorithm>

namespace cnuas::rdma::cm {
namespace {

constexpr std::size_t kIpVersionAt = 1;
constexpr std::size_t kSourcePortAt = 2;
constexpr std::size_t kSourceAt = 4;
constexpr std::size_t kDestinationAt = 20;
// An IPv4 address follows zeros here, not the ffff of a GID.
constexpr std::size_t kIpv4Padding = 12;

}  // namespace

std::vector<std::uint8_t> ip_header(const Endpoint& source, const Endpoint& destination) {
  std::vector<std::uint8_t> header(kIpHeaderSize);
  const bool four = destination.host.is_ipv4();
  const std::size_t skip = four ? kIpv4Padding : 0;
  header[kIpVersionAt] = four ? 0x40 : 0x60;
  store_big_endian<2>(&header[kSourcePortAt], source.port);
  std::copy(source.host.bytes.begin() + skip, source.host.bytes.end(), &header[kSourceAt + skip]);
  std::copy(destination.host.bytes.begin() + skip, destination.host.bytes.end(),
            &header[kDestinationAt + skip]);
  return header;
}

std::optional<IpHeader> parse_ip_header(Bytes private_data) {
  if (private_data.size() < kIpHeaderSize || private_data[0] != 0) return std::nullopt;
  const int version = private_data[kIpVersionAt] >> 4;
  if (version != 4 && version != 6) return std::nullopt;
  const auto endpoint_at = [&](std::size_t at) -> Endpoint {
    if (version == 6) return {Family::kIpv6, Gid::from_bytes(&private_data[at])};
    return {Family::kIpv4, Gid::from_ipv4(load_big_endian<std::uint32_t>(&private_data[at + kIpv4Padding]))};
  };
  IpHeader header{endpoint_at(kSourceAt), endpoint_at(kDestinationAt)};
  header.source.port = load_big_endian<std::uint16_t>(&private_data[kSourcePortAt]);
  return header;
}

}  // namespace cnuas::rdma::cm
