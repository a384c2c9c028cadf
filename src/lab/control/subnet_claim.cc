#include "lab/control/subnet_claim.h"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <cstddef>
#include <set>

#include "base/error.h"
#include "os/socket_table.h"

namespace cnuas::lab {

// An abstract socket's name reaches exactly as far as loopback does, and is freed when its holder dies.
SubnetClaim claim_loopback_subnet() {
  constexpr std::uint32_t kFirstChoice = 42;
  constexpr std::uint32_t kChoices =
      254;  // 127.0 is the machine's own, and 127.255 holds the broadcast address
  os::Fd holder(os::checked(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
  std::set<std::uint32_t> served;
  for (const std::vector<os::Server>& servers : {os::tcp_servers(), os::udp_servers()}) {
    for (const os::Server& server : servers) served.insert(server.address & kSubnetMask);
  }
  for (std::uint32_t tried = 0; tried < kChoices; ++tried) {
    const std::uint32_t second = (kFirstChoice - 1 + tried) % kChoices + 1;
    const std::uint32_t base = 127 << 24 | second << 16;
    if (served.contains(base)) continue;
    sockaddr_un address{.sun_family = AF_UNIX};
    const std::size_t length = fmt::format_to_n(address.sun_path + 1, 64, "cnuas-subnet-127.{}", second).size;
    const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
    if (bind(holder.get(), reinterpret_cast<const sockaddr*>(&address), size) == 0) {
      return {base, std::move(holder)};
    }
    if (errno != EADDRINUSE) os::throw_errno("claim loopback addresses");
  }
  throw Failure("{} labs are up on this machine, which is the limit; end one with `cnuas down`", kChoices);
}

}  // namespace cnuas::lab
