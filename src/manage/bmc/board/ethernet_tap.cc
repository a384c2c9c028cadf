#include "manage/bmc/board/ethernet_tap.h"

#include <arpa/inet.h>
#include <net/ethernet.h>
#include <netinet/ether.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>

namespace cnuas::manage::bmc {
namespace {

constexpr char kGatewayAddress[] = "10.0.2.2";
constexpr char kGatewayMac[] = "52:55:0a:00:02:02";
constexpr std::size_t kLongestFrame = 64 << 10;
constexpr std::size_t kMostBacklog = 1 << 20;

template <typename Transport>
struct [[gnu::packed]] Headers {
  std::uint32_t frame_length;
  ether_header ethernet;
  iphdr ip;
  Transport transport;
};

template <typename Transport>
std::optional<Headers<Transport>> headers_of(Bytes frame, int protocol) {
  Headers<Transport> headers{};
  if (frame.size() < sizeof headers) return std::nullopt;
  std::memcpy(&headers, frame.data(), sizeof headers);
  const bool matches = headers.ethernet.ether_type == htons(ETHERTYPE_IP) && headers.ip.ihl == 5 &&
                       headers.ip.protocol == protocol;
  return matches ? std::optional(headers) : std::nullopt;
}

std::uint16_t checksum_of(iphdr header) {
  const Bytes bytes = bytes_of(header);
  std::uint32_t sum = 0;
  for (std::size_t at = 0; at < bytes.size(); at += 2) sum += load_big_endian<std::uint16_t>(&bytes[at]);
  return htons(static_cast<std::uint16_t>(~(sum + (sum >> 16))));
}

// Gives how many bytes it has taken, as os::Stream wants. A frame keeps its length in front.
std::size_t take_frame(os::Stream& stream, Bytes waiting, const std::function<void(Bytes)>& on_frame) {
  if (waiting.size() < sizeof(std::uint32_t)) return 0;
  const std::size_t size = sizeof(std::uint32_t) + load_big_endian<std::uint32_t>(waiting.data());
  if (size > kLongestFrame) stream.close();
  if (size > kLongestFrame || waiting.size() < size) return 0;
  on_frame(waiting.first(size));
  return size;
}

void send_unless_full(os::Stream& stream, Bytes start, Bytes rest = {}) {
  if (stream.backlog() <= kMostBacklog) stream.send(start, rest);
}

}  // namespace

EthernetTap::EthernetTap(os::EventLoop& loop, Spec spec)
    : spec_(std::move(spec)),
      machine_(loop, std::move(spec_.machine),
               [this](Bytes waiting) {
                 return take_frame(machine_, waiting, [this](Bytes frame) { from_machine(frame); });
               }),
      network_(loop, std::move(spec_.network), [this](Bytes waiting) {
        return take_frame(network_, waiting, [this](Bytes frame) { from_network(frame); });
      }) {}

// The client keeps its port number, which is how the reply finds it.
void EthernetTap::send_ipmi(const sockaddr_in& client, Bytes datagram) {
  // The gate tells clients apart by address too, so two must not share a port.
  if (client.sin_addr.s_addr != htonl(INADDR_LOOPBACK)) return;
  const auto with_payload = [&](std::size_t headers) {
    return static_cast<std::uint16_t>(headers + datagram.size());
  };
  Headers<udphdr> headers{.frame_length = htonl(with_payload(sizeof headers - sizeof(std::uint32_t)))};
  std::memcpy(headers.ethernet.ether_dhost, ether_aton(kGuestMac), ETH_ALEN);
  std::memcpy(headers.ethernet.ether_shost, ether_aton(kGatewayMac), ETH_ALEN);
  headers.ethernet.ether_type = htons(ETHERTYPE_IP);
  headers.ip = {.ihl = 5,
                .version = 4,
                .tot_len = htons(with_payload(sizeof(iphdr) + sizeof(udphdr))),
                .ttl = 64,
                .protocol = IPPROTO_UDP,
                .saddr = inet_addr(kGatewayAddress),
                .daddr = inet_addr(kGuestAddress)};
  headers.ip.check = checksum_of(headers.ip);
  headers.transport.source = client.sin_port;
  headers.transport.dest = htons(spec_.guest_ipmi_port);
  headers.transport.len = htons(with_payload(sizeof(udphdr)));
  send_unless_full(machine_, bytes_of(headers), datagram);
}

void EthernetTap::from_machine(Bytes frame) {
  const auto headers = headers_of<udphdr>(frame, IPPROTO_UDP);
  if (!headers || headers->transport.source != htons(spec_.guest_ipmi_port))
    return send_unless_full(network_, frame);
  const std::size_t length = ntohs(headers->transport.len) - sizeof(udphdr);
  if (length > frame.size() - sizeof *headers) return;
  spec_.on_ipmi_reply(os::loopback_address(ntohs(headers->transport.dest)),
                      frame.subspan(sizeof *headers, length));
}

// QEMU's network calls the machine from its gateway's address, and from the caller's own port.
void EthernetTap::from_network(Bytes frame) {
  const auto headers = headers_of<tcphdr>(frame, IPPROTO_TCP);
  if (headers && headers->transport.syn != 0 && !spec_.admits(ntohs(headers->transport.source))) return;
  send_unless_full(machine_, frame);
}

}  // namespace cnuas::manage::bmc
