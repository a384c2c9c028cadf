#include "predict/facility/web_scene.h"

#include <cmath>

#include "predict/facility/load.h"
#include "predict/facility/scene.h"

namespace cnuas::predict::facility {
namespace {

// To the centimetre, which keeps the JSON short.
Triple triple(const Vector& v) {
  const auto rounded = [](double metres) { return std::round(metres * 100) / 100; };
  return {rounded(v.x), rounded(v.y), rounded(v.z)};
}

Ground ground(const Rect& rect) { return {rect.x, rect.y, rect.width, rect.depth}; }

Inline<SceneLoad> scene_load(const Load& load) {
  return {{load.racks, std::round(load.it_watts), std::round(load.operating_it_watts),
           std::round(load.facility_watts), load.generators.total(), load.heat_rejection.total()}};
}

void add_solids(std::vector<SceneSolid>& items, const std::vector<Solid>& solids) {
  for (const Solid& solid : solids)
    items.push_back({solid.form, solid.finish->colour, triple(solid.centre), triple(solid.size)});
}

SceneHall scene_hall(const Campus& campus, const Hall& hall) {
  SceneHall shown{hall.name, ground(hall.ground), kHallFloorTop, scene_load(load_of(campus, hall))};
  for (const Row& row : hall.rows) {
    const RackType& type = campus.rack_types[row.type];
    shown.rows.push_back({row.racks, triple({row.first.x, row.first.y, kHallFloorTop + type.height / 2}),
                          row.pitch, triple({type.width, type.depth, type.height}), type.watts,
                          type.watts_at(hall.utilisation)});
  }
  for (const auto& [place, name] : hall.emulated) {
    const Row& row = hall.rows[place.first];
    const Point centre = row.centre_of(place.second);
    shown.emulated.push_back(
        {name, triple({centre.x, centre.y, kHallFloorTop + campus.rack_types[row.type].height})});
  }
  return shown;
}

}  // namespace

SceneCampus web_scene(const Campus& campus, const Scene& scene) {
  SceneCampus shown{campus.name, ground(campus.site), campus.pue, scene_load(load_of(campus))};
  // The scene's first models are the racks.
  const std::size_t racks = campus.rack_types.size();
  for (std::size_t index = racks; index < scene.models.size(); ++index)
    add_solids(shown.models.emplace_back().solids, scene.models[index].solids);
  for_each_shown(scene.root, [&](const Node& node) {
    add_solids(shown.solids, node.solids);
    if (node.model && *node.model >= racks)
      shown.models[*node.model - racks].copies.push_back({triple(node.origin), node.turned});
  });
  for (const Building& building : campus.buildings) {
    shown.buildings.push_back(
        {building.name, ground(building.bounds), building.height, scene_load(load_of(campus, building))});
    for (const Hall& hall : building.halls) shown.buildings.back().halls.push_back(scene_hall(campus, hall));
  }
  return shown;
}

}  // namespace cnuas::predict::facility
