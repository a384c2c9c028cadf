// System files, whose fabrics are then built, and given a collective of each kind.
#include "predict/scenario/benchmark.h"
#include "predict/system/system.h"
#include "target.h"

namespace cnuas::fuzz {
namespace {

using namespace predict;

void run(Input& input) {
  const std::uint8_t choice = input.byte();
  const std::uint32_t gpus = 2 + choice % 23;
  succeeds<InputError>([&] {
    Cluster cluster = build_cluster(parse_system(std::string(input.rest_as_text()), "system"), gpus);
    constexpr std::uint32_t kMostLinks = 400;
    if (cluster.topology.links.size() > kMostLinks) return;
    Experiment experiment{std::move(cluster.topology), cluster.network};
    experiment.plan = benchmark_plan(static_cast<Pattern>(choice % kCollectiveNames.size()), 3000, gpus,
                                     experiment.topology);
    const Result result = Simulation(experiment, {}).run();
    // Every two GPUs have a path, and the fabric loses nothing.
    CNUAS_CHECK(result.status == Result::Status::kFinished &&
                result.totals.delivered_bytes == result.traffic.payload_bytes);
  });
}

}  // namespace

Target target() {
  std::vector<std::string> seeds;
  for (const std::string_view name : built_in_systems()) {
    std::string text = load_system(std::string(name)).text;
    for (std::size_t at = 0; (at = text.find('#')) != std::string::npos;)
      text.erase(at, text.find('\n', at) - at);
    seeds.push_back(static_cast<char>('0' + seeds.size()) + text);
    for (const char* algorithm : {"tree", "sharp", "pat"})
      seeds.push_back(static_cast<char>('<' + seeds.size()) + text +
                      fmt::format("algorithm = \"{}\"\n", algorithm));
  }
  return {run,
          seeds,
          {"\"mesh\"", "\"auto\"", "\"nvls\"", "\"1Gb/s\"", "\"1s\"", "\"1ns\"", "\"400G\"", "\"50 GB/s\"",
           "\"1 600 Gb / s\"", "\"64KB\"", "\u00A0", "true", "false", "2", "3", "4"}};
}

}  // namespace cnuas::fuzz
