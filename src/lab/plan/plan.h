// What a lab is to consist of: checked, with every port and address chosen, and with nothing running.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "gpu/rack/protocol.h"
#include "lab/plan/manage_plan.h"
#include "rdma/fault/fault_spec.h"
#include "rdma/nic/config.h"
#include "rdma/switch/switch.h"

namespace cnuas::lab {

// The first two follow from the address plan. The others keep a mistyped number from filling the memory.
inline constexpr std::size_t kMaxRacks = 256;
inline constexpr std::size_t kMaxAdaptersPerRack = 252;  // the switch also needs an uplink and a console
inline constexpr std::size_t kMaxAdaptersPerBlade = 32;
inline constexpr std::size_t kMaxAdapters = 16384;
inline constexpr std::size_t kMaxSwitches = 2048;
inline constexpr std::size_t kMaxFaults = 4096;
inline constexpr std::size_t kMaxFaultsPerAdapter = 16;

// Whose IP stack a blade's programs use: the machine's, or one of the blade's own on its emulated adapters.
enum class Network { kLoopback, kNamespace };

// What a blade is: processes here, a virtual machine with our adapter, or one with Linux's Soft-RoCE instead.
enum class BladeMode { kHost, kGuest, kSoftRoce };

// How two accelerators of one rack reach each other: through shared memory, or frame by frame through the
// switch.
enum class PeerPath { kFast, kSwitched };

// In the order of the enumerators.
inline const std::vector<std::string_view> kPeerPathNames{"fast", "switched"};
inline const std::vector<std::string_view> kModeNames{"host", "guest", "soft-roce"};
inline const std::vector<std::string_view> kNetworkNames{"loopback", "namespace"};
inline const std::vector<std::string_view> kLinkLayerNames{"roce", "ib"};

inline std::string_view name_of(BladeMode mode) { return kModeNames[static_cast<std::size_t>(mode)]; }
inline std::string_view name_of(Network network) { return kNetworkNames[static_cast<std::size_t>(network)]; }
inline std::string_view name_of(rdma::LinkLayer layer) {
  return kLinkLayerNames[static_cast<std::size_t>(layer)];
}

struct SwitchPort {
  std::size_t device = 0;  // an index into LabPlan::switches
  std::size_t port = 0;
};

struct AdapterPlan {
  // The low half of its IPv4 address: the rack's number, then its own number in the rack, from 1.
  std::uint16_t position = 0;
  SwitchPort cabled_to;
};

struct AdapterLimit {
  std::string_view name;
  std::uint32_t rdma::NicLimits::*field;
  std::int64_t lowest = 1;
};

inline constexpr std::array<AdapterLimit, 12> kAdapterLimits{{
    {"max_qp", &rdma::NicLimits::max_qp},
    {"max_qp_wr", &rdma::NicLimits::max_qp_wr},
    {"max_sge", &rdma::NicLimits::max_sge},
    {"max_inline_data", &rdma::NicLimits::max_inline_data, 0},
    {"max_cq", &rdma::NicLimits::max_cq},
    {"max_cqe", &rdma::NicLimits::max_cqe},
    {"max_mr", &rdma::NicLimits::max_mr},
    {"max_pd", &rdma::NicLimits::max_pd},
    {"max_ah", &rdma::NicLimits::max_ah},
    {"max_srq", &rdma::NicLimits::max_srq, 0},
    {"max_srq_wr", &rdma::NicLimits::max_srq_wr},
    {"max_rd_atomic", &rdma::NicLimits::max_rd_atomic},
}};

struct GuestSettings {
  std::uint32_t memory_mib = 512;
  std::uint32_t cpus = 1;
  std::string provider = "cnuas";
  // Absolute paths. Without them, Debian's kernel and this machine's files.
  std::string kernel;
  std::string disk;
};

struct AcceleratorSettings {
  std::uint32_t count = 1;
  std::uint64_t memory_mib = gpu::rack::kDefaultMemoryMib;
  PeerPath path = PeerPath::kFast;
};

struct AdapterSettings {
  rdma::LinkLayer link_layer = rdma::LinkLayer::kEthernet;
  ibv_mtu mtu = IBV_MTU_4096;
  rdma::NicLimits limits;
  BladeMode mode = BladeMode::kHost;
  GuestSettings guest;
  AcceleratorSettings accelerators;
};

struct BladePlan {
  std::string name;
  std::string rack;  // empty if it stands in none
  AdapterSettings settings;
  std::vector<AdapterPlan> adapters;
  // Of its first accelerators, in LabPlan::peer_switches. The others have no CnuasLink cable.
  std::vector<SwitchPort> peer_ports;
};

struct PeerSwitchPlan {
  std::string rack;
  std::size_t ports = 0;  // for accelerators
};

struct LinkPlan {
  SwitchPort from, to;
};

struct FaultPlan {
  std::string blade;
  std::size_t adapter = 0;
  rdma::FaultSpec spec;
};

// Which host runs what, in a lab that is split over several. A blade is where its switches are.
struct Placement {
  std::size_t hosts = 1;
  std::size_t own_host = 0;
  std::vector<std::size_t> switch_hosts;  // empty unless the lab is split

  bool is_split() const { return !switch_hosts.empty(); }
  std::size_t host_of(std::size_t device) const { return is_split() ? switch_hosts[device] : 0; }
  std::size_t host_of(const BladePlan& blade) const { return host_of(blade.adapters[0].cabled_to.device); }
  bool is_here(std::size_t device) const { return host_of(device) == own_host; }
  bool is_here(const BladePlan& blade) const { return host_of(blade) == own_host; }
};

struct LabPlan {
  Network network = Network::kLoopback;
  bool subnet_manager = true;                // the integrated one, for InfiniBand
  std::vector<rdma::SwitchConfig> switches;  // a rack's switch has the rack's name
  std::vector<BladePlan> blades;
  std::vector<LinkPlan> links;
  ManagePlan manage;
  std::vector<FaultPlan> faults;
  std::vector<PeerSwitchPlan> peer_switches;
  Placement placement;
};

rdma::MacAddress mac_of_adapter(std::uint16_t position);
std::uint64_t guid_of_switch(std::size_t index);
// "rxe0", "rxe1", ...: the stock provider drives only devices that are named so.
std::string name_of_adapter(std::size_t index);

// Throws InputError, with a suggestion, for a name that is not among `names`. `kind` is "blade" or the like.
std::size_t index_of_name(std::string_view kind, std::string_view name,
                          const std::vector<std::string_view>& names);
std::size_t index_of_blade(const LabPlan& plan, std::string_view name);
std::size_t index_of_adapter(const BladePlan& blade, std::string_view name);
std::size_t index_of_switch(const LabPlan& plan, std::string_view name);

// Gives each rack that has accelerators a CnuasLink switch, and cables as many as it can take.
void plan_peer_fabric(LabPlan& plan);

// A blade's name, or for a range such as "a0-a3" or "a0-3" those from one to the other. Throws InputError.
std::vector<std::string> blades_in_range(const std::string& word, const std::vector<std::string_view>& names);

// Leaves the other blades' ports empty. No address changes.
void keep_only_blades(LabPlan& plan, const std::vector<std::string>& ranges);

// What is allowed but is seldom meant, in words.
std::vector<std::string> warnings_about(const LabPlan& plan);

}  // namespace cnuas::lab
