#include "predict/step/step_run.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/spelling.h"
#include "predict/step/models.h"
#include "predict/step/parameters.h"

namespace cnuas::predict::step {
namespace {

const Setting* last_named(const std::vector<Setting>& settings, std::string_view name) {
  const auto found =
      std::find_if(settings.rbegin(), settings.rend(), [&](const Setting& one) { return one.name == name; });
  return found == settings.rend() ? nullptr : &*found;
}

System read_system(const std::vector<Setting>& settings) {
  const Setting* name = last_named(settings, "system");
  if (name == nullptr)
    throw InputError("--system is missing; give a system file, or one of {}",
                     fmt::join(built_in_systems(), ", "));
  System system = load_system(name->value);
  for (const Setting& setting : settings) {
    if (setting.name.find('.') != std::string::npos)
      set_system_key(system, setting.name, setting.value, setting.place);
  }
  return system;
}

std::uint64_t read_seed(const std::vector<Setting>& settings) {
  const Setting* seed = last_named(settings, "seed");
  const std::int64_t number = seed == nullptr ? 1 : parse_whole_number(seed->value).value_or(-1);
  if (number < 0)
    throw InputError("{}: must be a whole number, not {}", seed->place, quote_word(seed->value));
  return number;
}

// The first GPU of a server that is on another leaf than GPU 0; with only one leaf, past the last GPU.
std::int64_t start_of_second_leaf(const Topology& topology) {
  std::vector<NodeId> leaf_of(topology.gpus, topology.nodes());
  for (const Link& link : topology.links) {
    const auto [gpu, leaf] = std::minmax(link.a, link.b);
    if (topology.is_gpu(gpu) && topology.is_fabric_switch(leaf)) leaf_of[gpu] = std::min(leaf_of[gpu], leaf);
  }
  NodeId gpu = 0;
  while (gpu < topology.gpus && leaf_of[gpu] == leaf_of[0]) gpu += topology.gpus_per_server;
  return gpu;
}

// The groups tile the ranks, and the slowest sets the pace. That is one which lies across two leaves, or
// failing that across two servers.
std::int64_t start_of_slowest_tile(const Transfer& transfer, const Topology& topology) {
  const std::int64_t tile = transfer.members * transfer.stride;
  const std::int64_t apart = transfer.between_stages ? transfer.stride : tile;
  for (const std::int64_t edge : {start_of_second_leaf(topology), std::int64_t{topology.gpus_per_server}}) {
    const std::int64_t start = std::min((edge - 1) / apart * apart, topology.gpus - tile);
    if (start + tile > edge) return start;
  }
  return 0;
}

}  // namespace

double simulate_transfer(const System& system, std::int64_t gpus, std::uint64_t seed,
                         const Transfer& transfer) {
  const std::int64_t server = system.server.gpus;
  const std::int64_t tile = transfer.members * transfer.stride;
  const bool is_in_a_server = server % tile == 0 && !transfer.between_stages;
  Cluster cluster =
      build_cluster(system, static_cast<std::uint32_t>(is_in_a_server ? std::min(gpus, server) : gpus));
  // The tiles beside it share its servers.
  const std::int64_t first = start_of_slowest_tile(transfer, cluster.topology);
  const std::int64_t end = std::min(gpus, first + std::lcm(tile, server));
  Experiment experiment{std::move(cluster.topology), std::move(cluster.network)};
  experiment.network.seed = seed;

  Plan& plan = experiment.plan;
  plan.operations = {{.name = std::string(transfer.purpose),
                      .place = system.name,
                      .pattern = transfer.pattern,
                      .bytes = transfer.bytes}};
  plan.programs.resize(2);
  plan.programs[1].add({.activity = Activity::kCommunication, .operation = 0});
  plan.program_of_rank.resize(experiment.topology.gpus);
  std::vector<Group> groups;
  for (std::int64_t start = first; start + tile <= end; start += tile) {
    groups.resize(groups.size() + transfer.stride);
    for (std::int64_t offset = 0; offset < tile; ++offset) {
      (groups.end() - transfer.stride)[offset % transfer.stride].ranks.push_back(
          static_cast<NodeId>(start + offset));
      plan.program_of_rank[start + offset] = 1;
    }
  }
  plan.groupings.emplace_back(std::move(groups));
  check_size(plan, experiment.network.transports);

  const Result result = Simulation(experiment, {}).run();
  if (result.status != Result::Status::kFinished) throw Failure("the step is stuck: {}", result.stuck_reason);
  return static_cast<double>(result.last_rank_finish());
}

std::vector<std::string_view> setting_names() {
  std::vector<std::string_view> names = system_keys();
  for (const Parameter& parameter : job_parameters()) names.push_back(parameter.name);
  names.insert(names.end(), {"system", "seed"});
  return names;
}

std::vector<std::string> input_files(const std::vector<Setting>& settings) {
  std::vector<std::string> paths;
  for (const Setting& setting : settings) {
    if (setting.name == "system") paths.push_back(setting.value);
    if (setting.name == "model") paths.push_back(config_path(setting.value).value_or(""));
  }
  return paths;
}

StepRun run_step(const std::vector<Setting>& settings) {
  StepRun run{.system = read_system(settings)};
  run.job = read_job(settings, run.notes);
  const std::uint64_t seed = read_seed(settings);
  const Room room{static_cast<double>(run.system.gpu.memory_bytes), run.system.server.gpus};
  run.prediction = predict_step(run.job, Kernels(run.system, run.job), room, [&](const Transfer& transfer) {
    return simulate_transfer(run.system, run.job.layout.gpus, seed, transfer);
  });
  if (run.prediction.spent.host > run.prediction.time / 10)
    run.notes.emplace_back(
        "these layers are so short that the GPU waits for its host; raise --micro-batch, or with CUDA graphs "
        "give --set compute.layer_launch_time=0s");
  return run;
}

}  // namespace cnuas::predict::step
