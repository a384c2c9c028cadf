#include "predict/facility/geometry.h"

#include <algorithm>

namespace cnuas::predict::facility {
namespace {

// Its width or depth is negative if they are apart.
Rect intersection(const Rect& a, const Rect& b) {
  const double x = std::max(a.x, b.x);
  const double y = std::max(a.y, b.y);
  return {x, y, std::min(a.east(), b.east()) - x, std::min(a.north(), b.north()) - y};
}

std::size_t cells_in(double length, double cell) {
  return static_cast<std::size_t>((length + kSlack) / cell);
}
std::size_t divide_up(std::size_t count, std::size_t each) { return (count + each - 1) / each; }

}  // namespace

bool Rect::overlaps(const Rect& other) const {
  const Rect common = intersection(*this, other);
  return common.width > kSlack && common.depth > kSlack;
}

Footprint Footprint::linear(const Rect& bounds) {
  return {{bounds},
          {{bounds.x, bounds.y},
           {bounds.east(), bounds.y},
           {bounds.east(), bounds.north()},
           {bounds.x, bounds.north()}}};
}

Footprint Footprint::h_shaped(const Rect& bounds, double wing, double spine) {
  const Rect west{bounds.x, bounds.y, wing, bounds.depth};
  const Rect east{bounds.east() - wing, bounds.y, wing, bounds.depth};
  const Rect bar{west.east(), bounds.centre().y - spine / 2, east.x - west.east(), spine};
  return {{west, bar, east},
          {{west.x, west.y},
           {bar.x, west.y},
           {bar.x, bar.y},
           {east.x, bar.y},
           {east.x, east.y},
           {east.east(), east.y},
           {east.east(), east.north()},
           {east.x, east.north()},
           {east.x, bar.north()},
           {bar.x, bar.north()},
           {bar.x, west.north()},
           {west.x, west.north()}}};
}

Footprint Footprint::e_shaped(const Rect& bounds, double wing, double spine) {
  Footprint shape{{{bounds.x, bounds.y, spine, bounds.depth}}};
  for (const double south : {bounds.y, bounds.centre().y - wing / 2, bounds.north() - wing}) {
    const Rect& arm = shape.pieces.emplace_back(Rect{bounds.x + spine, south, bounds.width - spine, wing});
    shape.outline.insert(
        shape.outline.end(),
        {{arm.x, arm.y}, {arm.east(), arm.y}, {arm.east(), arm.north()}, {arm.x, arm.north()}});
  }
  shape.outline.front().x = shape.outline.back().x = bounds.x;
  return shape;
}

bool Footprint::contains(const Rect& rect) const {
  double covered = 0;
  for (const Rect& piece : pieces) {
    const Rect common = intersection(piece, rect);
    covered += std::max(0.0, common.width) * std::max(0.0, common.depth);
  }
  return covered >= rect.width * rect.depth - kSlack * (rect.width + rect.depth);
}

Grid::Grid(const Rect& ground, double cell_width, double cell_depth, std::size_t wanted) : ground_(ground) {
  const std::size_t straight = cells_in(ground.width, cell_width) * cells_in(ground.depth, cell_depth);
  const std::size_t turned = cells_in(ground.width, cell_depth) * cells_in(ground.depth, cell_width);
  turned_ = ground.depth > ground.width ? turned >= std::min(wanted, straight)
                                        : straight < std::min(wanted, turned);
  columns_ = cells_in(ground.width, turned_ ? cell_depth : cell_width);
  rows_ = cells_in(ground.depth, turned_ ? cell_width : cell_depth);
}

std::vector<Point> Grid::spread(std::size_t count) const {
  std::vector<Point> centres;
  if (count == 0) return centres;
  // The side with fewer cells is filled first, so that a roomy yard has long, loose rows.
  std::size_t rows = std::min(rows_, count);
  std::size_t columns = std::min(columns_, count);
  if (rows_ <= columns_) {
    columns = divide_up(count, rows);
    rows = divide_up(count, columns);
  } else {
    rows = divide_up(count, columns);
    columns = divide_up(count, rows);
  }
  const auto middle = [](std::size_t index, std::size_t of) {
    return (static_cast<double>(index) + 0.5) / static_cast<double>(of);
  };
  for (std::size_t index = 0; index < count; ++index) {
    centres.push_back({ground_.x + ground_.width * middle(index % columns, columns),
                       ground_.y + ground_.depth * middle(index / columns, rows)});
  }
  return centres;
}

}  // namespace cnuas::predict::facility
