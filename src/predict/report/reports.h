// The forms that a result is written in. Each is a pure function of the scenario and the result.
#pragma once

#include "predict/scenario/scenario.h"

namespace cnuas::predict {

// The figures of --json and of a sweep's row, in order. A time that was not reached is absent.
using Figures = std::vector<std::pair<std::string, std::optional<std::int64_t>>>;
Figures figures_of(const Plan& plan, const Result& result);
std::vector<std::string> figure_names();

std::string text_summary(const Scenario& scenario, const Result& result);
std::string json_summary(const Scenario& scenario, const Result& result);
// Days' record=days_workload line, or nothing if the run has no [workload.aicb].
std::string manifest(const Scenario& scenario, const Result& result);
// It needs EngineOptions::keep_history for its charts.
std::string html_report(const Scenario& scenario, const Result& result);
// Chrome's trace-event JSON, which Perfetto opens.
std::string perfetto_trace(const Scenario& scenario, const Result& result);

}  // namespace cnuas::predict
