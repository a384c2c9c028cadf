// The scene as JSON for the web UI; web/src/campus/scene.ts has its types. Racks are given by their rows and
// not as models, because the page colours them by load.
#include <fmt/format.h>

#include "predict/facility/load.h"
#include "predict/facility/scene.h"
#include "predict/formats/escape.h"

namespace cnuas::predict::facility {
namespace {

using Items = std::vector<std::string>;

std::string list(const Items& items) { return fmt::format("[{}]", fmt::join(items, ",")); }
std::string triple(const Vector& v) { return fmt::format("[{:.2f},{:.2f},{:.2f}]", v.x, v.y, v.z); }
std::string ground(const Rect& rect) {
  return fmt::format("[{},{},{},{}]", rect.x, rect.y, rect.width, rect.depth);
}

void add_solids(Items& items, const std::vector<Solid>& solids) {
  for (const Solid& solid : solids) {
    items.push_back(fmt::format(R"({{"form":"{}","colour":{},"centre":{},"size":{}}})",
                                std::array{"box", "cylinder", "ball"}[static_cast<std::size_t>(solid.form)],
                                solid.finish->colour, triple(solid.centre), triple(solid.size)));
  }
}

std::string hall_json(const Campus& campus, const Hall& hall) {
  Items rows, emulated;
  for (const Row& row : hall.rows) {
    const RackType& type = campus.rack_types[row.type];
    rows.push_back(fmt::format(R"({{"racks":{},"first":{},"pitch":{},"size":{},"rated_w":{},"power_w":{}}})",
                               row.racks, triple({row.first.x, row.first.y, kHallFloorTop + type.height / 2}),
                               row.pitch, triple({type.width, type.depth, type.height}), type.watts,
                               type.watts_at(hall.utilisation)));
  }
  for (const auto& [place, name] : hall.emulated) {
    const Row& row = hall.rows[place.first];
    const Point centre = row.centre_of(place.second);
    emulated.push_back(
        fmt::format(R"({{"rack":{},"top":{}}})", json_string(name),
                    triple({centre.x, centre.y, kHallFloorTop + campus.rack_types[row.type].height})));
  }
  return fmt::format(R"({{"name":{},"ground":{},"floor":{},"rows":{},"emulated":{},{}}})",
                     json_string(hall.name), ground(hall.ground), kHallFloorTop, list(rows), list(emulated),
                     load_members(load_of(campus, hall)));
}

}  // namespace

std::string web_scene(const Campus& campus, const Scene& scene) {
  Items solids, models, buildings;
  std::vector<Items> copies(scene.models.size());
  for_each_shown(scene.root, [&](const Node& node) {
    add_solids(solids, node.solids);
    if (node.model && *node.model >= campus.rack_types.size())
      copies[*node.model].push_back(
          fmt::format(R"({{"origin":{},"turned":{}}})", triple(node.origin), node.turned));
  });
  for (std::size_t index = campus.rack_types.size(); index < scene.models.size(); ++index) {
    Items parts;
    add_solids(parts, scene.models[index].solids);
    models.push_back(fmt::format(R"({{"solids":{},"copies":{}}})", list(parts), list(copies[index])));
  }
  for (const Building& building : campus.buildings) {
    Items halls;
    for (const Hall& hall : building.halls) halls.push_back(hall_json(campus, hall));
    buildings.push_back(fmt::format(R"({{"name":{},"ground":{},"height":{},"halls":{},{}}})",
                                    json_string(building.name), ground(building.bounds), building.height,
                                    list(halls), load_members(load_of(campus, building))));
  }
  return fmt::format(R"({{"name":{},"ground":{},"pue":{},"solids":{},"models":{},"buildings":{},{}}})"
                     "\n",
                     json_string(campus.name), ground(campus.site), campus.pue, list(solids), list(models),
                     list(buildings), load_members(load_of(campus)));
}

}  // namespace cnuas::predict::facility
