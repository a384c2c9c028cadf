#include "os/socket_owner.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include "os/loopback.h"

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

}  // namespace
}  // namespace cnuas::os
