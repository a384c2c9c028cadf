#include "manage/bmc/board/ethernet_tap.h"

#include <arpa/inet.h>
#include <net/ethernet.h>
#include <netinet/ether.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>

#include "base/internet_checksum.h"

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

// The transport's header is left to fill in.
template <typename Transport>
Headers<Transport> make_headers(const ether_header& ethernet, in_addr_t from, in_addr_t to,
                                std::uint8_t protocol, std::size_t payload) {
  const auto length = static_cast<std::uint16_t>(sizeof(iphdr) + sizeof(Transport) + payload);
  iphdr ip{.ihl = 5,
           .version = 4,
           .tot_len = htons(length),
           .ttl = 64,
           .protocol = protocol,
           .saddr = from,
           .daddr = to};
  ip.check = htons(internet_checksum(bytes_of(ip)));
  return {htonl(sizeof ethernet + length), ethernet, ip};
}

ether_header ethernet_between(const char* from, const char* to) {
  ether_header header{.ether_type = htons(ETHERTYPE_IP)};
  std::memcpy(header.ether_shost, ether_aton(from), ETH_ALEN);
  std::memcpy(header.ether_dhost, ether_aton(to), ETH_ALEN);
  return header;
}

// What the machine would answer if nothing listened there.
Headers<tcphdr> reset_for(const Headers<tcphdr>& call) {
  auto reset = make_headers<tcphdr>(ethernet_between(kGuestMac, kGatewayMac), call.ip.daddr, call.ip.saddr,
                                    IPPROTO_TCP, 0);
  tcphdr tcp{};
  tcp.source = call.transport.dest;
  tcp.dest = call.transport.source;
  tcp.ack_seq = htonl(ntohl(call.transport.seq) + 1);
  tcp.doff = sizeof tcp / 4;
  tcp.rst = tcp.ack = 1;
  const std::uint64_t pseudo_header =
      std::uint64_t{ntohl(call.ip.saddr)} + ntohl(call.ip.daddr) + IPPROTO_TCP + sizeof tcp;
  tcp.check = htons(internet_checksum(bytes_of(tcp), pseudo_header));
  reset.transport = tcp;
  return reset;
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
  auto headers = make_headers<udphdr>(ethernet_between(kGatewayMac, kGuestMac), inet_addr(kGatewayAddress),
                                      inet_addr(kGuestAddress), IPPROTO_UDP, datagram.size());
  headers.transport.source = client.sin_port;
  headers.transport.dest = htons(spec_.guest_ipmi_port);
  headers.transport.len = htons(static_cast<std::uint16_t>(sizeof(udphdr) + datagram.size()));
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
  if (headers && headers->transport.syn != 0 && !spec_.admits(ntohs(headers->transport.source)))
    return send_unless_full(network_, bytes_of(reset_for(*headers)));
  send_unless_full(machine_, frame);
}

}  // namespace cnuas::manage::bmc
