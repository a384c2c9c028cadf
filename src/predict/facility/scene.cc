#include "predict/facility/scene.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/random.h"
#include "predict/facility/load.h"
#include "predict/facility/models.h"
#include "predict/facility/telemetry.h"

namespace cnuas::predict::facility {
namespace {

Node node_of(std::string name, const char* kind) {
  return {std::move(name), {{"cnuas:kind", std::string(kind)}}};
}

Node copy_of(std::size_t model, std::string name, Vector origin, bool turned = false) {
  return {.name = std::move(name), .model = model, .origin = origin, .turned = turned};
}

void add_load(Node& node, const Load& load) {
  node.attributes.insert(node.attributes.end(), {{"cnuas:racks", load.racks},
                                                 {"cnuas:itPowerW", load.it_watts},
                                                 {"cnuas:operatingItPowerW", load.operating_it_watts},
                                                 {"cnuas:facilityPowerW", load.facility_watts},
                                                 {"cnuas:heatW", load.heat_watts},
                                                 {"cnuas:generators", load.generators.total()},
                                                 {"cnuas:heatRejectionUnits", load.heat_rejection.total()}});
}

void add_walls(Node& node, const std::vector<Point>& outline, const Finish& finish, double thickness,
               double top) {
  Point from = outline.back();
  for (const Point& to : outline) {
    const Point middle{(from.x + to.x) / 2, (from.y + to.y) / 2};
    node.solids.push_back(block(
        finish, around(middle, std::abs(to.x - from.x) + thickness, std::abs(to.y - from.y) + thickness), 0,
        top));
    from = to;
  }
}

// Looking north-east and down, from far enough away to see all of the ground.
Camera camera_on(std::string name, const Rect& ground) {
  const double reach = std::hypot(ground.width, ground.depth);
  const Point centre = ground.centre();
  return {std::move(name),
          {centre.x - 0.3 * reach, centre.y - 0.95 * reach, 0.8 * reach},
          {centre.x - 0.02 * reach, centre.y - 0.06 * reach, 0}};
}

class Builder {
 public:
  Builder(const Campus& campus, const std::map<std::string, ShelfHistory>& shelves)
      : campus_(campus), shelves_(shelves) {}

  Scene build() {
    for (const RackType& type : campus_.rack_types) scene_.models.push_back(rack_model(type));
    for (Model& model : fixture_models()) scene_.models.push_back(std::move(model));
    const Rect& site = campus_.site;
    const Point middle = site.centre();
    scene_.cameras = {camera_on("Overview", site),
                      {"Plan",
                       {middle.x, middle.y, site.width + site.depth},
                       {middle.x, middle.y, 0},
                       1.04 * std::max(site.width, site.depth * 16 / 9)}};

    Node& root = scene_.root = node_of(campus_.name, "campus");
    root.attributes.push_back({"cnuas:pue", campus_.pue});
    add_load(root, load_of(campus_));
    root.solids.push_back(block(kGrass, site, -3, 0));
    root.children = {{"Buildings"}, {"Grounds"}};
    for (const Building& building : campus_.buildings)
      root.children[0].children.push_back(building_node(building));
    for (const Area& area : campus_.areas) root.children[1].children.push_back(area_node(area));
    return std::move(scene_);
  }

 private:
  Node building_node(const Building& building) {
    scene_.cameras.push_back(camera_on(building.name, building.bounds));
    Node node = node_of(building.name, "building");
    add_load(node, load_of(campus_, building));
    add_walls(node, building.footprint.outline, kCladding, 1.2, building.height);
    for (const Hall& hall : building.halls) node.children.push_back(hall_node(hall, building.height));
    for (const Room& room : building.rooms) {
      const auto kind = static_cast<std::size_t>(room.kind);
      node.children.push_back(
          node_of(room.name, std::array{"support_room", "electrical_room", "mechanical_room"}[kind]));
      node.children.back().solids = {block(*std::array{&kSupport, &kElectrical, &kMechanical}[kind],
                                           room.ground, kFloorTop, building.height * 0.55)};
    }
    // Hidden, so that the halls can be seen.
    Node roof{.name = "Roof", .hidden = true};
    for (const Rect& piece : building.footprint.pieces) {
      node.solids.push_back(block(kConcrete, piece, 0, kFloorTop));
      roof.solids.push_back(block(kCladding, piece, building.height, building.height + 0.4));
    }
    node.children.push_back(std::move(roof));
    return node;
  }

  Node hall_node(const Hall& hall, double building_height) {
    Node node = node_of(hall.name, "hall");
    add_load(node, load_of(campus_, hall));
    node.solids.push_back(block(kDataHall, hall.ground, kFloorTop, kHallFloorTop));
    add_walls(node, Footprint::linear(hall.ground).outline, kCladding, 0.4, building_height * 0.4);
    for (std::size_t row = 0; row < hall.rows.size(); ++row) {
      Node& racks = node.children.emplace_back(Node{fmt::format("Row{}", row + 1)});
      const RackType& type = campus_.rack_types[hall.rows[row].type];
      for (std::size_t position = 0; position < hall.rows[row].racks; ++position) {
        const Point centre = hall.rows[row].centre_of(position);
        Node rack = copy_of(hall.rows[row].type, fmt::format("Rack{}", position + 1),
                            {centre.x, centre.y, kHallFloorTop});
        if (const auto found = hall.emulated.find({row, position}); found != hall.emulated.end())
          rack = emulated_rack(std::move(rack), found->second, type);
        rack.attributes.insert(rack.attributes.end(), {{"cnuas:ratedPowerW", type.watts},
                                                       {"cnuas:idlePowerW", type.idle_watts},
                                                       {"cnuas:powerW", type.watts_at(hall.utilisation)}});
        racks.children.push_back(std::move(rack));
      }
    }
    return node;
  }

  // An instance can have no children, so this is a group with the instance, a cap that marks it, and its
  // shelf.
  Node emulated_rack(Node body, const std::string& name, const RackType& type) {
    const Vector at = body.origin;
    const double top = at.z + type.height;
    scene_.cameras.push_back({"Rack " + name, {at.x - 5, at.y - 11, top + 12}, {at.x + 1, at.y + 1, top}});
    Node node = node_of(std::exchange(body.name, "Body"), "emulated_rack");
    node.attributes.push_back({"cnuas:emulatedRack", name});
    node.solids = {block(kEmulated, around({at.x, at.y}, type.width, type.depth), top, top + 0.25)};
    node.children.push_back(std::move(body));
    if (const auto shelf = shelves_.find(name); shelf != shelves_.end()) {
      node.children.push_back(shelf->second.node({at.x, at.y, top + 1}));
      scene_.last_second = std::max(scene_.last_second.value_or(0), shelf->second.last_second());
    }
    return node;
  }

  Node area_node(const Area& area) {
    using enum Area::Kind;
    Node node = node_of(area.name, area.traits().key.data());
    const auto pave = [&](const Finish& finish) {
      node.solids.push_back(block(finish, area.ground, 0, kPavingTop));
    };
    switch (area.kind) {
      case kSubstation: add_plant(node, area, kTransformer, 0); break;
      case kGeneratorYard: add_plant(node, area, kGenerator, campus_.generators.unit_watts); break;
      case kCoolingYard: add_plant(node, area, kCooler, campus_.heat_rejection.unit_watts); break;
      case kWaterStorage: add_plant(node, area, kTank, 0); break;
      case kPond:
        node.solids = {block(kSand, area.ground, 0, kPavingTop, Solid::Form::kCylinder),
                       block(kWater, inset(area.ground, 5), 0, kFloorTop, Solid::Form::kCylinder)};
        break;
      case kOffice: add_storeys(node, area); break;
      case kParking:
        pave(kAsphalt);
        scatter(node, area, {kWhiteCar, kWhiteCar, kBlueCar, kRedCar}, 0.6, 0);
        break;
      case kPlanting:
        pave(kMeadow);
        scatter(node, area, {kOak, kOak, kBirch}, 0.75, 7);
        break;
      case kRoad: pave(kAsphalt); break;
    }
    return node;
  }

  void add_plant(Node& node, const Area& area, Fixture fixture, double unit_watts) {
    node.attributes.push_back({"cnuas:units", static_cast<std::int64_t>(area.units)});
    node.solids.push_back(block(kGravel, area.ground, 0, kPavingTop));
    add_walls(node, Footprint::linear(area.ground).outline, kSteel, 0.3, 2.4);
    for (const Point& centre : area.grid().spread(area.units)) {
      add_fixture(node, fixture, centre, area.grid().turned());
      if (unit_watts > 0) node.children.back().attributes.push_back({"cnuas:ratedPowerW", unit_watts});
    }
  }

  static void add_storeys(Node& node, const Area& area) {
    const long storeys = std::clamp(std::lround(area.height / 4), 1L, 20L);
    const double each = area.height / static_cast<double>(storeys);
    node.solids = {block(kGlass, inset(area.ground, 0.6), 0, area.height - each / 4),
                   block(kSteel, inset(area.ground, 14), area.height, area.height + 2)};
    for (long storey = 1; storey <= storeys; ++storey) {
      const double top = each * static_cast<double>(storey);
      node.solids.push_back(block(kCladding, area.ground, top - each * 0.4, top));
    }
  }

  // Fills a share of the cells, each up to `jitter` metres out of line. The seed is fixed.
  void scatter(Node& node, const Area& area, const std::vector<Fixture>& choices, double share,
               double jitter) {
    for (const Point& centre : area.grid().spread(area.units)) {
      if (!random_.chance(share)) continue;
      const Point moved{centre.x + jitter * (random_.fraction() - 0.5),
                        centre.y + jitter * (random_.fraction() - 0.5)};
      add_fixture(node, choices[random_.below(choices.size())], moved, area.grid().turned());
    }
  }

  void add_fixture(Node& node, Fixture fixture, Point centre, bool turned) {
    const std::size_t model = campus_.rack_types.size() + fixture;
    node.children.push_back(copy_of(model,
                                    fmt::format("{}{}", scene_.models[model].name, node.children.size() + 1),
                                    {centre.x, centre.y, kPavingTop}, turned));
  }

  const Campus& campus_;
  const std::map<std::string, ShelfHistory>& shelves_;
  Scene scene_;
  RandomStream random_{1};
};

}  // namespace

void Track::add(double seconds, std::optional<double> value) {
  const std::size_t count = samples.size();
  if (count >= 2 && samples[count - 1].value == value && samples[count - 2].value == value)
    samples.pop_back();
  samples.push_back({seconds, value});
}

Scene build_scene(const Campus& campus, const std::map<std::string, ShelfHistory>& shelves) {
  return Builder(campus, shelves).build();
}

Scene build_scene(const Campus& campus) { return build_scene(campus, {}); }

}  // namespace cnuas::predict::facility
