#include "cli/sim/sim_request.h"

#include <sched.h>

#include <cstdlib>

#include "lab/plan/lab_file.h"
#include "predict/estimate/estimate.h"

namespace cnuas::cli {
namespace {

using Kind = Option::Kind;

void read_options(const Arguments& arguments, std::initializer_list<const char*> names,
                  predict::Request& request) {
  for (const std::string name : names) {
    if (const auto value = arguments.text("--" + name))
      request.settings.push_back({name, *value, "--" + name});
  }
}

}  // namespace

predict::Cabling read_cabling(const std::string& path) {
  const lab::LabPlan plan = lab::load_plan({.file = path});
  predict::Cabling cabling{.name = path, .switches = static_cast<std::uint32_t>(plan.switches.size())};
  for (const lab::BladePlan& blade : plan.blades) {
    predict::Cabling::Host& host = cabling.hosts.emplace_back(predict::Cabling::Host{blade.name});
    for (const lab::AdapterPlan& adapter : blade.adapters)
      host.switches.push_back(static_cast<std::uint32_t>(adapter.cabled_to.device));
  }
  for (const lab::LinkPlan& link : plan.links) cabling.links.emplace_back(link.from.device, link.to.device);
  return cabling;
}

std::vector<Option> fabric_options(std::vector<Option> own) {
  own.insert(
      own.end(),
      {
          {"--system", "a100, h100, h200, b200, gb200-nvl72, or a system file", Kind::kValue, false, "NAME"},
          {"-g,--gpus", "How many; the default is the trace's, the topology's or the lab's", Kind::kValue,
           false, "N"},
          {"-n,--topology", "A topology of SimAI, HPCC or ASTRA-sim, in place of the system's links",
           Kind::kValue, false, "TOPOLOGY"},
          {"--lab", "A lab file, whose cables replace the system's fabric", Kind::kValue, false, "FILE"},
          {"-c,--conf", "A SimAI.conf", Kind::kValue, false, "CONF"},
          {"--seed", "Of the switches' hashes, ECN marking and loss", Kind::kValue, false, "N"},
          {"--set", "Change a setting, as in fabric.spines=8, BUFFER_SIZE=16 or slow_rank=3:1.5", Kind::kList,
           false, "NAME=VALUE"},
          {"--no-shortcuts", "Simulate every packet; the result is the same", Kind::kFlag},
          estimate_option(),
      });
  return own;
}

void read_fabric_options(const Arguments& arguments, predict::Request& request) {
  request.read_lab = read_cabling;
  read_options(arguments, {"system", "gpus", "lab", "topology", "conf", "seed"}, request);
  for (const std::string& text : arguments.list("--set"))
    request.settings.push_back(predict::parse_setting(text, "--set"));
}

std::vector<Option> request_options(const std::vector<Option>& more) {
  std::vector<Option> options = fabric_options({
      {"SCENARIO", "A scenario file (TOML), in place of -w and a fabric"},
      {"-w,--trace", "An AICB trace, or an htsim connection matrix", Kind::kValue, false, "TRACE"},
      {"--chakra", "A Chakra trace: PREFIX.0.et, PREFIX.1.et and so on", Kind::kValue, false, "PREFIX"},
      {"--fidelity", "nccl (the default), simai for SimAI's rules, or megatron for those with pipelines",
       Kind::kValue, false, "NAME"},
      {"--duration", "Stop at this simulated time, such as 20ms or 0.5s", Kind::kValue, false, "TIME"},
  });
  options.insert(options.end(), more.begin(), more.end());
  return options;
}

predict::Request read_request(const Arguments& arguments) {
  predict::Request request{arguments.text("SCENARIO").value_or("")};
  // A scenario pins these itself, so that it gives the same result in any shell.
  for (const char* name : {"AS_SEND_LAT", "AS_NVLS_ENABLE", "AS_PXN_ENABLE"}) {
    const char* value = std::getenv(name);
    if (value == nullptr || *value == '\0') continue;
    if (request.scenario_file.empty()) {
      request.settings.push_back({name, value, name});
    } else {
      print_notes({fmt::format("a scenario ignores {0} in the environment; use --set {0}=VALUE", name)});
    }
  }
  if (arguments.has("--trace") && arguments.has("--chakra"))
    throw InputError("-w and --chakra both give the workload; leave one out");
  read_options(arguments, {"trace", "chakra", "fidelity", "duration"}, request);
  read_fabric_options(arguments, request);
  return request;
}

void print_notes(const predict::Notes& notes) {
  for (const std::string& note : notes) fmt::print(stderr, "note: {}\n", note);
}

predict::Scenario load_with_notes(const predict::Request& request) {
  try {
    predict::Scenario scenario = load_scenario(request);
    print_notes(scenario.notes);
    return scenario;
  } catch (const predict::Refusal& refusal) {
    print_notes(refusal.notes());
    throw;
  }
}

Option estimate_option() {
  return {"--estimate", "Simulate a sample of the traffic, and give a confidence interval", Kind::kFlag};
}

bool wants_estimate(const Arguments& arguments, std::initializer_list<const char*> need_every_packet) {
  if (!arguments.has("--estimate")) return false;
  for (const char* option : need_every_packet) {
    if (arguments.has(option))
      throw InputError("{} needs every packet, and --estimate skips most; leave one of the two out", option);
  }
  return true;
}

predict::Result estimate_to_end(const predict::Scenario& scenario, const predict::EngineOptions& options,
                                const predict::Simulation::Observers& observers) {
  using Status = predict::Result::Status;
  if (scenario.duration != predict::kNoTime)
    throw InputError(
        "--estimate: this run stops at {}, and an estimate is of the whole run; leave --estimate out, or "
        "give "
        "--set duration=none",
        predict::format_time(scenario.duration));
  predict::Result result = predict::estimate(scenario.experiment, options, observers);
  if (result.status == Status::kStuck) throw Failure("the run is stuck: {}", result.stuck_reason);
  if (result.status == Status::kStopped) throw Failure("interrupted before the estimate was made");
  return result;
}

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

}  // namespace cnuas::cli
