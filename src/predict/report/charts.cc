#include "predict/report/charts.h"

#include <cmath>

#include "predict/formats/escape.h"

namespace cnuas::predict {
namespace {

constexpr int kLeft = 76;
constexpr int kPlotWidth = 960;
constexpr int kRight = 28;
constexpr int kColumnWidth = 3;
constexpr int kColumns = kPlotWidth / kColumnWidth;
constexpr int kTop = 10;
constexpr int kAxisHeight = 26;

// 1, 2 or 5 times a power of ten, that cuts `range` into at most `parts`.
double tick_step(double range, int parts) {
  const double least = std::max(1.0, range / parts);
  const double power = std::pow(10, std::floor(std::log10(least)));
  return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

double x_of(Nanos time, Nanos end) {
  return kLeft + kPlotWidth * static_cast<double>(std::min(time, end)) / static_cast<double>(end);
}

std::string open_chart(int plot_height, Nanos end) {
  std::string svg = fmt::format(R"(<svg viewBox="0 0 {} {}" role="img">)", kLeft + kPlotWidth + kRight,
                                kTop + plot_height + kAxisHeight);
  const auto step = static_cast<Nanos>(tick_step(static_cast<double>(end), 10));
  for (Nanos time = 0; time <= end; time += step) {
    svg += fmt::format(
        R"(<path class="grid" d="M{0:.1f} {1}v{2}"/><text x="{0:.1f}" y="{3}" text-anchor="middle">{4}</text>)",
        x_of(time, end), kTop, plot_height + 4, kTop + plot_height + 19, time == 0 ? "0" : format_time(time));
  }
  return svg;
}

std::string side_label(double y, std::string_view text) {
  return fmt::format(R"(<text x="{}" y="{:.1f}" text-anchor="end">{}</text>)", kLeft - 8, y + 4,
                     escape_markup(text));
}

// A long run has far more spans than pixels, so each column is shared out among its activities by their time.
std::string lane(const std::vector<Span>& spans, Nanos end, int top, int height) {
  using Shares = std::array<double, kActivities>;
  std::vector<Shares> columns(kColumns + 1);
  for (const Span& span : spans) {
    const double from = (x_of(span.begin, end) - kLeft) / kColumnWidth;
    const double to = (x_of(span.end, end) - kLeft) / kColumnWidth;
    for (auto column = static_cast<int>(from); column < to; ++column)
      columns[column][static_cast<std::size_t>(span.activity)] +=
          std::min<double>(to, column + 1) - std::max<double>(from, column);
  }
  using Edges = std::array<long, kActivities>;
  const auto edges_of = [&](int column) {
    Edges edges{};
    double filled = 0;
    for (std::size_t activity = 0; activity + 1 < kActivities; ++activity)
      edges[activity + 1] = std::lround(height * (filled += columns[column][activity]));
    return edges;
  };

  std::array<std::string, kActivities> paths;
  for (int first = 0, next = 0; first < kColumns; first = next) {
    const Edges edges = edges_of(first);
    while (next < kColumns && edges_of(next) == edges) ++next;
    for (std::size_t activity = 0; activity + 1 < kActivities; ++activity) {
      if (const long tall = edges[activity + 1] - edges[activity]; tall > 0)
        paths[activity] +=
            fmt::format("M{} {}h{}v{}h{}z", kLeft + first * kColumnWidth, top + edges[activity],
                        (next - first) * kColumnWidth, tall, (first - next) * kColumnWidth);
    }
  }
  std::string svg;
  for (std::size_t activity = 0; activity < kActivities; ++activity) {
    if (paths[activity].empty()) continue;
    svg += fmt::format(R"(<path class="span a{}" d="{}"><title>{}</title></path>)", activity, paths[activity],
                       name_of(static_cast<Activity>(activity)));
  }
  return svg;
}

}  // namespace

std::string timeline_chart(const std::vector<TimelineRow>& rows, Nanos end) {
  constexpr int kRowHeight = 28;
  constexpr int kLaneHeight = 16;
  std::string svg = open_chart(kRowHeight * static_cast<int>(rows.size()), end);
  int top = kTop + 2;
  for (const TimelineRow& row : rows) {
    svg += side_label(top + kLaneHeight / 2.0, row.label) + lane(row.exposed, end, top, kLaneHeight) +
           lane(row.background, end, top + kLaneHeight + 1, 4) + "\n";
    top += kRowHeight;
  }
  return svg + "</svg>\n";
}

std::string line_chart(const std::vector<Series>& series, Nanos stretch, Nanos end,
                       std::string (*format)(double)) {
  constexpr int kHeight = 190;
  double highest = 1;
  for (const Series& one : series)
    highest = std::max(highest, *std::max_element(one.values.begin(), one.values.end()));
  const double step = tick_step(highest, 6);
  // A link's rate may be a little over its nominal one, which does not deserve another tick.
  const int ticks = static_cast<int>(std::ceil(highest / step - 0.15));
  const auto y_of = [&](double value) { return kTop + kHeight * (1 - value / (ticks * step)); };

  std::string legend = R"(<p class="legend">)";
  std::string svg = open_chart(kHeight, end);
  for (int tick = 0; tick <= ticks; ++tick) {
    svg += fmt::format(R"(<path class="grid" d="M{} {:.1f}h{}"/>)", kLeft, y_of(tick * step), kPlotWidth);
    svg += side_label(y_of(tick * step), tick == 0 ? "0" : format(tick * step));
  }
  for (std::size_t index = 0; index < series.size(); ++index) {
    std::string path = fmt::format("M{} {:.1f}", kLeft, y_of(0));
    Nanos time = 0;
    for (const double value : series[index].values)
      path += fmt::format("V{:.1f}H{:.1f}", y_of(value), x_of(time += stretch, end));
    const std::string label = escape_markup(series[index].label);
    svg += fmt::format("<path class=\"line s{}\" d=\"{}V{:.1f}\"><title>{}</title></path>\n", index, path,
                       y_of(0), label);
    legend += fmt::format(R"(<span><i class="s{}"></i>{}</span>)", index, label);
  }
  return legend + "</p>" + svg + "</svg>\n";
}

}  // namespace cnuas::predict
