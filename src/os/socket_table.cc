#include "os/socket_table.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <netinet/tcp.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "os/socket_diag.h"

namespace cnuas::os {
namespace {

// Rows read "0: 01002A7F:4853 00000000:0000 0A 00000000:00000000 00:00000000 00000000 1000 0 52841 ...", with
// each word of an address in memory order.
std::vector<Server> servers_in(const std::string& protocol, int wanted_state) {
  const std::string mapped = fmt::format("{:016X}{:08X}", 0, htonl(0xFFFF));
  std::vector<Server> servers;
  for (const char* version : {"", "6"}) {
    std::ifstream table("/proc/self/net/" + protocol + version);
    std::string row;
    std::getline(table, row);
    while (std::getline(table, row)) {
      std::string local, skipped;
      int state = 0;
      Server server;
      std::istringstream(row) >> skipped >> local >> skipped >> std::hex >> state >> skipped >> skipped >>
          skipped >> std::dec >> server.user >> skipped >> server.inode;
      if (state != wanted_state && wanted_state == TCP_LISTEN) break;  // listeners come first
      std::string host = local.substr(0, local.find(':'));
      server.port = static_cast<std::uint16_t>(std::stoul(local.substr(host.size() + 1), nullptr, 16));
      if (host.starts_with(mapped) || host == std::string(32, '0')) host.erase(0, mapped.size());
      if (state != wanted_state || host.size() != 8) continue;
      server.address = ntohl(static_cast<std::uint32_t>(std::stoul(host, nullptr, 16)));
      servers.push_back(server);
    }
  }
  return servers;
}

}  // namespace

// Reading TCP's tables takes 10 ms on a large machine, which is half as long as a lab takes to start.
std::vector<Server> tcp_servers() {
  std::vector<Server> servers;
  for (const int family : {AF_INET, AF_INET6}) {
    const auto listeners = list_sockets(family, IPPROTO_TCP, 1U << TCP_LISTEN);
    if (!listeners) return servers_in("tcp", TCP_LISTEN);
    for (const inet_diag_msg& listener : *listeners) {
      in6_addr six{};
      std::memcpy(&six, listener.id.idiag_src, sizeof six);
      if (family == AF_INET6 && !IN6_IS_ADDR_V4MAPPED(&six) && !IN6_IS_ADDR_UNSPECIFIED(&six)) continue;
      servers.push_back({ntohl(listener.id.idiag_src[family == AF_INET ? 0 : 3]),
                         ntohs(listener.id.idiag_sport), listener.idiag_uid, listener.idiag_inode});
    }
  }
  return servers;
}

std::vector<Server> udp_servers() { return servers_in("udp", TCP_CLOSE); }

bool has_socket_open(pid_t process, ino_t inode) {
  namespace fs = std::filesystem;
  const std::string wanted = fmt::format("socket:[{}]", inode);
  std::error_code gone;
  for (fs::directory_iterator link(fmt::format("/proc/{}/fd", process), gone), end; link != end;
       link.increment(gone)) {
    if (fs::read_symlink(*link, gone) == wanted) return true;
  }
  return false;
}

}  // namespace cnuas::os
