#include "os/private_network.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <fstream>

#include "base/error.h"
#include "os/process.h"
#include "os/unix_socket.h"

namespace cnuas::os {
namespace {

bool write_setting(const std::string& path, const std::string& value) {
  return static_cast<bool>(std::ofstream(path) << value << std::flush);
}

Fd open_own_namespace(const std::string& kind) {
  return Fd(checked(open(("/proc/self/ns/" + kind).c_str(), O_RDONLY | O_CLOEXEC), "open a namespace"));
}

void unshare_user() {
  const std::string user = fmt::format("{0} {0} 1", geteuid());
  const std::string group = fmt::format("{0} {0} 1", getegid());
  if (unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0 && write_setting("/proc/self/setgroups", "deny") &&
      write_setting("/proc/self/uid_map", user) && write_setting("/proc/self/gid_map", group)) {
    return;
  }
  throw Failure(
      "this system forbids unprivileged user namespaces ({}). Docker allows them with --security-opt "
      "seccomp=unconfined, Ubuntu with the sysctl kernel.apparmor_restrict_unprivileged_userns=0, and others "
      "with user.max_user_namespaces above 0",
      std::strerror(errno));
}

// One interface of the current network namespace.
class Interface {
 public:
  explicit Interface(const std::string& name) { name.copy(request_.ifr_name, IFNAMSIZ - 1); }

  Fd create_tap() {
    Fd tap(checked(open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC),
                   "open /dev/net/tun (a container needs --device /dev/net/tun)"));
    request_.ifr_flags = IFF_TAP | IFF_NO_PI;
    checked(ioctl(tap.get(), TUNSETIFF, &request_), "make a TAP device");
    // Closing it would otherwise wait some 30 ms for its removal. This way it goes later, with its namespace.
    checked(ioctl(tap.get(), TUNSETPERSIST, 1), "make a TAP device");
    return tap;
  }

  void configure(const TapSpec& spec) {
    request_.ifr_hwaddr.sa_family = ARPHRD_ETHER;
    std::memcpy(request_.ifr_hwaddr.sa_data, spec.mac.data(), spec.mac.size());
    apply(SIOCSIFHWADDR);
    request_.ifr_mtu = spec.mtu;
    apply(SIOCSIFMTU);
    apply_address(SIOCSIFADDR, spec.ipv4);
    apply_address(SIOCSIFNETMASK, spec.netmask);
  }

  void bring_up() {
    apply(SIOCGIFFLAGS);
    request_.ifr_flags |= IFF_UP;
    apply(SIOCSIFFLAGS);
  }

 private:
  void apply_address(unsigned long command, std::uint32_t ipv4) {
    const sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(ipv4)}};
    std::memcpy(&request_.ifr_addr, &address, sizeof address);
    apply(command);
  }

  void apply(unsigned long command) {
    checked(ioctl(socket_.get(), command, &request_), "configure a network interface");
  }

  Fd socket_{checked(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "make a socket")};
  ifreq request_{};
};

void tune_current_network(std::size_t device_count) {
  // There is no router to find and no duplicate to detect. These fail, harmlessly, without IPv6.
  write_setting("/proc/sys/net/ipv6/conf/default/router_solicitations", "0");
  write_setting("/proc/sys/net/ipv6/conf/default/accept_dad", "0");
  write_setting("/proc/sys/net/ipv4/ping_group_range", fmt::format("{0} {0}", getegid()));
  if (device_count < 2) return;
  // Linux would otherwise speak for each device's address with any device's MAC.
  for (const auto& [name, value] :
       {std::pair{"arp_ignore", "1"}, {"arp_announce", "2"}, {"rp_filter", "2"}}) {
    if (!write_setting(fmt::format("/proc/sys/net/ipv4/conf/all/{}", name), value)) {
      throw_errno(fmt::format("set the sysctl {}, which several devices in one network need", name));
    }
  }
}

// The child sends each descriptor in a message of its own, or else what went wrong in words.
void send_to_parent(const Fd& socket, const std::string& words, std::span<const int> fds) {
  pollfd writable{socket.get(), POLLOUT, 0};
  poll(&writable, 1, -1);
  const Bytes message(reinterpret_cast<const std::uint8_t*>(words.data()), words.size());
  checked(send_with_fds(socket.get(), message, fds), "hand over a descriptor");
}

Fd receive_from_child(const Fd& socket) {
  pollfd readable{socket.get(), POLLIN, 0};
  poll(&readable, 1, -1);
  std::array<char, 1024> words{};
  std::vector<Fd> fds;
  const ssize_t size = receive_with_fds(socket.get(), mutable_bytes_of(words), fds);
  if (!fds.empty()) return std::move(fds.front());
  throw Failure(
      "{}", size > 1 ? std::string(words.data(), size) : "there are too many open files; raise `ulimit -Hn`");
}

void build_in_child(const Fd& parent, const std::vector<std::vector<TapSpec>>& devices) {
  const auto hand_over = [&](const Fd& fd) { send_to_parent(parent, "+", std::array{fd.get()}); };
  unshare_user();
  hand_over(open_own_namespace("user"));
  for (const std::vector<TapSpec>& taps : devices) {
    checked(unshare(CLONE_NEWNET), "make a network namespace (see the sysctl user.max_net_namespaces)");
    hand_over(open_own_namespace("net"));
    tune_current_network(taps.size());
    Interface("lo").bring_up();
    for (const TapSpec& spec : taps) {
      Interface interface(spec.name);
      const Fd tap = interface.create_tap();
      interface.configure(spec);
      interface.bring_up();
      hand_over(tap);
    }
  }
}

bool is_own_user_namespace(int user_namespace) {
  struct stat own {};
  struct stat other {};
  return stat("/proc/self/ns/user", &own) == 0 && fstat(user_namespace, &other) == 0 &&
         own.st_ino == other.st_ino;
}

// Without these a user other than root loses every capability at exec, and with them the next setns().
void keep_capabilities_across_exec() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  checked(syscall(SYS_capget, &header, sets.data()), "read capabilities");
  for (const int capability : {CAP_SYS_ADMIN, CAP_NET_ADMIN, CAP_NET_RAW, CAP_NET_BIND_SERVICE}) {
    sets[0].inheritable |= 1U << capability;
    checked(syscall(SYS_capset, &header, sets.data()), "set capabilities");
    checked(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0), "keep capabilities");
  }
}

// A sysfs shows the network of whoever mounted it. Only its network part is taken, since a new /sys would
// hide the cgroups. Containers that mask parts of /sys refuse the mount, and programs seldom need it.
void mount_views(const std::filesystem::path& hosts_file) {
  if (unshare(CLONE_NEWNS) != 0 || mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0) return;
  const auto bind = [](const std::string& from, const std::string& to) {
    mount(from.c_str(), to.c_str(), nullptr, MS_BIND, nullptr);
  };
  bind(hosts_file, "/etc/hosts");
  const std::string devices = "/sys/devices/virtual/net";
  if (mount("sysfs", devices.c_str(), "sysfs", MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr) != 0)
    return;
  bind(devices + "/class/net", "/sys/class/net");
  bind(devices + "/devices/virtual/net", devices);
}

}  // namespace

PrivateNetworks make_private_networks(const std::vector<std::vector<TapSpec>>& devices) {
  std::pair<Fd, Fd> ends = make_socket_pair(SOCK_SEQPACKET);
  const pid_t child = fork_child([&] {
    ends.first = Fd();
    try {
      build_in_child(ends.second, devices);
    } catch (const std::exception& error) {
      send_to_parent(ends.second, error.what(), {});
    }
  });
  ends.second = Fd();

  PrivateNetworks made;
  try {
    made.user_namespace = receive_from_child(ends.first);
    for (const std::vector<TapSpec>& taps : devices) {
      PrivateNetwork& network = made.networks.emplace_back(PrivateNetwork{receive_from_child(ends.first)});
      while (network.taps.size() < taps.size()) network.taps.push_back(receive_from_child(ends.first));
    }
  } catch (const Failure&) {
    kill(child, SIGKILL);
    wait_for_exit(child);
    throw;
  }
  wait_for_exit(child);
  return made;
}

void enter_private_network(int user_namespace, int network_namespace,
                           const std::filesystem::path& hosts_file) {
  if (!is_own_user_namespace(user_namespace)) {
    checked(setns(user_namespace, CLONE_NEWUSER), "enter the lab's user namespace from this one");
    keep_capabilities_across_exec();
  }
  checked(setns(network_namespace, CLONE_NEWNET), "enter a network namespace");
  mount_views(hosts_file);
}

}  // namespace cnuas::os
