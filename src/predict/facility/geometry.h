// Plane geometry in metres. x runs east and y north, from the site's south-west corner.
#pragma once

#include <cstddef>
#include <vector>

namespace cnuas::predict::facility {

// Less than this is rounding, so things that only touch do not overlap.
inline constexpr double kSlack = 1e-6;

struct Point {
  double x = 0;
  double y = 0;
};

struct Rect {
  double x = 0;
  double y = 0;
  double width = 0;
  double depth = 0;

  double east() const { return x + width; }
  double north() const { return y + depth; }
  Point centre() const { return {x + width / 2, y + depth / 2}; }
  bool overlaps(const Rect& other) const;
};

struct Footprint {
  std::vector<Rect> pieces;    // which do not overlap
  std::vector<Point> outline;  // the corners, in order

  static Footprint linear(const Rect& bounds);
  // Two wings running north, `wing` wide, joined in the middle by a bar `spine` deep.
  static Footprint h_shaped(const Rect& bounds, double wing, double spine);
  // Three wings running east, `wing` deep, from a spine on the west that is `spine` wide.
  static Footprint e_shaped(const Rect& bounds, double wing, double spine);

  bool contains(const Rect& rect) const;
};

// Places for things that each need a cell of ground. They stand side by side along its longer edge, unless
// `wanted` of them do not fit that way and more fit the other.
class Grid {
 public:
  Grid(const Rect& ground, double cell_width, double cell_depth, std::size_t wanted);

  std::size_t capacity() const { return columns_ * rows_; }
  bool turned() const { return turned_; }
  // The centres of that many, no more than the capacity, spread evenly.
  std::vector<Point> spread(std::size_t count) const;

 private:
  Rect ground_;
  std::size_t columns_ = 0;
  std::size_t rows_ = 0;
  bool turned_ = false;
};

}  // namespace cnuas::predict::facility
