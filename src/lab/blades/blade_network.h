// A blade's own IP stack, whose Ethernet devices are its emulated adapters.
#pragma once

#include <deque>
#include <filesystem>
#include <optional>
#include <vector>

#include "os/private_network.h"
#include "os/unix_socket.h"
#include "rdma/nic/nic.h"

namespace cnuas::lab {

// Takes a turn's worth of the frames that a blade's IP stack has sent. `watch` is the one on `tap`.
void read_from_tap(int tap, os::Watch& watch, const std::function<void(Bytes)>& take);

// The device that stands for a blade's adapter number `index`.
os::TapSpec tap_for(const rdma::NicConfig& adapter, std::size_t index);

class BladeNetwork {
 public:
  // `network` has a TAP for each of `adapters`. They and `user_namespace` must outlive this. The TAP of an
  // InfiniBand adapter is left for lab/split/side_lan.h.
  BladeNetwork(os::EventLoop& loop, int user_namespace, os::PrivateNetwork network,
               const std::vector<rdma::Nic*>& adapters);

  int tap(std::size_t adapter) const { return network_.taps[adapter].get(); }

  // Lets programs in, through files in the blade's directory.
  void open_door(const std::filesystem::path& blade_root, const std::filesystem::path& hosts_file);

 private:
  class Bridge {
   public:
    Bridge(os::EventLoop& loop, int tap, rdma::NicPort& port);

   private:
    void set_carrier(bool up) const;

    int tap_;
    rdma::NicPort& port_;
    os::Watch watch_;
    Subscription arrivals_;
    Subscription link_changes_;
  };

  os::EventLoop& loop_;
  int user_namespace_;
  os::PrivateNetwork network_;
  std::deque<Bridge> bridges_;
  std::optional<os::UnixListener> door_;
};

}  // namespace cnuas::lab
