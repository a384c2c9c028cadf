// `cnuas subnet`.
#pragma once

#include "base/record.h"

namespace cnuas::lab {

inline constexpr std::array<std::string_view, 2> kManagerStateNames{"settled", "sweeping"};
inline constexpr std::array<std::string_view, 2> kNodeTypeNames{"adapter", "switch"};

struct ManagerStatus {
  std::string switch_;  // where it runs
  OneOf<kManagerStateNames> state;
  std::size_t nodes = 0;
  std::uint64_t sweeps = 0;
  std::uint64_t smps_sent = 0;
  std::int64_t last_sweep_us = 0;
  std::optional<std::string> last_failure;
};

struct NodeStatus {
  std::string name;  // "a0 rxe0", or a switch's
  OneOf<kNodeTypeNames> type;
  std::string guid;
  std::uint16_t lid = 0;
  std::string state;
  std::uint16_t sm_lid = 0;
  bool runs_manager = false;
};

struct ManagerList {
  std::vector<ManagerStatus> managers;
};

struct SubnetStatus {
  std::vector<ManagerStatus> managers;
  std::vector<NodeStatus> nodes;
};

struct LidRoute {
  std::uint16_t lid = 0;
  std::optional<std::string> to;
  std::size_t ib_port = 0;
  std::string via;
};

struct RouteList {
  std::string switch_;
  std::vector<LidRoute> routes;
};

struct MulticastGroup {
  std::string gid;
  std::uint16_t lid = 0;
  std::string qkey;
  int mtu = 0;
  std::vector<std::string> members;
};

struct GroupList {
  std::vector<MulticastGroup> groups;
};

}  // namespace cnuas::lab
