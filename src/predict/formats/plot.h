// Plots as SVG files that stand alone.
#pragma once

#include <string>
#include <vector>

#include "base/dimension.h"

namespace cnuas::predict {

struct Plot {
  static constexpr std::size_t kMaxSeries = 8;  // that have colours of their own

  struct Axis {
    std::string label;
    const Dimension* dimension = nullptr;
    bool logarithmic = false;             // leaves out what is not above zero; a linear axis starts at zero
    double reach = 1;                     // it goes at least so far
    std::vector<std::string> categories;  // in place of a dimension: the names of 0, 1, 2 and so on
  };
  struct Point {
    double x = 0;
    double y = 0;
  };
  struct Series {
    std::string label;    // with none, it is not in the key
    bool joined = false;  // a line, and not dots
    std::vector<Point> points;
    bool dotted = false;  // a line that has dots too
  };

  std::string title;
  std::string subtitle;
  Axis x, y;
  std::vector<Series> series;
};

// One above the other.
std::string plots_svg(const std::vector<Plot>& plots);

}  // namespace cnuas::predict
