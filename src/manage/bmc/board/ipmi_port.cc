#include "manage/bmc/board/ipmi_port.h"

#include <array>

namespace cnuas::manage::bmc {
namespace {

IpmiGate::Client key_of(const sockaddr_in& client) {
  return IpmiGate::Client{client.sin_addr.s_addr} << 16 | client.sin_port;
}

}  // namespace

IpmiPort::IpmiPort(os::EventLoop& loop, DatagramHandler on_request)
    : on_request_(std::move(on_request)),
      watch_(loop, port_.socket.get(), EPOLLIN, [this](std::uint32_t) { take_request(); }) {}

void IpmiPort::take_request() {
  std::array<std::uint8_t, kLongestDatagram> buffer;
  sockaddr_in client{};
  socklen_t client_size = sizeof client;
  const ssize_t size = recvfrom(port_.socket.get(), buffer.data(), buffer.size(), 0,
                                reinterpret_cast<sockaddr*>(&client), &client_size);
  if (size < 0) return;
  const Bytes datagram(buffer.data(), static_cast<std::size_t>(size));
  const IpmiGate::Verdict verdict = gate_.judge_request(key_of(client), datagram);
  if (verdict.passes) on_request_(client, datagram);
  if (!verdict.refusal.empty()) send(client, verdict.refusal);
}

void IpmiPort::reply(const sockaddr_in& client, Bytes datagram) {
  gate_.note_reply(key_of(client), datagram);
  send(client, datagram);
}

void IpmiPort::send(const sockaddr_in& client, Bytes datagram) const {
  sendto(port_.socket.get(), datagram.data(), datagram.size(), 0, reinterpret_cast<const sockaddr*>(&client),
         sizeof client);
}

}  // namespace cnuas::manage::bmc
