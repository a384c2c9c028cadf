#include "rdma/preload/interfaces.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>

#include <cstdlib>
#include <cstring>

#include "rdma/preload/blade.h"
#include "rdma/preload/interpose.h"

namespace cnuas::rdma::preload {
namespace {

constexpr unsigned kLoopbackIndex = 1;
// Far above the numbers that Linux gives the host's interfaces.
constexpr unsigned kFirstAdapterIndex = 30000;

sockaddr_in socket_address(in_addr_t address) { return {.sin_family = AF_INET, .sin_addr = {address}}; }

struct Interface {
  std::array<char, IFNAMSIZ> name{};
  unsigned index = 0;
  unsigned flags = 0;
  sockaddr_in address{};
  sockaddr_in netmask{};
  sockaddr_in broadcast{};
};

Interface adapter_interface(std::size_t adapter) {
  const in_addr_t address = loopback_addresses()[adapter].s_addr;
  const in_addr_t netmask = htonl(IN_CLASSB_NET);
  Interface made{.index = kFirstAdapterIndex + static_cast<unsigned>(adapter),
                 .flags = IFF_UP | IFF_RUNNING | IFF_BROADCAST | IFF_MULTICAST,
                 .address = socket_address(address),
                 .netmask = socket_address(netmask),
                 .broadcast = socket_address(address | ~netmask)};
  std::snprintf(made.name.data(), IFNAMSIZ, "cnuas%u", static_cast<unsigned>(adapter));
  return made;
}

// Zero if the real interfaces are the blade's.
std::size_t listed_count() { return loopback_addresses().empty() ? 0 : 1 + loopback_addresses().size(); }

Interface listed(std::size_t position) {
  if (position > 0) return adapter_interface(position - 1);
  return {.name = {"lo"},
          .index = kLoopbackIndex,
          .flags = IFF_UP | IFF_RUNNING | IFF_LOOPBACK,
          .address = socket_address(htonl(INADDR_LOOPBACK)),
          .netmask = socket_address(htonl(IN_CLASSA_NET)),
          .broadcast = socket_address(htonl(INADDR_LOOPBACK))};
}

std::optional<Interface> adapter_named(const char* name) {
  if (std::strncmp(name, "cnuas", 5) != 0) return std::nullopt;
  for (std::size_t adapter = 0; adapter < loopback_addresses().size(); ++adapter) {
    const Interface found = adapter_interface(adapter);
    if (std::strncmp(found.name.data(), name, IFNAMSIZ) == 0) return found;
  }
  return std::nullopt;
}

std::optional<Interface> adapter_numbered(unsigned index) {
  if (index < kFirstAdapterIndex || index - kFirstAdapterIndex >= loopback_addresses().size()) {
    return std::nullopt;
  }
  return adapter_interface(index - kFirstAdapterIndex);
}

std::array<char, 32> attribute_of(const Interface& adapter, const char* name) {
  Path path;
  std::snprintf(path.data(), path.size(), "sys/class/net/%s/%s", adapter.name.data(), name);
  std::array<char, 32> text{};
  read_blade_file(path.data(), text);
  return text;
}

sockaddr hardware_address_of(const Interface& adapter) {
  const auto text = attribute_of(adapter, "address");
  sockaddr address{.sa_family = ARPHRD_ETHER};
  for (std::size_t i = 0; i < IFHWADDRLEN; ++i) {
    address.sa_data[i] = static_cast<char>(std::strtoul(&text[3 * i], nullptr, 16));
  }
  return address;
}

void copy_address(sockaddr& to, const sockaddr_in& from) { std::memcpy(&to, &from, sizeof from); }

int list_interfaces(ifconf& list) {
  std::size_t count = listed_count();
  if (list.ifc_req != nullptr) {
    count = std::min(count, std::max(list.ifc_len, 0) / sizeof(ifreq));
    for (std::size_t i = 0; i < count; ++i) {
      list.ifc_req[i] = {};
      std::memcpy(list.ifc_req[i].ifr_name, listed(i).name.data(), IFNAMSIZ);
      copy_address(list.ifc_req[i].ifr_addr, listed(i).address);
    }
  }
  list.ifc_len = static_cast<int>(count * sizeof(ifreq));
  return 0;
}

int describe(const Interface& adapter, unsigned long request, ifreq& answer) {
  switch (request) {
    case SIOCGIFNAME: std::memcpy(answer.ifr_name, adapter.name.data(), IFNAMSIZ); break;
    case SIOCGIFINDEX: answer.ifr_ifindex = static_cast<int>(adapter.index); break;
    case SIOCGIFFLAGS: answer.ifr_flags = static_cast<short>(adapter.flags); break;
    case SIOCGIFADDR: copy_address(answer.ifr_addr, adapter.address); break;
    case SIOCGIFNETMASK: copy_address(answer.ifr_netmask, adapter.netmask); break;
    case SIOCGIFBRDADDR: copy_address(answer.ifr_broadaddr, adapter.broadcast); break;
    case SIOCGIFHWADDR: answer.ifr_hwaddr = hardware_address_of(adapter); break;
    case SIOCGIFMTU: answer.ifr_mtu = std::atoi(attribute_of(adapter, "mtu").data()); break;
    case SIOCGIFMETRIC: answer.ifr_metric = 0; break;
    default: return -EOPNOTSUPP;
  }
  return 0;
}

}  // namespace

std::optional<int> control_interface(unsigned long request, void* argument) {
  // From here to there, every request but SIOCGIFCONF takes an ifreq.
  if (request < SIOCGIFNAME || request > SIOCGIFINDEX || argument == nullptr || listed_count() == 0) {
    return std::nullopt;
  }
  if (request == SIOCGIFCONF) return list_interfaces(*static_cast<ifconf*>(argument));
  ifreq& question = *static_cast<ifreq*>(argument);
  const auto adapter =
      request == SIOCGIFNAME ? adapter_numbered(question.ifr_ifindex) : adapter_named(question.ifr_name);
  if (!adapter) return std::nullopt;
  return describe(*adapter, request, question);
}

}  // namespace cnuas::rdma::preload

using namespace cnuas::rdma::preload;

// The list is one allocation, because that is what glibc's freeifaddrs() frees.
CNUAS_INTERPOSE int getifaddrs(ifaddrs** list) noexcept {
  const std::size_t count = listed_count();
  if (count == 0) return CNUAS_NEXT(getifaddrs)(list);
  struct Entry {
    ifaddrs links;
    Interface details;
  };
  auto* entries = static_cast<Entry*>(std::calloc(count, sizeof(Entry)));
  if (entries == nullptr) return -1;
  for (std::size_t i = 0; i < count; ++i) {
    Interface& details = entries[i].details = listed(i);
    entries[i].links = {.ifa_next = i + 1 < count ? &entries[i + 1].links : nullptr,
                        .ifa_name = details.name.data(),
                        .ifa_flags = details.flags,
                        .ifa_addr = reinterpret_cast<sockaddr*>(&details.address),
                        .ifa_netmask = reinterpret_cast<sockaddr*>(&details.netmask),
                        .ifa_ifu = {reinterpret_cast<sockaddr*>(&details.broadcast)}};
  }
  *list = &entries[0].links;
  return 0;
}

// glibc's if_freenameindex() frees each name and then the array.
CNUAS_INTERPOSE struct if_nameindex* if_nameindex() noexcept {
  const std::size_t count = listed_count();
  if (count == 0) return CNUAS_NEXT(if_nameindex)();
  auto* list = static_cast<struct if_nameindex*>(std::calloc(count + 1, sizeof(struct if_nameindex)));
  for (std::size_t i = 0; list != nullptr && i < count; ++i) {
    list[i] = {.if_index = listed(i).index, .if_name = strdup(listed(i).name.data())};
    if (list[i].if_name != nullptr) continue;
    if_freenameindex(list);
    return nullptr;
  }
  return list;
}

CNUAS_INTERPOSE unsigned if_nametoindex(const char* name) noexcept {
  const auto adapter = adapter_named(name);
  return adapter ? adapter->index : CNUAS_NEXT(if_nametoindex)(name);
}

CNUAS_INTERPOSE char* if_indextoname(unsigned index, char name[IF_NAMESIZE]) noexcept {
  const auto adapter = adapter_numbered(index);
  if (!adapter) return CNUAS_NEXT(if_indextoname)(index, name);
  return static_cast<char*>(std::memcpy(name, adapter->name.data(), IF_NAMESIZE));
}
