// The servers in this process's network, from the kernel's tables.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

namespace cnuas::os {

struct Server {
  std::uint32_t address = 0;  // IPv4, in host order; 0 is the wildcard of either version
  std::uint16_t port = 0;
  uid_t user = 0;
  ino_t inode = 0;
};

// TCP sockets that listen, or UDP sockets that are bound. Those that only IPv6 reaches are left out.
std::vector<Server> tcp_servers();
std::vector<Server> udp_servers();

bool has_socket_open(pid_t process, ino_t inode);

}  // namespace cnuas::os
