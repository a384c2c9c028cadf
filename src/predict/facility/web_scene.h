// The scene as the web UI gets it. Lengths are metres: x east, y north and z up. Racks are given by their
// rows and not as models, because the page colours them by load.
#pragma once

#include "base/record.h"

namespace cnuas::predict::facility {

inline constexpr std::array<std::string_view, 3> kFormNames{"box", "cylinder", "ball"};

using Triple = std::array<double, 3>;
using Ground = std::array<double, 4>;  // x, y, width and depth

struct SceneLoad {
  std::int64_t racks = 0;
  double it_w = 0;
  double operating_it_w = 0;
  double facility_w = 0;
  std::int64_t generators = 0;
  std::int64_t heat_rejection_units = 0;
};

struct SceneSolid {
  OneOf<kFormNames> form;
  std::uint32_t colour = 0;
  Triple centre{}, size{};
};

struct SceneRow {
  std::size_t racks = 0;
  Triple first{};
  double pitch = 0;
  Triple size{};
  double rated_w = 0;
  double power_w = 0;
};

struct SceneRack {
  std::string rack;
  Triple top{};
};

struct SceneHall {
  std::string name;
  Ground ground{};
  double floor = 0;
  Inline<SceneLoad> load;
  std::vector<SceneRow> rows;
  std::vector<SceneRack> emulated;
};

struct SceneBuilding {
  std::string name;
  Ground ground{};
  double height = 0;
  Inline<SceneLoad> load;
  std::vector<SceneHall> halls;
};

struct SceneCopy {
  Triple origin{};
  bool turned = false;
};

struct SceneModel {
  std::vector<SceneSolid> solids;
  std::vector<SceneCopy> copies;
};

struct SceneCampus {
  std::string name;
  Ground ground{};
  double pue = 0;
  Inline<SceneLoad> load;
  std::vector<SceneSolid> solids;
  std::vector<SceneModel> models;
  std::vector<SceneBuilding> buildings;
};

struct Campus;
struct Scene;

SceneCampus web_scene(const Campus& campus, const Scene& scene);

}  // namespace cnuas::predict::facility
