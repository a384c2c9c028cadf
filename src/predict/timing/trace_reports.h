// The forms that a run is written in. A trace can be far larger than memory, so each form that lists events
// schedules the workload again and writes them as they come.
#pragma once

#include "predict/timing/scheduler.h"

namespace cnuas::predict::timing {

using Sink = std::function<void(std::string_view)>;

// The first `events` events, then the stations and the pipelines.
std::string trace_table(const Workload& workload, const Summary& summary, std::int64_t events);
// `more_members` is empty or ends in a comma.
void write_trace_json(const Workload& workload, const Summary& summary, std::int64_t events,
                      std::string_view more_members, const Sink& sink);
// Chrome's trace-event JSON: a process for each station, and a thread for each lane.
void write_perfetto(const Workload& workload, const Sink& sink);

}  // namespace cnuas::predict::timing
