// The blade's own name, and those of the lab's other blades.
#include <arpa/inet.h>
#include <netdb.h>
#include <strings.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>
#include <optional>

#include "rdma/preload/blade.h"
#include "rdma/preload/interpose.h"

using namespace cnuas::rdma::preload;

namespace {

struct Host {
  in_addr address{};
  HostName name{};
};

template <typename Predicate>
std::optional<Host> find_host(Predicate is_wanted) {
  if (blade_root() == nullptr) return std::nullopt;
  Lines hosts(blade_root(), "hosts");
  while (char* line = hosts.next()) {
    Host host;
    const char* address = strsep(&line, " ");
    if (line == nullptr || inet_pton(AF_INET, address, &host.address) != 1) continue;
    std::snprintf(host.name.data(), host.name.size(), "%s", line);
    if (is_wanted(host)) return host;
  }
  return std::nullopt;
}

std::optional<Host> host_named(const char* name, int family = AF_INET) {
  if (name == nullptr || family != AF_INET) return std::nullopt;
  return find_host([&](const Host& host) { return strcasecmp(host.name.data(), name) == 0; });
}

std::optional<Host> host_at(const void* address, socklen_t size, int family) {
  if (family == AF_INET6 && size == sizeof(in6_addr) && IN6_IS_ADDR_V4MAPPED(address)) {
    return host_at(&static_cast<const in6_addr*>(address)->s6_addr32[3], sizeof(in_addr), AF_INET);
  }
  if (family != AF_INET || size != sizeof(in_addr)) return std::nullopt;
  return find_host([&](const Host& host) { return std::memcmp(&host.address, address, size) == 0; });
}

std::optional<Host> host_at(const sockaddr* address, socklen_t size) {
  if (address == nullptr || size < sizeof(sockaddr_in)) return std::nullopt;
  if (address->sa_family == AF_INET6 && size >= sizeof(sockaddr_in6)) {
    return host_at(&reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr, sizeof(in6_addr), AF_INET6);
  }
  return host_at(&reinterpret_cast<const sockaddr_in*>(address)->sin_addr, sizeof(in_addr),
                 address->sa_family);
}

// All that a hostent points to.
struct HostStorage {
  Host host;
  std::array<char*, 2> addresses{};
  std::array<char*, 1> aliases{};

  hostent describe(const Host& found) {
    host = found;
    addresses[0] = reinterpret_cast<char*>(&host.address);
    return {host.name.data(), aliases.data(), AF_INET, sizeof(in_addr), addresses.data()};
  }
};

hostent* in_static_storage(const Host& host) {
  static constinit thread_local HostStorage storage;
  static constinit thread_local hostent entry{};
  entry = storage.describe(host);
  return &entry;
}

int in_callers_storage(const Host& host, hostent* entry, void* buffer, size_t size, hostent** result,
                       int* error) {
  if (std::align(alignof(HostStorage), sizeof(HostStorage), buffer, size) == nullptr) {
    *result = nullptr;
    *error = NETDB_INTERNAL;
    return errno = ERANGE;
  }
  *entry = (new (buffer) HostStorage)->describe(host);
  *result = entry;
  return 0;
}

}  // namespace

CNUAS_INTERPOSE int gethostname(char* name, size_t size) noexcept {
  if (blade_name() == nullptr) return CNUAS_NEXT(gethostname)(name, size);
  const size_t needed = std::strlen(blade_name()) + 1;
  std::memcpy(name, blade_name(), std::min(size, needed));
  return size < needed ? to_libc(-ENAMETOOLONG) : 0;
}

CNUAS_INTERPOSE int __gethostname_chk(char* name, size_t size, size_t room) noexcept {
  return size <= room ? gethostname(name, size) : CNUAS_NEXT(__gethostname_chk)(name, size, room);
}

CNUAS_INTERPOSE int uname(utsname* system) noexcept {
  const int result = CNUAS_NEXT(uname)(system);
  if (result == 0 && blade_name() != nullptr) gethostname(system->nodename, sizeof system->nodename);
  return result;
}

CNUAS_INTERPOSE int getaddrinfo(const char* name, const char* service, const addrinfo* hints,
                                addrinfo** results) {
  const bool numeric = hints != nullptr && (hints->ai_flags & AI_NUMERICHOST) != 0;
  const auto host = numeric ? std::nullopt : host_named(name);
  if (!host) return CNUAS_NEXT(getaddrinfo)(name, service, hints, results);

  std::array<char, INET_ADDRSTRLEN> address{};
  inet_ntop(AF_INET, &host->address, address.data(), address.size());
  addrinfo wanted = hints != nullptr ? *hints : addrinfo{};
  // The blade has IPv4, whatever the host has.
  wanted.ai_flags = (wanted.ai_flags & ~AI_ADDRCONFIG) | AI_NUMERICHOST;
  const int error = CNUAS_NEXT(getaddrinfo)(address.data(), service, &wanted, results);
  if (error == 0 && (*results)->ai_canonname != nullptr) {
    // glibc allocates and frees this name by itself.
    std::free((*results)->ai_canonname);
    (*results)->ai_canonname = strdup(host->name.data());
  }
  return error;
}

CNUAS_INTERPOSE int getnameinfo(const sockaddr* address, socklen_t size, char* name, socklen_t name_size,
                                char* service, socklen_t service_size, int flags) {
  const bool wants_name = name != nullptr && name_size > 0 && (flags & NI_NUMERICHOST) == 0;
  const auto host = wants_name ? host_at(address, size) : std::nullopt;
  if (!host) return CNUAS_NEXT(getnameinfo)(address, size, name, name_size, service, service_size, flags);
  if (std::snprintf(name, name_size, "%s", host->name.data()) >= static_cast<int>(name_size)) {
    return EAI_OVERFLOW;
  }
  if (service == nullptr || service_size == 0) return 0;
  return CNUAS_NEXT(getnameinfo)(address, size, nullptr, 0, service, service_size, flags & ~NI_NAMEREQD);
}

CNUAS_INTERPOSE hostent* gethostbyname(const char* name) {
  const auto host = host_named(name);
  return host ? in_static_storage(*host) : CNUAS_NEXT(gethostbyname)(name);
}

CNUAS_INTERPOSE hostent* gethostbyname2(const char* name, int family) {
  const auto host = host_named(name, family);
  return host ? in_static_storage(*host) : CNUAS_NEXT(gethostbyname2)(name, family);
}

CNUAS_INTERPOSE hostent* gethostbyaddr(const void* address, socklen_t size, int family) {
  const auto host = host_at(address, size, family);
  return host ? in_static_storage(*host) : CNUAS_NEXT(gethostbyaddr)(address, size, family);
}

CNUAS_INTERPOSE int gethostbyname_r(const char* name, hostent* entry, char* buffer, size_t room,
                                    hostent** result, int* error) {
  if (const auto host = host_named(name))
    return in_callers_storage(*host, entry, buffer, room, result, error);
  return CNUAS_NEXT(gethostbyname_r)(name, entry, buffer, room, result, error);
}

CNUAS_INTERPOSE int gethostbyname2_r(const char* name, int family, hostent* entry, char* buffer, size_t room,
                                     hostent** result, int* error) {
  if (const auto host = host_named(name, family)) {
    return in_callers_storage(*host, entry, buffer, room, result, error);
  }
  return CNUAS_NEXT(gethostbyname2_r)(name, family, entry, buffer, room, result, error);
}

CNUAS_INTERPOSE int gethostbyaddr_r(const void* address, socklen_t size, int family, hostent* entry,
                                    char* buffer, size_t room, hostent** result, int* error) {
  if (const auto host = host_at(address, size, family)) {
    return in_callers_storage(*host, entry, buffer, room, result, error);
  }
  return CNUAS_NEXT(gethostbyaddr_r)(address, size, family, entry, buffer, room, result, error);
}
