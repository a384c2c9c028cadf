// The campus as things to draw. OpenUSD, the site plan and the web view are all written from this.
#pragma once

#include <optional>
#include <variant>

#include "predict/facility/campus.h"

namespace cnuas::predict::facility {

struct Vector {
  double x = 0;
  double y = 0;
  double z = 0;  // up
};

struct Finish {
  std::string_view name;
  std::uint32_t colour = 0;  // sRGB
  double roughness = 0.9;
  double metallic = 0;
};

struct Solid {
  enum class Form { kBox, kCylinder, kBall };

  const Finish* finish = nullptr;
  Vector centre;
  Vector size;
  Form form = Form::kBox;

  double top() const { return centre.z + size.z / 2; }
};

// Something that is drawn many times. It stands on its origin.
struct Model {
  std::string name;
  std::vector<Solid> solids;
};

// A value over time.
struct Track {
  enum class Type { kNumber, kFlag, kVisibility };
  struct Sample {
    double seconds = 0;
    std::optional<double> value;  // none while it is unknown
  };

  Type type = Type::kNumber;
  std::vector<Sample> samples;

  // Of a run of equal values only the first and the last are kept, which reads the same at every time.
  void add(double seconds, std::optional<double> value);
};

struct Attribute {
  std::string_view name;
  std::variant<double, std::int64_t, std::string, const Track*> value;
};

struct Node {
  std::string name;  // as the user wrote it
  std::vector<Attribute> attributes;
  std::vector<Solid> solids;  // in the site's coordinates
  std::vector<Node> children;
  bool hidden = false;
  // With a model it is one copy of that, and has neither solids nor children.
  std::optional<std::size_t> model;
  Vector origin;
  bool turned = false;  // by a right angle, anticlockwise
};

struct Camera {
  std::string name;
  Vector eye;
  Vector target;
  double plan_width = 0;  // if above zero, it is orthographic and sees this much
};

struct Scene {
  Node root;
  std::vector<Model> models;  // the first are the campus's types of rack, in order
  std::vector<Camera> cameras;
  std::optional<double> last_second;  // of its tracks
};

// The heights of the layers of ground: far enough apart that a distant camera can tell them.
inline constexpr double kPavingTop = 0.2;
inline constexpr double kFloorTop = 0.4;
inline constexpr double kHallFloorTop = 0.6;

class ShelfHistory;
// `shelves` are by the name of an emulated rack. The scene points into them.
Scene build_scene(const Campus& campus, const std::map<std::string, ShelfHistory>& shelves);
Scene build_scene(const Campus& campus);

std::string usd_text(const Scene& scene);                         // in usd.cc
std::string site_plan(const Campus& campus, const Scene& scene);  // in site_plan.cc

// Visits a node and all below it, but for those that are hidden.
template <typename Visit>
void for_each_shown(const Node& node, const Visit& visit) {
  if (node.hidden) return;
  visit(node);
  for (const Node& child : node.children) for_each_shown(child, visit);
}

}  // namespace cnuas::predict::facility
