#include "predict/step/step_run.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/spelling.h"
#include "predict/estimate/estimate.h"
#include "predict/step/models.h"
#include "predict/step/parameters.h"
#include "predict/step/placement.h"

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

Site place_job(const Request& request, System system, Layout& layout, Notes& notes) {
  Site site{.system = std::move(system), .ranks = layout.gpus, .seed = read_seed(request.settings)};
  if (const Setting* routing = last_named(request.settings, "routing")) site.routing = routing_in(*routing);
  if (const Setting* count = last_named(request.settings, "queue_pairs"))
    site.queue_pairs = queue_pairs_in(*count);
  if (const Setting* lab = last_named(request.settings, "lab")) {
    for (const Setting& setting : request.settings) {
      if (is_fixed_by_cabling(setting.name))
        throw InputError("{}: the lab fixes this; leave one of the two out", setting.place);
    }
    site.lab = build_topology(site.system, request.read_lab(lab->value), 0, notes);
  }
  if (layout.gpus_per_domain > site.domain_gpus())
    throw InputError("--gpus-per-domain ({}) cannot be above the {} GPUs that NVLink joins",
                     layout.gpus_per_domain, site.domain_gpus());
  site.ranks_per_domain = gpus_used_per_domain(layout, site.domain_gpus());
  if (!site.lab || site.gpus_spanned() <= site.lab->gpus) return site;

  // A lab that has no GPUs to spare is filled.
  if (layout.gpus_per_domain == 0) site.ranks_per_domain = layout.gpus_per_domain = site.domain_gpus();
  if (site.gpus_spanned() > site.lab->gpus)
    throw InputError("{}: has adapters for {} GPUs, and the job takes {}; use a larger lab",
                     last_named(request.settings, "lab")->value, site.lab->gpus, site.gpus_spanned());
  return site;
}

void note_layout(StepRun& run) {
  const Layout& layout = run.prediction.layout;
  if (const auto groups = straddling_groups(layout, run.site.domain_gpus()); !groups.empty())
    run.notes.push_back(fmt::format(
        "with {} ranks in each NVLink domain, some {} groups lie across two, and so use the fabric",
        run.site.ranks_per_domain, fmt::join(groups, " and ")));
  if (layout.pp > 1 && layout.global_batch == 0)
    run.notes.push_back(
        fmt::format("a pipeline's bubble depends on --global-batch, which is taken as {}: {} micro-batches "
                    "for each replica",
                    layout.sequences(), layout.micro_batches()));
  if (layout.micro_batches() < layout.pp)
    run.notes.push_back(
        fmt::format("a replica has fewer micro-batches ({}) than stages ({}), so the pipeline is never full; "
                    "raise --global-batch",
                    layout.micro_batches(), layout.pp));
  if (run.prediction.spent.host > run.prediction.time / 10)
    run.notes.emplace_back(
        "these layers are so short that the GPU waits for its host; raise --micro-batch, or with CUDA graphs "
        "give --set compute.layer_launch_time=0s");
}

// Each way in which an MFU can be more than the GPU could reach.
void note_mfu(StepRun& run) {
  const double mfu = run.mfu(Masked::kCounted);
  const double unmasked = run.mfu(Masked::kLeftOut);
  const double reachable = run.site.system.compute.bf16_efficiency;
  if (mfu > 1.2 * unmasked || (mfu > reachable && unmasked <= reachable))
    run.notes.push_back(
        fmt::format("the MFU of {:.1f}% counts the masked half of attention, which kernels skip; without it "
                    "the MFU is {:.1f}%",
                    100 * mfu, 100 * unmasked));
  if (unmasked <= reachable) return;
  if (run.job.flat_tflops) {
    run.notes.emplace_back("this MFU is more than the GPU sustains, and follows only from --tflops");
  } else if (run.job.layout.precision == Precision::kFp8) {
    run.notes.emplace_back("MFU is a share of the bf16 peak, which products in FP8 can pass");
  }
}

// No collective's taking longer shortens a step. So with all of them at the far ends of their intervals, the
// step is at the far end of its own.
Estimate estimate_of_step(const StepRun& run, const Kernels& kernels, const Room& room,
                          const std::map<Transfer, Estimate>& estimates) {
  Job job = run.job;
  job.layout = run.prediction.layout;
  const StepPrediction slowest = predict_step(job, kernels, room, [&](const Transfer& transfer) {
    return run.prediction.transfers.at(transfer) + static_cast<double>(estimates.at(transfer).margin);
  });
  Estimate step{.margin = std::llround(slowest.time - run.prediction.time)};
  for (const auto& [transfer, estimate] : estimates) {
    step.packets_simulated += estimate.packets_simulated;
    step.packets += estimate.packets;
    if (!estimate.notes.empty()) step.notes = estimate.notes;
  }
  return step;
}

}  // namespace

double StepRun::tokens_per_second() const {
  const Layout& layout = prediction.layout;
  if (prediction.time == 0) return 0;
  return static_cast<double>(layout.sequences()) * static_cast<double>(layout.sequence) * kSecond /
         prediction.time;
}

double StepRun::flops_per_gpu(Masked masked) const {
  if (job.flat_tflops == 0) return 0;  // compute is left out
  return operations_per_token(job.model, job.layout.sequence, masked) * tokens_per_second() /
         static_cast<double>(job.layout.gpus);
}

std::vector<std::string_view> setting_names() {
  std::vector<std::string_view> names = system_keys();
  for (const Parameter& parameter : job_parameters()) names.push_back(parameter.name);
  names.insert(names.end(), {"system", "lab", "seed", "routing", "queue_pairs"});
  return names;
}

std::vector<std::string> input_files(const std::vector<Setting>& settings) {
  std::vector<std::string> paths;
  for (const Setting& setting : settings) {
    if (setting.name == "system" || setting.name == "lab") paths.push_back(setting.value);
    if (setting.name == "model") paths.push_back(config_path(setting.value).value_or(""));
  }
  return paths;
}

StepRun run_step(const Request& request, bool estimated) {
  System system = read_system(request.settings);
  StepRun run;
  run.job = read_job(request.settings, run.notes);
  run.site = place_job(request, std::move(system), run.job.layout, run.notes);
  const Room room{static_cast<double>(run.site.system.gpu.memory_bytes), run.site.domain_gpus()};
  const Kernels kernels(run.site.system, run.job);
  std::map<Transfer, Estimate> estimates;
  run.prediction = predict_step(run.job, kernels, room, [&](const Transfer& transfer) {
    const Experiment experiment = experiment_for(run.site, transfer);
    const Result result = estimated ? estimate(experiment, {}) : Simulation(experiment, {}).run();
    if (result.status != Result::Status::kFinished)
      throw Failure("the step is stuck: {}", result.stuck_reason);
    if (result.estimate) estimates[transfer] = *result.estimate;
    return static_cast<double>(result.last_rank_finish());
  });
  if (estimated) {
    run.estimate = estimate_of_step(run, kernels, room, estimates);
    std::ranges::copy(run.estimate->notes, std::back_inserter(run.notes));
  }
  note_layout(run);
  note_mfu(run);
  return run;
}

}  // namespace cnuas::predict::step
