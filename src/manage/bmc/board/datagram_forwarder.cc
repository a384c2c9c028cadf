#include "manage/bmc/board/datagram_forwarder.h"

#include <arpa/inet.h>
#include <net/ethernet.h>
#include <netinet/ether.h>
#include <netinet/ip.h>
#include <netinet/udp.h>

namespace cnuas::manage::bmc {
namespace {

constexpr char kGatewayAddress[] = "10.0.2.2";
constexpr char kGatewayMac[] = "52:55:0a:00:02:02";
constexpr std::size_t kLongestDatagram = 1472;
constexpr std::size_t kLongestFrame = 64 << 10;
constexpr std::size_t kMostBacklog = 1 << 20;

struct [[gnu::packed]] Headers {
  std::uint32_t frame_length;
  ether_header ethernet;
  iphdr ip;
  udphdr udp;
};

std::uint16_t checksum_of(iphdr header) {
  const Bytes bytes = bytes_of(header);
  std::uint32_t sum = 0;
  for (std::size_t at = 0; at < bytes.size(); at += 2) sum += load_big_endian<std::uint16_t>(&bytes[at]);
  return htons(static_cast<std::uint16_t>(~(sum + (sum >> 16))));
}

}  // namespace

DatagramForwarder::DatagramForwarder(os::EventLoop& loop, os::Fd hub, std::uint16_t port,
                                     std::uint16_t guest_port)
    : guest_port_(guest_port),
      socket_(os::bind_loopback(SOCK_DGRAM, port).socket),
      watch_(loop, socket_.get(), EPOLLIN, [this](std::uint32_t) { to_guest(); }),
      hub_(loop, std::move(hub), [this](Bytes waiting) { return from_guest(waiting); }) {}

// The client keeps its port number, which is how the reply finds it.
void DatagramForwarder::to_guest() {
  std::array<std::uint8_t, kLongestDatagram> payload;
  sockaddr_in client{};
  socklen_t client_size = sizeof client;
  const ssize_t size = recvfrom(socket_.get(), payload.data(), payload.size(), 0,
                                reinterpret_cast<sockaddr*>(&client), &client_size);
  if (size < 0 || hub_.backlog() > kMostBacklog) return;
  clients_[client.sin_port] = client.sin_addr.s_addr;

  const auto with_payload = [size](std::size_t headers) {
    return static_cast<std::uint16_t>(headers + size);
  };
  Headers headers{.frame_length = htonl(with_payload(sizeof(Headers) - sizeof(std::uint32_t)))};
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
  headers.udp.source = client.sin_port;
  headers.udp.dest = htons(guest_port_);
  headers.udp.len = htons(with_payload(sizeof(udphdr)));
  hub_.send(bytes_of(headers), Bytes(payload).first(static_cast<std::size_t>(size)));
}

std::size_t DatagramForwarder::from_guest(Bytes waiting) {
  if (waiting.size() < sizeof(std::uint32_t)) return 0;
  const std::size_t size = sizeof(std::uint32_t) + load_big_endian<std::uint32_t>(waiting.data());
  if (size > kLongestFrame) hub_.close();
  if (waiting.size() < size) return 0;
  Headers headers{};
  if (size < sizeof headers) return size;
  std::memcpy(&headers, waiting.data(), sizeof headers);

  const std::size_t length = ntohs(headers.udp.len) - sizeof(udphdr);
  const auto client = clients_.find(std::uint16_t{headers.udp.dest});
  if (headers.ethernet.ether_type == htons(ETHERTYPE_IP) && headers.ip.ihl == 5 &&
      headers.ip.protocol == IPPROTO_UDP && headers.udp.source == htons(guest_port_) &&
      client != clients_.end() && length <= size - sizeof headers) {
    const sockaddr_in address{.sin_family = AF_INET, .sin_port = client->first, .sin_addr = {client->second}};
    sendto(socket_.get(), &waiting[sizeof headers], length, 0, reinterpret_cast<const sockaddr*>(&address),
           sizeof address);
  }
  return size;
}

}  // namespace cnuas::manage::bmc
