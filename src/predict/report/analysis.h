// What the reports have in common: where a rank's time went, and which operations and links stand out.
#pragma once

#include "predict/scenario/scenario.h"

namespace cnuas::predict {

struct Span {
  Nanos begin = 0;
  Nanos end = 0;
  Activity activity = Activity::kWaiting;
};

// What a rank was doing at each moment until it finished, with no gaps. Compute hides communication, and a
// collective that the rank waits for hides one in the background, so what remains of each is its exposed
// time.
std::vector<Span> exposed_spans(const Plan& plan, const Result& result, NodeId rank);
// When its background steps ran, hidden or not.
std::vector<Span> background_spans(const Plan& plan, const Result& result, NodeId rank);
std::array<Nanos, kActivities> time_by_activity(const std::vector<Span>& spans);

// The rank that summaries describe: the result's main one, unless the scenario gives that nothing to do.
NodeId described_rank(const Plan& plan, const Result& result);
// How long a job took from its start; kNoTime if it has not finished.
Nanos time_of(const PlacedJob& job, const Result& result);
// What the scenario asked for that turned out to have no effect or meaning.
Notes notes_on_result(const Experiment& experiment, const Result& result);

// The operations that took longest on some rank, longest first.
std::vector<std::uint32_t> slowest_operations(const Result& result, std::size_t count);
// The sending ports that were busy longest, leaving NVLink out if anything else carried traffic.
// An estimate has none.
std::vector<PortId> hottest_ports(const Topology& topology, const Result& result, std::size_t count);
double utilisation(const Topology& topology, const Result& result, PortId port);
std::string port_name(const Topology& topology, PortId port);  // "GPU 3 -> switch 144"

std::string_view name_of(Result::Status status);
std::string with_separators(std::int64_t number);  // "1,234,567"

}  // namespace cnuas::predict
