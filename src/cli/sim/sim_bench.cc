#include <algorithm>

#include "base/output_file.h"
#include "base/spelling.h"
#include "cli/kit/output_option.h"
#include "cli/sim/sim_progress.h"
#include "cli/sim/sim_request.h"
#include "predict/report/benchmark_table.h"

namespace cnuas::cli {
namespace {

using namespace predict;
using Kind = Option::Kind;

// "1G", or "8K:1G" for both and every doubling between.
std::vector<std::int64_t> read_sizes(const Arguments& arguments) {
  const std::string text = arguments.text("--size").value_or("");
  const std::size_t colon = text.find(':');
  const auto size = [](std::string_view part) {
    return Accepted<ByteSize>{ByteSize::bytes(1), ByteSize::bytes(kMaxCollectiveBytes)}
        .parse(part, "--size: must be a size, or a rising range such as 8K:1G")
        .in_bytes();
  };
  const std::int64_t first = size(text.substr(0, colon));
  const std::int64_t last = colon == std::string::npos ? first : size(text.substr(colon + 1));
  if (last < first)
    throw InputError("--size: must be a size, or a rising range such as 8K:1G, not {}", quote_word(text));
  const std::int64_t factor = arguments.integer("--factor", 2, 1024).value_or(2);
  std::vector<std::int64_t> sizes;
  for (std::int64_t bytes = first; bytes <= last; bytes *= factor) sizes.push_back(bytes);
  return sizes;
}

// In a trace, what is asked for applies to the collectives that have it. Here there is only one.
void refuse_what_nccl_lacks(const Scenario& scenario) {
  const NcclSettings& asked = scenario.experiment.network.nccl.value();
  const Method method = method_of(scenario.experiment);
  const bool nvls = asked.algorithm == Algorithm::kNvls && method.algorithm == Algorithm::kNvlsTree;
  if (asked.algorithm && method.algorithm != asked.algorithm && !nvls) {
    constexpr std::array kNeeds = {"an all-reduce",
                                   "a collective that is not made of sends and receives",
                                   "an all-reduce, all-gather or reduce-scatter on several servers",
                                   "three or more Hopper or Blackwell GPUs on each NVSwitch, and an "
                                   "all-reduce unless it is one server of up to 32",
                                   "an all-reduce on several servers that have NVLS",
                                   "an all-gather or reduce-scatter with one GPU in each server"};
    const auto index = static_cast<std::size_t>(*asked.algorithm);
    throw InputError("the algorithm {} needs {}; leave the choice to NCCL", kAlgorithmNames[index],
                     kNeeds.at(index));
  }
  if (asked.protocol && method.protocol != asked.protocol)
    throw InputError("only rings and trees have a protocol other than simple; leave the choice to NCCL");
}

Timing time_one_size(Scenario& scenario, std::int64_t bytes, const EngineOptions& options, bool estimated) {
  Experiment& experiment = scenario.experiment;
  for (Operation& operation : experiment.plan.operations) operation.bytes = bytes;
  scenario.planned_packets = check_size(experiment.plan, experiment.topology, experiment.network);
  if (estimated) {
    const Result result = estimate_to_end(scenario, options);
    return timing_of(experiment, result, scenario.system.value().launch_time);
  }
  Simulation simulation(experiment, options);
  Progress progress(scenario, simulation);
  const Result result = simulation.run(kNoTime, {.on_progress = [&](Nanos) {
                                         progress.show();
                                         return true;
                                       }});
  return timing_of(experiment, result, scenario.system.value().launch_time);
}

int bench(const Arguments& arguments) {
  const std::vector<std::int64_t> sizes = read_sizes(arguments);
  const bool estimated = wants_estimate(arguments);
  Request request;
  request.settings = {{"collective", arguments.text("OPERATION").value_or(""), "OPERATION"},
                      {"size", std::to_string(sizes.back()), "--size"}};
  read_fabric_options(arguments, request);
  for (const Setting& setting : request.settings) {
    const bool is_its_own =
        setting.name == "collective" || setting.name == "size" || setting.name == "duration";
    if (is_its_own && setting.place.starts_with("--set"))
      throw InputError(
          "{}: sim bench runs its operation at --size to the end; leave this out, or use sim run",
          setting.place);
  }
  for (const std::string name : {"algorithm", "protocol"}) {
    if (const auto value = arguments.text("--" + name))
      request.settings.push_back({"nccl." + name, *value, "--" + name});
  }
  Scenario scenario = load_with_notes(request);
  refuse_what_nccl_lacks(scenario);
  const Plan& plan = scenario.experiment.plan;
  const auto ranks = static_cast<std::uint32_t>(
      std::count_if(plan.programs.begin(), plan.programs.end(),
                    [](const Program& program) { return !program.steps.empty(); }));

  const auto print_unless_json = [&](const MakeText& text) {
    if (!arguments.has("--json")) to_standard_output(text)();
  };
  print_unless_json([&] { return benchmark_heading(scenario, ranks, estimated); });
  std::vector<Timing> timings;
  for (const std::int64_t bytes : sizes) {
    timings.push_back(
        time_one_size(scenario, bytes, {.shortcuts = !arguments.has("--no-shortcuts")}, estimated));
    print_unless_json([&] { return benchmark_row(plan.operations.front().pattern, ranks, timings.back()); });
  }
  if (const auto& estimate = timings.back().estimate) print_notes(estimate->notes);
  to_standard_output([&] {
    return arguments.has("--json") ? benchmark_json(scenario, ranks, timings) : benchmark_ending(timings);
  })();
  return 0;
}

int print_system(const Arguments& arguments) {
  std::string text = load_system(arguments.text("NAME").value_or("")).text;
  if (const auto path = arguments.text("--output")) {
    write_file(*path, text);
  } else {
    to_standard_output([&] { return text; })();
  }
  return 0;
}

}  // namespace

Command sim_bench_command() {
  return {
      "sim bench", "Time one collective on a simulated cluster, as nccl-tests does",
      fabric_options({
          {"OPERATION", "all-reduce, all-gather, reduce-scatter, all-to-all, broadcast or send-recv",
           Kind::kValue, true},
          {"--size", "The whole buffer, such as 1GiB, or a range such as 8K:1G", Kind::kValue, true, "BYTES"},
          {"--factor", "From one size of a range to the next (2)", Kind::kValue, false, "N"},
          {"--algorithm", "ring, tree, nvls, sharp or pat; the default is NCCL's choice", Kind::kValue, false,
           "NAME"},
          {"--protocol", "ll, ll128 or simple; the default is NCCL's choice", Kind::kValue, false, "NAME"},
          {"--json", "Print the result as one JSON object", Kind::kFlag},
      }),
      bench};
}

Command sim_system_command() {
  return {"sim system",
          "Write a built-in system's file, to read or to edit for --system",
          {{"NAME", "a100, h100, h200, b200 or gb200-nvl72", Kind::kValue, true},
           {"-o,--output", "The file to write; the default is standard output", Kind::kValue, false, "FILE"}},
          print_system};
}

}  // namespace cnuas::cli
