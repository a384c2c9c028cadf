// A scenario while it is being read. Files fill it in, settings change it, and then it is lowered.
#pragma once

#include <set>

#include "base/toml_reader.h"
#include "predict/import/foreign_formats.h"
#include "predict/network/fabric_design.h"
#include "predict/network/simai_conf.h"
#include "predict/network/transport/choice.h"
#include "predict/scenario/benchmark.h"
#include "predict/scenario/scenario.h"

namespace cnuas::predict {

inline constexpr double kMaxSlowdown = 1000;
inline constexpr std::int64_t kMaxFlaps = 10'000;

// What scenarios and settings take. A bare number is in the unit that its key has always had.
inline constexpr Accepted<Duration> kTimeOfRun{0s, Duration(kMaxDuration), "s"};
inline constexpr Accepted<Duration> kStartDelay{0s, 1000s, "s"};
inline constexpr Accepted<Duration> kTimer{0ns, Duration(kMaxComputeTime), "ns"};
inline constexpr Accepted<BitRate> kLinkRate{kMinRate, kMaxRate, "b/s"};
constexpr Accepted<ByteSize> bytes_within(std::int64_t min, std::int64_t max) {
  return {ByteSize::bytes(min), ByteSize::bytes(max), "B"};
}

struct Faults {
  struct OnLink {
    std::string place;
    NodeId one = 0;
    NodeId other = 0;
    Duration fails_at{};  // in `failing_links` and `flapping_links`
    double loss = 0;      // in `lossy_links`
    double factor = 1;    // in `slow_links`
    Duration away{};      // these three in `flapping_links`
    Duration period{};
    std::int64_t times = 0;
  };
  struct SlowRank {
    std::string place;
    NodeId rank = 0;
    double factor = 1;
  };

  std::optional<double> loss;  // on every link but NVLink
  std::optional<Duration> retransmit_timeout;
  bool full_buffers_drop = false;
  std::vector<OnLink> lossy_links;
  std::vector<OnLink> failing_links;
  std::vector<OnLink> slow_links;
  std::vector<OnLink> flapping_links;
  std::vector<SlowRank> slow_ranks;
};

struct TransportDraft {
  std::optional<TransportKind> kind;
  std::optional<bool> pfc;
  std::optional<Fraction> target_load;  // these three are HPCC's
  std::optional<BitRate> additive_increase;
  std::optional<std::uint32_t> max_stage;
  NsccChoice nscc;
  std::map<std::string, std::string> parameters;  // where each that belongs to one transport was given
};

enum class Placement { kPacked, kInterleaved, kRandom };

struct JobDraft {
  std::string name;
  std::string place;
  Trace trace;
  Nanos start = 0;
  std::vector<NodeId> hosts;  // empty until it is placed
};

enum class FileKind { kTrace, kTopology, kConf, kScenario };

struct InputFile {
  std::string path;
  std::string text;
  std::string sha256;  // of its bytes
  std::optional<ForeignFormat::Kind> foreign;
};

// Refuses a file that is plainly of another kind, and says where that kind goes. In input_files.cc.
InputFile read_input(const std::string& path, FileKind kind, bool takes_foreign = false);

struct Draft;
// Another tool's, which is lowered once the fabric is known.
struct ImportedWorkload {
  std::uint32_t ranks = 0;
  std::function<Plan(Draft&)> lower;
};

struct Draft {
  Scenario scenario;
  // Settled before any file but the scenario is read, because a trace is read by its rules.
  Fidelity fidelity = Fidelity::kNccl;
  std::optional<System> system;
  std::vector<Setting> system_settings;
  std::optional<std::string> lab;
  std::optional<std::uint32_t> gpus;
  std::optional<bool> nvls, pxn;  // as SimAI's variables give them
  std::optional<PipelineSchedule> schedule;
  std::optional<ImportedWorkload> imported;
  Notes import_notes;
  std::vector<JobDraft> jobs;
  Placement placement = Placement::kPacked;
  std::optional<Pattern> collective;  // these two make a benchmark
  std::optional<std::int64_t> size;
  SimaiConf conf{"", "--set"};  // without a file, it has the keys that settings give
  bool has_conf_file = false;
  std::string conf_sha256;
  std::optional<FabricDesign> design;
  std::uint64_t seed = 1;
  std::optional<Duration> send_latency;
  std::optional<std::int64_t> buffer_bytes;
  TransportDraft transport;
  Routing routing = Routing::kEcmp;
  std::uint32_t queue_pairs = 1;
  std::map<Activity, std::uint8_t> traffic_classes;
  std::optional<std::uint8_t> ack_class;
  std::set<std::string> names_set;  // of the settings applied so far
  bool hand_written = false;
  Faults faults;

  bool nccl() const { return fidelity == Fidelity::kNccl; }
  // These remember the text as part of the scenario's identity.
  void use_trace(const InputFile& file, bool strict);
  void use_conf(const InputFile& file);
  void use_topology(const std::string& path);
  void use_system(const std::string& name_or_path);
  TraceWorkload& workload();
};

inline const std::vector<std::string_view> kPlacements = {"packed", "interleaved", "random"};
inline const std::vector<std::string_view> kSchedules = {"gpipe", "1f1b"};
inline const std::vector<std::string_view> kDataQueues = {"fifo", "lifo"};

// A file that a scenario names, which is relative to the scenario.
std::string path_beside(const std::string& scenario_file, const TomlValue& name);

// A built-in system's name, or else a file beside the scenario.
std::string system_beside(const std::string& scenario_file, const TomlValue& name);

// Makes the topology if a system or a lab gives it. Under `nccl`, it also sets the network's rules.
// `gpus_of_workload` may be 0. In fabric.cc.
void settle_fabric(const Request& request, Draft& draft, std::uint32_t gpus_of_workload);
// These three are in imported.cc. A file's content tells its format.
void use_workload_file(const std::string& path, Draft& draft);
void use_chakra(const std::string& prefix, Draft& draft);
Topology read_topology(const std::string& path, Notes& notes);
void read_jobs(const TomlValue& root, const std::string& scenario_file, Draft& draft);  // jobs.cc
void lower_jobs(Draft& draft);                                                          // jobs.cc
Fidelity read_fidelity(const Setting& setting);                                         // settings.cc
Faults read_faults(const TomlValue& table);                                             // faults.cc
void apply_faults(const Faults& faults, Scenario& scenario);                            // faults.cc
bool names_file(const Setting& setting);                                                // settings.cc
void apply_setting(const Setting& setting, Draft& draft);                               // settings.cc
void read_aicb(const TomlValue& root, const std::string& scenario_file, Draft& draft);  // aicb.cc
void read_fabric_tables(const TomlValue& root, const Topology& topology,
                        NetworkSettings& settings);  // fabric_tables.cc
// As `apply_setting`, but a setting of the command line may still replace it. In settings.cc.
void apply_setting_of_a_file(const Setting& setting, Draft& draft);
// These three are in transports.cc. The second comes before the conf is applied, and the third after.
void read_transport_table(const TomlValue& table, Draft& draft);
void settle_cc_mode(Draft& draft);
void apply_transport(Draft& draft);
// The seed, experts, topk and tokens of either kind of routing table. In aicb.cc.
ExpertRouting read_routing_sizes(const TomlValue& table, std::string_view tokens_key);
// Gives the number of the transport that a collective or flow describes, adding it if new. In
// fabric_tables.cc.
std::uint16_t read_transport(const TomlValue& owner, NetworkSettings& settings, Notes& notes);
void read_hand_written(const TomlValue& root, Scenario& scenario);  // hand_written.cc

}  // namespace cnuas::predict
