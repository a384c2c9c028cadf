#pragma once

#include <deque>
#include <optional>

#include "rdma/nic/nic.h"
#include "rdma/subnet/subnet_manager.h"
#include "target.h"

namespace cnuas::fuzz {

// Two adapters on a row of switches, one at each end. On InfiniBand the first switch runs the subnet manager.
class Fabric {
 public:
  Fabric(Scheduler& scheduler, rdma::Nic& first, rdma::Nic& second, std::size_t switch_count,
         const rdma::Dcb& dcb = {});

  // Returns when the adapters are active. Unless `tampered`, they must become so.
  void bring_up(bool tampered = false);

  std::deque<rdma::Switch> switches;
  std::deque<rdma::subnet::ManagedNode> nodes;  // on InfiniBand: the adapters' and then the switches'
  std::optional<rdma::subnet::SubnetManager> manager;

 private:
  Scheduler& scheduler_;
};

inline rdma::LinkLayer choose_link_layer(Input& input) {
  return input.pick({rdma::LinkLayer::kEthernet, rdma::LinkLayer::kInfiniBand});
}

inline constexpr std::uint32_t kNetwork = 0x0A2A'0000;

inline rdma::NicConfig adapter_config(rdma::LinkLayer link_layer, std::uint8_t number) {
  return {.link_layer = link_layer, .mac = {{2, 0, 0, 0, 0, number}}, .ipv4 = kNetwork + number};
}

// A sound request of one of the classes that our agents and administrator serve.
rdma::subnet::MadMessage make_request(Input& input);

}  // namespace cnuas::fuzz
