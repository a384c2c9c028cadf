// Network namespaces that need no root, and whose only way out is a TAP device that we hold.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "os/fd.h"

namespace cnuas::os {

struct TapSpec {
  std::string name;
  std::array<std::uint8_t, 6> mac{};
  std::uint32_t ipv4 = 0;  // host order, as is the mask
  std::uint32_t netmask = 0;
  int mtu = 1500;
};

struct PrivateNetwork {
  Fd network_namespace;
  std::vector<Fd> taps;  // non-blocking; each read or write is one Ethernet frame
};

// They share one user namespace, because Linux lets no process step from one such to its sibling, and a
// program in one network must be able to start a program in another.
struct PrivateNetworks {
  Fd user_namespace;
  std::vector<PrivateNetwork> networks;
};

// Makes a network for each list of devices. Throws Failure, with the remedy, where the system forbids it.
PrivateNetworks make_private_networks(const std::vector<std::vector<TapSpec>>& devices);

// Moves this process in. It keeps its user id, and across exec the right to administer these networks only.
// Where the system allows such mounts, /sys/class/net follows and /etc/hosts becomes `hosts_file`.
void enter_private_network(int user_namespace, int network_namespace,
                           const std::filesystem::path& hosts_file);

}  // namespace cnuas::os
