#include "predict/report/benchmark_table.h"

#include <fmt/format.h>

#include "base/spelling.h"
#include "predict/estimate/interval.h"
#include "predict/formats/escape.h"

namespace cnuas::predict {
namespace {

constexpr std::string_view kColumns =
    "{}{:>11}  {:>12}  {:>8}  {:>6}  {:>6}  {:>9}  {:>7}  {:>7}  {:>9}  {:>8}{}\n";

std::string_view algorithm_of(const Timing& timing) {
  return timing.method.algorithm ? kAlgorithmNames[static_cast<std::size_t>(*timing.method.algorithm)]
                                 : "p2p";
}
std::string_view protocol_of(const Timing& timing) {
  return kProtocolNames[static_cast<std::size_t>(timing.method.protocol)];
}

}  // namespace

std::string benchmark_heading(const Scenario& scenario, std::uint32_t ranks, bool estimated) {
  return fmt::format("# {} on {} GPUs of {}, {}\n#\n", scenario.title, ranks,
                     quote_word(scenario.system.value().name), estimated ? "an estimate" : "simulated") +
         fmt::format(kColumns, '#', "size", "count", "type", "redop", "root", "time", "algbw", "busbw",
                     "algorithm", "protocol", estimated ? "  95% confidence interval (us)" : "") +
         fmt::format("#{:>11}  {:>12}{:>37}  {:>7}  {:>7}\n", "(B)", "(elements)", "(us)", "(GB/s)",
                     "(GB/s)");
}

std::string benchmark_row(Pattern pattern, std::uint32_t ranks, const Timing& timing) {
  const bool reduces = pattern == Pattern::kAllReduce || pattern == Pattern::kReduceScatter;
  const bool in_parts =
      pattern == Pattern::kAllGather || pattern == Pattern::kReduceScatter || pattern == Pattern::kAllToAll;
  const auto fixed = [](double value) { return fmt::format("{:.2f}", value); };
  const auto micros = [&](Nanos time) { return fixed(static_cast<double>(time) / kMicrosecond); };
  const std::string interval = timing.estimate
                                   ? fmt::format("  {} to {}", micros(timing.estimate->low(timing.time)),
                                                 micros(timing.estimate->high(timing.time)))
                                   : "";
  return fmt::format(kColumns, ' ', timing.bytes, timing.bytes / 4 / (in_parts ? ranks : 1), "float",
                     reduces ? "sum" : "none", pattern == Pattern::kBroadcast ? 0 : -1, micros(timing.time),
                     fixed(timing.algorithm_bandwidth), fixed(timing.bus_bandwidth), algorithm_of(timing),
                     protocol_of(timing), interval);
}

std::string benchmark_ending(const std::vector<Timing>& timings) {
  double sum = 0;
  for (const Timing& timing : timings) sum += timing.bus_bandwidth;
  return fmt::format("# Avg bus bandwidth    : {:.2f}\n", sum / static_cast<double>(timings.size()));
}

std::string benchmark_json(const Scenario& scenario, std::uint32_t ranks,
                           const std::vector<Timing>& timings) {
  std::vector<std::string> sizes;
  sizes.reserve(timings.size());
  for (const Timing& timing : timings) {
    sizes.push_back(fmt::format(
        R"({{"bytes": {}, "time_ns": {}, "algbw_gb_per_s": {:.6g}, "busbw_gb_per_s": {:.6g}, "algorithm": "{}", "protocol": "{}"{}}})",
        timing.bytes, timing.time, timing.algorithm_bandwidth, timing.bus_bandwidth, algorithm_of(timing),
        protocol_of(timing), timing.estimate ? ", " + estimate_json(*timing.estimate, timing.time) : ""));
  }
  return fmt::format(R"({{"operation": "{}", "system": {}, "gpus": {}, "sizes": [{}]}})"
                     "\n",
                     scenario.title, json_string(scenario.system.value().name), ranks,
                     fmt::join(sizes, ", "));
}

}  // namespace cnuas::predict
