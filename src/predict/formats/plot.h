// Plots as SVG files that stand alone.
#pragma once

#include <string>
#include <vector>

#include "predict/formats/quantity.h"

namespace cnuas::predict {

struct Plot {
  struct Axis {
    std::string label;
    const Dimension* dimension = nullptr;
    bool logarithmic = false;  // leaves out what is not above zero; a linear axis starts at zero
  };
  struct Point {
    double x = 0;
    double y = 0;
  };
  struct Series {
    std::string label;
    bool joined = false;  // a line, and not dots
    std::vector<Point> points;
  };

  std::string title;
  std::string subtitle;
  Axis x, y;
  std::vector<Series> series;
};

// One above the other.
std::string plots_svg(const std::vector<Plot>& plots);

}  // namespace cnuas::predict
