// A scenario while it is being read. Files fill it in, settings change it, and then it is lowered.
#pragma once

#include <set>

#include "base/toml_reader.h"
#include "predict/network/fabric_design.h"
#include "predict/network/simai_conf.h"
#include "predict/scenario/scenario.h"

namespace cnuas::predict {

inline constexpr double kMaxSlowdown = 1000;
inline constexpr double kMaxSeconds = static_cast<double>(kMaxDuration) / kSecond;

struct Faults {
  struct OnLink {
    std::string place;
    NodeId one = 0;
    NodeId other = 0;
    Nanos fails_at = kNoTime;  // in `failing_links`
    double loss = 0;           // in `lossy_links`
  };
  struct SlowRank {
    std::string place;
    NodeId rank = 0;
    double factor = 1;
  };

  std::optional<double> loss;  // on every link but NVLink
  std::optional<Nanos> retransmit_timeout;
  std::vector<OnLink> lossy_links;
  std::vector<OnLink> failing_links;
  std::vector<SlowRank> slow_ranks;
};

enum class FileKind { kTrace, kTopology, kConf, kScenario };

struct InputFile {
  std::string path;
  std::string text;
  std::string sha256;  // of its bytes
};

// Refuses a file that is plainly of another kind, and says where that kind goes. In input_files.cc.
InputFile read_input(const std::string& path, FileKind kind);

struct Draft {
  Scenario scenario;
  std::optional<SimaiConf> conf;
  std::optional<FabricDesign> design;
  std::uint64_t seed = 1;
  std::optional<Nanos> send_latency;
  std::optional<std::int64_t> buffer_bytes;
  std::set<std::string> names_set;  // of the settings applied so far
  bool hand_written = false;
  Faults faults;

  // These remember the text as part of the scenario's identity.
  void use_trace(const InputFile& file, bool strict);
  void use_conf(const InputFile& file);
  void use_topology(const std::string& path);
  TraceWorkload& workload();
};

inline const std::vector<std::string_view> kFidelities = {"simai", "megatron"};
inline const std::vector<std::string_view> kSchedules = {"gpipe", "1f1b"};
inline const std::vector<std::string_view> kDataQueues = {"fifo", "lifo"};

Nanos from_seconds(double seconds);
// A file that a scenario names, which is relative to the scenario.
std::string path_beside(const std::string& scenario_file, const TomlValue& name);

Faults read_faults(const TomlValue& table);                                             // faults.cc
void apply_faults(const Faults& faults, Scenario& scenario);                            // faults.cc
bool names_file(const Setting& setting);                                                // settings.cc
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
