#include "os/socket_owner.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>

#include "os/loopback.h"
#include "os/socket_table.h"

namespace cnuas::os {
namespace {

sockaddr_in address_of(const LoopbackPort& port) { return loopback_address(port.number); }

TEST(SocketOwner, KnowsOurListenerOnlyWhileItListens) {
  const LoopbackPort port = bind_loopback(SOCK_STREAM);
  EXPECT_EQ(owner_of_listener(address_of(port)), Owner::kNobody);
  listen(port.socket.get(), 1);
  EXPECT_EQ(owner_of_listener(address_of(port)), Owner::kUs);
}

TEST(SocketOwner, DoesNotTakeAListenerForACaller) {
  const LoopbackPort one = bind_loopback(SOCK_STREAM), other = bind_loopback(SOCK_STREAM);
  listen(one.socket.get(), 1);
  EXPECT_EQ(owner_of_socket(IPPROTO_TCP, address_of(one), address_of(other)), Owner::kNobody);
}

TEST(SocketOwner, KnowsOurDatagramSocketUntilItCloses) {
  LoopbackPort client = bind_loopback(SOCK_DGRAM);
  const LoopbackPort server = bind_loopback(SOCK_DGRAM);
  EXPECT_EQ(owner_of_socket(IPPROTO_UDP, address_of(client), address_of(server)), Owner::kUs);
  client.socket = Fd();
  EXPECT_EQ(owner_of_socket(IPPROTO_UDP, address_of(client), address_of(server)), Owner::kNobody);
}

TEST(SocketTable, ListsOurServers) {
  const LoopbackPort stream = bind_loopback(SOCK_STREAM), datagrams = bind_loopback(SOCK_DGRAM);
  listen(stream.socket.get(), 1);
  const auto lists = [](const std::vector<Server>& servers, const LoopbackPort& port) {
    return std::ranges::any_of(servers, [&](const Server& server) {
      return server.address == INADDR_LOOPBACK && server.port == port.number && server.user == geteuid() &&
             has_socket_open(getpid(), server.inode);
    });
  };
  EXPECT_TRUE(lists(tcp_servers(), stream));
  EXPECT_TRUE(lists(udp_servers(), datagrams));
}

}  // namespace
}  // namespace cnuas::os
