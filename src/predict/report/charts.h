// The report's charts, as inline SVG that needs no script. They share one time axis and one width.
#pragma once

#include "predict/report/analysis.h"

namespace cnuas::predict {

struct TimelineRow {
  std::string label;
  std::vector<Span> exposed;
  std::vector<Span> background;
};
std::string timeline_chart(const std::vector<TimelineRow>& rows, Nanos end);

struct Series {
  std::string label;
  std::vector<double> values;  // one for each stretch of time
};
// `format` writes a value with its unit. The first series is drawn as an area, behind the others.
std::string line_chart(const std::vector<Series>& series, Nanos stretch, Nanos end,
                       std::string (*format)(double));

}  // namespace cnuas::predict
