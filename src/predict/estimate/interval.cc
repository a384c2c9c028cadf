#include "predict/estimate/interval.h"

#include <fmt/format.h>

namespace cnuas::predict {
namespace {

double share_of_packets(const Estimate& estimate) {
  return estimate.packets > estimate.packets_simulated ? estimate.packets_simulated / estimate.packets : 1;
}

}  // namespace

std::string describe(const Estimate& estimate, Nanos time) {
  return fmt::format(
      "95% confidence interval {} to {}; {:.3g}% of the packets between servers were simulated",
      format_time(estimate.low(time)), format_time(estimate.high(time)), 100 * share_of_packets(estimate));
}

std::string estimate_json(const Estimate& estimate, Nanos time) {
  return fmt::format(
      R"("estimate": {{"confidence": 0.95, "low_ns": {}, "high_ns": {}, "share_of_packets": {:.4g}}})",
      estimate.low(time), estimate.high(time), share_of_packets(estimate));
}

}  // namespace cnuas::predict
