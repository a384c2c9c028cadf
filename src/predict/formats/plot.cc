#include "predict/formats/plot.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "predict/formats/escape.h"

namespace cnuas::predict {
namespace {

constexpr int kWidth = 900;
constexpr int kHeight = 480;
constexpr int kLeft = 96;
constexpr int kRight = kWidth - 40;
constexpr int kBottom = kHeight - 60;
constexpr int kKeyRowHeight = 18;
constexpr std::array<const char*, Plot::kMaxSeries> kColours = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                                                "#e69f00", "#56b4e9", "#1b2230", "#999999"};

bool can_show(const Plot& plot, const Plot::Point& point) {
  return (!plot.x.logarithmic || point.x > 0) && (!plot.y.logarithmic || point.y > 0);
}

// Round ticks that take in every point, and where a value lies between the first and the last.
class Scale {
 public:
  Scale(const Plot& plot, const Plot::Axis& axis, double Plot::Point::*coordinate)
      : logarithmic_(axis.logarithmic) {
    if (const std::size_t count = axis.categories.size(); count > 0) {
      constexpr std::size_t kMostNamed = 12;
      for (std::size_t index = 0; index < count; index += (count - 1) / kMostNamed + 1)
        ticks_.push_back(static_cast<double>(index));
      categories_ = static_cast<double>(count);
      return;
    }
    double lowest = HUGE_VAL;
    double highest = axis.reach;
    for (const Plot::Series& series : plot.series) {
      for (const Plot::Point& point : series.points) {
        if (!can_show(plot, point)) continue;
        lowest = std::min(lowest, point.*coordinate);
        highest = std::max(highest, point.*coordinate);
      }
    }
    const auto decade_below = [](double value) { return std::pow(10, std::floor(std::log10(value))); };
    double step = decade_below(highest / 8);
    step *= highest <= 16 * step ? 2 : highest <= 40 * step ? 5 : 10;
    ticks_ = {logarithmic_ ? decade_below(std::min(lowest, highest)) : 0};
    while (ticks_.size() < 2 || ticks_.back() < highest)
      ticks_.push_back(logarithmic_ ? ticks_.back() * 10 : ticks_.back() + step);
  }

  const std::vector<double>& ticks() const { return ticks_; }
  double place(double value, int from, int to) const {
    if (categories_ > 0) return from + (value + 0.5) / categories_ * (to - from);
    const double share = logarithmic_
                             ? std::log(value / ticks_.front()) / std::log(ticks_.back() / ticks_.front())
                             : value / ticks_.back();
    return from + share * (to - from);
  }

 private:
  bool logarithmic_;
  double categories_ = 0;
  std::vector<double> ticks_;
};

std::string label(double x, double y, std::string_view attributes, std::string_view text) {
  return fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" {}>{}</text>\n", x, y, attributes, escape_markup(text));
}

std::string name_of_tick(const Plot::Axis& axis, double tick) {
  if (!axis.categories.empty()) return axis.categories[static_cast<std::size_t>(tick)];
  return tick == 0 ? "0" : axis.dimension->format(tick);
}

// Where each series stands in the key, which has as many rows as their labels need.
std::vector<Plot::Point> lay_out_key(const Plot& plot) {
  constexpr Plot::Point kFirst{kLeft + 4, 73};
  constexpr double kLetterWidth = 7;
  double width = 170;
  for (const Plot::Series& series : plot.series)
    width = std::max(width, 36 + kLetterWidth * static_cast<double>(series.label.size()));
  std::vector<Plot::Point> places{kFirst};
  while (places.size() < plot.series.size()) {
    const Plot::Point last = places.back();
    places.push_back(last.x + 2 * width <= kWidth ? Plot::Point{last.x + width, last.y}
                                                  : Plot::Point{kFirst.x, last.y + kKeyRowHeight});
  }
  return places;
}

std::string draw(const Plot& plot) {
  const std::vector<Plot::Point> key = lay_out_key(plot);
  const int top = static_cast<int>(key.back().y) + kKeyRowHeight + 1;
  constexpr std::string_view kCentred = R"(text-anchor="middle")";
  const Scale across(plot, plot.x, &Plot::Point::x);
  const Scale up(plot, plot.y, &Plot::Point::y);
  std::string svg = label(kLeft, 30, R"(font-size="18" font-weight="600" fill="#1b2230")", plot.title) +
                    label(kLeft, 51, "", plot.subtitle) +
                    label((kLeft + kRight) / 2.0, kBottom + 44, kCentred, plot.x.label) +
                    label(-(top + kBottom) / 2.0, 22, R"svg(text-anchor="middle" transform="rotate(-90)")svg",
                          plot.y.label);
  for (const double tick : across.ticks()) {
    const double x = across.place(tick, kLeft, kRight);
    svg += fmt::format(R"(<path stroke="#e2e5eb" d="M{:.1f} {}V{}"/>)", x, top, kBottom + 4) +
           label(x, kBottom + 20, kCentred, name_of_tick(plot.x, tick));
  }
  for (const double tick : up.ticks()) {
    const double y = up.place(tick, kBottom, top);
    svg += fmt::format(R"(<path stroke="#e2e5eb" d="M{} {:.1f}H{}"/>)", kLeft - 4, y, kRight) +
           label(kLeft - 9, y + 4, R"(text-anchor="end")", name_of_tick(plot.y, tick));
  }
  for (std::size_t index = 0; index < plot.series.size(); ++index) {
    const Plot::Series& series = plot.series[index];
    std::string path;
    for (const Plot::Point& point : series.points) {
      if (!can_show(plot, point)) continue;
      // A dot is a line of no length with round ends.
      path += fmt::format("{}{:.1f} {:.1f}{}", series.joined && !path.empty() ? 'L' : 'M',
                          across.place(point.x, kLeft, kRight), up.place(point.y, kBottom, top),
                          series.joined ? "" : "h0");
      if (!series.dotted) continue;
      svg += fmt::format(R"(<circle fill="{}" r="4" cx="{:.1f}" cy="{:.1f}"/>)",
                         kColours.at(index % kColours.size()), across.place(point.x, kLeft, kRight),
                         up.place(point.y, kBottom, top));
    }
    if (!series.label.empty()) {
      const auto [x, y] = key[index];
      path += fmt::format("M{} {}h{}", series.joined ? x : x + 10, y, series.joined ? 14 : 0);
      svg += label(x + 22, y + 4, "", series.label);
    }
    svg += fmt::format(R"(<path fill="none" stroke="{}" stroke-width="{}" stroke-linecap="round" )"
                       R"(stroke-linejoin="round" d="{}"/>)",
                       kColours.at(index % kColours.size()), series.joined ? 1.6 : 7, path);
  }
  return svg;
}

}  // namespace

std::string plots_svg(const std::vector<Plot>& plots) {
  std::string svg =
      fmt::format(R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {0} {1}" width="{0}" height="{1}" )"
                  R"(font-family="system-ui,sans-serif" font-size="13" fill="#5d6779">)"
                  R"(<rect width="{0}" height="{1}" fill="#fff"/>)",
                  kWidth, kHeight * plots.size());
  for (std::size_t index = 0; index < plots.size(); ++index)
    svg += fmt::format("\n<g transform=\"translate(0 {})\">{}</g>", kHeight * index, draw(plots[index]));
  return svg + "\n</svg>\n";
}

}  // namespace cnuas::predict
