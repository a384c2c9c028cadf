// A run as the user describes it: a scenario file or SimAI's three files, with any settings on top.
#pragma once

#include "base/error.h"
#include "predict/system/system.h"
#include "predict/training/lowering.h"
#include "predict/training/simulation.h"

namespace cnuas::predict {

// NAME=VALUE from the command line, the environment or a sweep. A later one wins.
struct Setting {
  std::string name;
  std::string value;
  std::string place;  // for messages: "--set seed"
};

struct Request {
  std::string scenario_file;  // if empty, the settings must name a workload and a fabric
  std::vector<Setting> settings;
  Fidelity unnamed_fidelity = Fidelity::kNccl;
  // Labs belong to another wing.
  std::function<Cabling(const std::string& path)> read_lab;
};

using Fields = std::vector<std::pair<std::string, std::string>>;

// Where a workload came from. It follows the settings, so that a manifest names only what really ran.
struct Provenance {
  bool wants_manifest = false;  // as [workload.aicb] does, and SimAI's command line does not
  std::string trace_name;
  std::string trace_sha256;
  std::string conf_sha256;
  std::string topology_name;  // empty unless it is one of SimAI's pinned files
  std::string topology_sha256;
  bool pins_environment = false;
  Fields overrides;
};

struct TraceWorkload {
  Trace trace;
  LoweringOptions options;
  LoweringCounts counts;
  Provenance provenance;
};

struct PlacedJob {
  std::string name;
  std::vector<NodeId> hosts;  // by rank
  Nanos start = 0;
};

struct Scenario {
  std::string title;
  Experiment experiment;
  std::uint32_t ranks = 0;  // of the workload, which may leave some of the GPUs idle
  Nanos duration = kNoTime;
  std::optional<TraceWorkload> workload;  // if it is one trace
  std::vector<PlacedJob> jobs;
  std::optional<System> system;  // under `nccl`
  double planned_packets = 0;
  Notes notes;
  // Every input but the duration, so that a checkpoint can tell whose it is.
  std::string identity;
  // The same without a setting that names the fidelity that the run would have had anyway, if there is one.
  std::string other_identity;
};

// What was passed over on the way to a refusal often explains it.
class Refusal : public InputError {
 public:
  Refusal(const InputError& cause, Notes notes) : InputError(cause), notes_(std::move(notes)) {}
  const Notes& notes() const { return notes_; }

 private:
  Notes notes_;
};

// Throws Refusal.
Scenario load_scenario(const Request& request);
// The files that a request names, itself or in its scenario, even if it would be refused. In input_files.cc.
std::vector<std::string> input_files(const Request& request);
// Those of its [[job]] tables, which no setting changes. None if they cannot be read. In jobs.cc.
std::vector<std::string> job_names(const Request& request);

// These four are in settings.cc. The last splits NAME=VALUE, and refuses a name that is not among `names`.
Routing routing_in(const Setting& setting);
std::uint32_t queue_pairs_in(const Setting& setting);
std::vector<std::string_view> run_setting_names();
Setting parse_setting(const std::string& text, const std::string& option,
                      const std::vector<std::string_view>& names = run_setting_names());

}  // namespace cnuas::predict
