#include "lab/blades/blade_network.h"

#include <linux/if_ether.h>
#include <linux/if_tun.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "lab/control/blade_environment.h"
#include "lab/control/subnet_claim.h"
#include "lab/control/system_hosts.h"

namespace cnuas::lab {
namespace {

// Linux sends four multicast listener reports here as a device comes up. No router or snooping switch wants
// them, and flooding each to every blade would keep a lab of 500 busy for seconds.
constexpr std::array<std::uint8_t, ETH_ALEN> kMldRouters{0x33, 0x33, 0, 0, 0, 0x16};
constexpr int kJumboMtu = 9000;
constexpr int kFramesPerTurn = 64;

}  // namespace

os::TapSpec tap_for(const rdma::NicConfig& adapter, std::size_t index) {
  return {.name = fmt::format("cnuas{}", index),
          .mac = adapter.mac.bytes,
          .ipv4 = adapter.ipv4,
          .netmask = kSubnetMask,
          .mtu = kJumboMtu};
}

BladeNetwork::Bridge::Bridge(os::EventLoop& loop, int tap, rdma::NicPort& port)
    : tap_(tap),
      port_(port),
      watch_(loop, tap, EPOLLIN,
             [this](std::uint32_t) {
               read_from_tap(tap_, watch_, [this](Bytes frame) { port_.send_ethernet(rdma::Frame(frame)); });
             }),
      // A write fails only while a program has taken the device down, and then the frame is rightly lost.
      arrivals_(port.ethernet_observers().add(
          [tap](Bytes frame) { std::ignore = write(tap, frame.data(), frame.size()); })),
      link_changes_(port.cable().link_observers().add([this](bool up) { set_carrier(up); })) {}

void read_from_tap(int tap, os::Watch& watch, const std::function<void(Bytes)>& take) {
  std::array<std::uint8_t, rdma::Frame::kMaxSize> buffer;
  for (int count = 0; count < kFramesPerTurn; ++count) {
    std::fill_n(buffer.begin(), ETH_ZLEN, 0);  // short frames are padded, as an adapter would
    const ssize_t size = read(tap, buffer.data(), buffer.size());
    // A device that a program has deleted reports an error for ever, unless the watch is edge-triggered.
    if (size < 0 && errno != EAGAIN) watch.set_events(EPOLLET);
    if (size <= 0) return;
    if (std::equal(kMldRouters.begin(), kMldRouters.end(), buffer.begin())) continue;
    take(Bytes(buffer.data(), std::clamp<std::size_t>(size, ETH_ZLEN, buffer.size())));
  }
}

void BladeNetwork::Bridge::set_carrier(bool up) const {
  const int carrier = up ? 1 : 0;
  ioctl(tap_, TUNSETCARRIER, &carrier);
}

BladeNetwork::BladeNetwork(os::EventLoop& loop, int user_namespace, os::PrivateNetwork network,
                           const std::vector<rdma::Nic*>& adapters)
    : loop_(loop), user_namespace_(user_namespace), network_(std::move(network)) {
  for (std::size_t index = 0; index < adapters.size(); ++index) {
    if (adapters[index]->config().link_layer == rdma::LinkLayer::kEthernet)
      bridges_.emplace_back(loop, tap(index), adapters[index]->port());
  }
}

void BladeNetwork::open_door(const std::filesystem::path& blade_root,
                             const std::filesystem::path& hosts_file) {
  // For programs that the shim cannot reach, such as ping, which has file capabilities.
  write_system_hosts(blade_root / kSystemHostsFile, hosts_file);
  door_.emplace(loop_, blade_root / kNetworkSocket, SOCK_SEQPACKET, [this](os::Fd visitor) {
    os::send_with_fds(visitor.get(), bytes_of('+'),
                      std::array{user_namespace_, network_.network_namespace.get()});
  });
}

}  // namespace cnuas::lab
