// A scenario while it is being read. Files fill it in, settings change it, and then it is lowered.
#pragma once

#include "base/toml_reader.h"
#include "predict/network/fabric_design.h"
#include "predict/network/simai_conf.h"
#include "predict/scenario/scenario.h"

namespace cnuas::predict {

inline constexpr double kMaxSlowdown = 1000;
inline constexpr std::size_t kMaxConfBytes = 1 << 20;

struct Faults {
  // Something that happens to the link between two nodes.
  struct OnLink {
    std::string place;
    NodeId one = 0;
    NodeId other = 0;
    Nanos fails_at = kNoTime;
    std::optional<double> loss;
  };
  struct SlowRank {
    std::string place;
    NodeId rank = 0;
    double factor = 1;
  };

  std::optional<double> loss;  // on every link but NVLink
  std::optional<Nanos> retransmit_timeout;
  std::vector<OnLink> links;
  std::vector<SlowRank> slow_ranks;
};

struct Draft {
  Scenario scenario;
  std::optional<SimaiConf> conf;
  std::optional<FabricDesign> design;
  std::uint64_t seed = 1;
  Nanos send_latency = 3 * kMicrosecond;
  bool hand_written = false;
  Faults faults;

  // These remember the text as part of the scenario's identity.
  void use_trace(const std::string& text, const std::string& path, bool strict);
  void use_conf(const std::string& text, const std::string& path);
  void use_topology(const std::string& path);
  TraceWorkload& workload();
};

inline const std::vector<std::string_view> kFidelities = {"simai", "megatron"};
inline const std::vector<std::string_view> kSchedules = {"gpipe", "1f1b"};
inline const std::vector<std::string_view> kDataQueues = {"fifo", "lifo"};

Nanos from_seconds(double seconds);
// A file that a scenario names, which is relative to the scenario.
std::string path_beside(const std::string& scenario_file, const TomlValue& name);

void apply_setting(const Setting& setting, Draft& draft);                               // settings.cc
void read_aicb(const TomlValue& root, const std::string& scenario_file, Draft& draft);  // aicb.cc
void read_fabric_tables(const TomlValue& root, const Topology& topology,
                        NetworkSettings& settings);  // fabric_tables.cc
// The seed, experts, topk and tokens of either kind of routing table. In aicb.cc.
ExpertRouting read_routing_sizes(const TomlValue& table, std::string_view tokens_key);
// Gives the number of the transport that a collective or flow describes, adding it if new. In
// fabric_tables.cc.
std::uint16_t read_transport(const TomlValue& owner, NetworkSettings& settings, Notes& notes);
void read_hand_written(const TomlValue& root, Scenario& scenario);  // hand_written.cc

}  // namespace cnuas::predict
