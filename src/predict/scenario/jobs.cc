// Several traces on one fabric: a scenario's [[job]] tables, and where their ranks are placed.
#include <algorithm>
#include <filesystem>
#include <numeric>

#include "base/random.h"
#include "base/spelling.h"
#include "predict/formats/names.h"
#include "predict/scenario/draft.h"

namespace cnuas::predict {
namespace {

constexpr std::size_t kMaxJobs = 256;

// GPUs are dealt in blocks, which are whole servers unless some job is smaller than one or ends inside one.
void place(std::vector<JobDraft>& jobs, const Topology& topology, Placement placement, std::uint64_t seed) {
  std::vector<const JobDraft*> owners(topology.gpus);
  std::uint32_t block = topology.gpus_per_server;
  for (const JobDraft& job : jobs) {
    if (job.hosts.empty()) block = std::gcd(block, job.trace.all_gpus);
    for (const NodeId host : job.hosts) {
      if (host >= topology.gpus)
        throw InputError("{}: there is no host {}; they go from 0 to {}", job.place, host, topology.gpus - 1);
      if (const JobDraft* owner = std::exchange(owners[host], &job))
        throw InputError("{}: host {} is already in the job {}; give each GPU once", job.place, host,
                         quote_word(owner->name));
    }
  }
  std::vector<NodeId> free;
  for (NodeId first = 0; first + block <= topology.gpus; first += block) {
    if (std::count(owners.begin() + first, owners.begin() + first + block, nullptr) == block)
      free.push_back(first);
  }
  RandomStream random(seed);
  for (std::size_t left = free.size(); placement == Placement::kRandom && left > 1; --left)
    std::swap(free[left - 1], free[random.below(left)]);

  const auto is_short = [](const JobDraft& job) { return job.hosts.size() < job.trace.all_gpus; };
  for (auto next = free.begin(); std::any_of(jobs.begin(), jobs.end(), is_short);) {
    for (JobDraft& job : jobs) {
      for (bool more = true; more && is_short(job); more = placement != Placement::kInterleaved) {
        if (next == free.end())
          throw InputError(
              "{}: the job {} needs {} GPUs, and only {} are left for it of the fabric's {}; give more",
              job.place, quote_word(job.name), job.trace.all_gpus, job.hosts.size(), topology.gpus);
        for (NodeId gpu = 0; gpu < block; ++gpu) job.hosts.push_back(*next + gpu);
        ++next;
      }
    }
  }
}

void merge(const JobDraft& job, Plan own, Plan& all) {
  for (Operation& operation : own.operations) {
    operation.name = fmt::format("{}: {}", job.name, operation.name);
    operation.grouping += static_cast<std::uint32_t>(all.groupings.size());
  }
  for (const Grouping& grouping : own.groupings) {
    std::vector<Group> groups;
    for (const Group& group : grouping.groups()) {
      Group& placed = groups.emplace_back();
      for (const NodeId rank : group.ranks) placed.ranks.push_back(job.hosts[rank]);
    }
    all.groupings.emplace_back(std::move(groups));
  }
  for (NodeId rank = 0; rank < job.hosts.size(); ++rank)
    all.program_of_rank[job.hosts[rank]] =
        static_cast<std::uint32_t>(all.programs.size()) + own.program_of_rank[rank];
  for (Program& program : own.programs) {
    for (Step& step : program.steps) {
      if (step.operation != Step::kNone) step.operation += static_cast<std::uint32_t>(all.operations.size());
      if (step.label != Step::kNone) step.label += static_cast<std::uint32_t>(all.labels.size());
    }
    // A trace's program has one first step.
    if (job.start > 0) program.order(program.add({.duration = job.start}), 0);
    all.programs.push_back(std::move(program));
  }
  all.operations.insert(all.operations.end(), own.operations.begin(), own.operations.end());
  all.labels.insert(all.labels.end(), own.labels.begin(), own.labels.end());
}

std::string name_of_job(const TomlValue& table) {
  return table.find("name") != nullptr ? read_name(table.at("name")) : table.path();
}

}  // namespace

std::vector<std::string> job_names(const Request& request) {
  const std::string& path = request.scenario_file;
  // A pipe can be read only once, and that is for the run.
  if (std::error_code unreadable; !std::filesystem::is_regular_file(path, unreadable)) return {};
  try {
    const TomlValue root = parse_toml(read_input(path, FileKind::kScenario).text, path);
    std::vector<std::string> names;
    for (const TomlValue& table : root.list_or_empty("job")) names.push_back(name_of_job(table));
    return names;
  } catch (const InputError&) {
    return {};  // each run will say why
  }
}

void read_jobs(const TomlValue& root, const std::string& scenario_file, Draft& draft) {
  for (const std::string_view key : {"workload", "switch", "link", "routing", "flow", "flow_set",
                                     "collective", "collective_set", "compute"}) {
    if (const TomlValue* table = root.find(key))
      table->refuse("does not go with [[job]]; remove one of the two");
  }
  const TomlValue& tables = root.at("job");
  if (!draft.nccl()) tables.refuse("several jobs need the fidelity nccl");
  if (tables.list().empty() || tables.list().size() > kMaxJobs)
    tables.refuse(fmt::format("there must be from 1 to {} jobs", kMaxJobs));
  draft.placement = static_cast<Placement>(root.choice_or("placement", 0, kPlacements));
  std::set<std::string> names;
  for (const TomlValue& table : tables.list()) {
    table.allow_keys({"name", "trace", "hosts", "start"});
    const InputFile file = read_input(path_beside(scenario_file, table.at("trace")), FileKind::kTrace);
    JobDraft job{.name = name_of_job(table),
                 .place = table.place(),
                 .trace = parse_trace(file.text, file.path, true, draft.scenario.notes, true),
                 .start = kStartDelay.read_or(table, "start", 0s).count()};
    if (!names.insert(job.name).second) table.at("name").refuse("is another job's too; change one");
    for (const TomlValue& host : table.list_or_empty("hosts"))
      job.hosts.push_back(static_cast<NodeId>(host.integer(0, kMaxGpus - 1)));
    if (job.trace.all_gpus == 0) job.trace.all_gpus = static_cast<std::uint32_t>(job.hosts.size());
    if (job.trace.all_gpus == 0)
      table.at("trace").refuse("its header has no all_gpus; add that, or give hosts");
    if (!job.hosts.empty() && job.hosts.size() != job.trace.all_gpus)
      table.at("hosts").refuse(
          fmt::format("must name one GPU for each of the trace's {} ranks", job.trace.all_gpus));
    draft.scenario.identity += render_trace(job.trace);
    draft.jobs.push_back(std::move(job));
  }
}

void lower_jobs(Draft& draft) {
  Experiment& experiment = draft.scenario.experiment;
  place(draft.jobs, experiment.topology, draft.placement, draft.seed);
  experiment.plan = idle_plan(experiment.topology.gpus);
  draft.scenario.ranks = 0;
  for (const JobDraft& job : draft.jobs) {
    draft.scenario.ranks += job.trace.all_gpus;
    const Topology own{.gpus = job.trace.all_gpus, .gpus_per_server = experiment.topology.gpus_per_server};
    LoweringOptions options = usual_options(Fidelity::kNccl);
    options.schedule = usual_schedule(Fidelity::kNccl, job.trace);
    LoweringCounts counts;
    merge(job,
          lower_trace(job.trace, own, experiment.network.transports.front(), options, counts,
                      draft.scenario.notes),
          experiment.plan);
    draft.scenario.jobs.push_back({job.name, job.hosts, job.start});
  }
}

}  // namespace cnuas::predict
