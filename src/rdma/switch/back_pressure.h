// Keeps Ethernet lossless where a cable to another host is slower than the adapters that feed it. That is the
// machines' doing and not the fabric's, so it must cost no frame. When such a cable holds a port back, the
// switch holds back the ports that send to it, and so on back to the adapters. No frame waits here.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "rdma/switch/switch.h"

namespace cnuas::rdma {

class BackPressure {
 public:
  explicit BackPressure(Switch& device) : switch_(device), holds_(device.port_count()) {}

  // `exit` is held back, and has been given a frame from `entry` all the same.
  void hold(std::size_t entry, std::size_t exit);

 private:
  struct Exit {
    std::set<std::size_t> held_entries;
    Subscription subscription;
  };

  void release(std::size_t exit);

  Switch& switch_;
  std::map<std::size_t, Exit> exits_;
  std::vector<unsigned> holds_;  // by port of entry: how many exits it waits for
};

}  // namespace cnuas::rdma
