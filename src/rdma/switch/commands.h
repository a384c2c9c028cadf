// What can be asked of a switch, and what it answers. The management socket and `cnuas switch` both come from
// this one list. Nothing here needs a switch; management.h runs the commands.
#pragma once

#include "base/parameter.h"
#include "base/result_type.h"
#include "rdma/fabric/dcb.h"
#include "rdma/switch/counters.h"
#include "rdma/switch/port_queues.h"
#include "rdma/switch/switch.h"

namespace cnuas::rdma {

struct SwitchCommand {
  std::string name;  // "ports", "counters", "link", ...
  std::string summary;
  std::vector<Parameter> parameters;
  bool changes_state = false;
  ResultType result;
};

const std::vector<SwitchCommand>& switch_commands();

inline constexpr std::array<std::string_view, 3> kLinkStateNames{"up", "down", "disabled"};
enum class LinkState { kUp, kDown, kDisabled };

inline LinkState link_state_of(const Port& port) {
  return port.link_up() ? LinkState::kUp : port.enabled() ? LinkState::kDown : LinkState::kDisabled;
}

struct PortOverview {
  std::size_t port = 0;
  std::string label;
  OneOf<kLinkStateNames> link;
  OneOf<kPortModeNames> mode;
  bool console = false;
  bool mirrored = false;
  bool blocked = false;
  std::uint16_t untagged = 0;
  std::string tagged;
  std::uint64_t rx_frames = 0;
  std::uint64_t tx_frames = 0;
  std::uint64_t drops = 0;
};

struct SwitchPorts {
  std::string switch_;
  std::vector<PortOverview> ports;
};

struct PortCounters {
  std::size_t port = 0;
  std::string label;
  Inline<SwitchCounters> counters;
};

struct SwitchPortCounters {
  std::string switch_;
  std::vector<PortCounters> ports;
};

// With a member for each of dcb_settings(), in the form that it takes.
struct DcbSettings {
  std::string rate;
  std::int64_t bits_per_second = 0;
  std::int64_t queue_kib = 0;
  std::string pfc;
  std::int64_t pause_kib = 0;
  std::string ets;
  std::string ecn;
  std::int64_t ecn_min_kib = 0;
  std::int64_t ecn_max_kib = 0;
  double ecn_probability = 0;
  std::string dcqcn;
};

DcbSettings describe_dcb(const Dcb& dcb);

struct PortDcb {
  std::size_t port = 0;
  std::string label;
  Inline<DcbSettings> settings;
};

struct SwitchDcb {
  std::string switch_;
  std::vector<PortDcb> ports;
};

struct PriorityQueue {
  unsigned priority = 0;
  Inline<QueueReport> report;
};

struct QueuedPort {
  Inline<PortDcb> dcb;
  std::vector<PriorityQueue> queues;  // only the priorities that have had traffic
};

struct SwitchQueues {
  std::string switch_;
  std::vector<QueuedPort> ports;
};

struct LearntAddress {
  std::uint16_t vlan = 0;
  std::string mac;
  std::size_t port = 0;
  std::int64_t age_seconds = 0;
};

struct SwitchAddresses {
  std::string switch_;
  std::vector<LearntAddress> addresses;
};

}  // namespace cnuas::rdma
