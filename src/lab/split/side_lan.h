// IP between the InfiniBand blades of a split lab, whose programs need it to find one another. There is no IP
// over InfiniBand, so this stands for a cluster's management Ethernet, and its frames cross no switch.
#pragma once

#include <deque>

#include "lab/running/lab.h"
#include "mesh/post.h"

namespace cnuas::lab::split {

class SideLan {
 public:
  SideLan(Lab& lab, mesh::Post& post);

 private:
  using Mac = std::array<std::uint8_t, 6>;
  struct Station {
    std::size_t host = 0;
    int tap = -1;  // if it is here
  };

  void send(Bytes frame);
  void deliver(Bytes frame) const;

  const Placement& placement_;
  mesh::Post& post_;
  std::map<Mac, Station> stations_;
  std::deque<os::Watch> watches_;
  Subscription arrivals_;
};

}  // namespace cnuas::lab::split
