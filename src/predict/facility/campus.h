// A campus as its file describes it, checked, with every position in the site's coordinates.
#pragma once

#include <array>
#include <map>
#include <string>

#include "base/dimension.h"
#include "predict/facility/geometry.h"

namespace cnuas::predict::facility {

inline const Dimension kPower{R"(a power such as "120 kW")",
                              {{"GW", 1e9}, {"MW", 1e6}, {"kW", 1e3}, {"W", 1}}};

struct RackType {
  std::string name;
  double watts = 0;  // when busy, which is also its rating
  double idle_watts = 0;
  double width = 0.6;
  double depth = 1.2;
  double height = 2.3;

  double watts_at(double utilisation) const { return idle_watts + utilisation * (watts - idle_watts); }
};

// Racks side by side, running east.
struct Row {
  std::size_t type = 0;  // in Campus::rack_types
  std::size_t racks = 0;
  Point first;  // the centre of the westmost
  double pitch = 0;

  Point centre_of(std::size_t rack) const { return {first.x + pitch * static_cast<double>(rack), first.y}; }
};

struct Hall {
  std::string name;
  Rect ground;
  double utilisation = 1;  // from idle to busy
  std::vector<Row> rows;   // from the south
  // The names of a lab's racks, by row and then position, both from 0.
  std::map<std::pair<std::size_t, std::size_t>, std::string> emulated;
};

struct Room {
  enum class Kind { kSupport, kElectrical, kMechanical };

  std::string name;
  Kind kind = Kind::kSupport;
  Rect ground;
};

struct Building {
  std::string name;
  Rect bounds;
  Footprint footprint;
  double height = 0;
  std::vector<Hall> halls;
  std::vector<Room> rooms;
};

// Whatever else takes up ground.
struct Area {
  enum class Kind {
    kSubstation,
    kGeneratorYard,
    kCoolingYard,
    kWaterStorage,
    kPond,
    kOffice,
    kParking,
    kPlanting,
    kRoad
  };
  struct Traits {
    std::string_view key;   // its tables in the file
    std::string_view unit;  // what stands in it, if anything
    double cell_width;      // the ground that one of those needs
    double cell_depth;
  };
  static constexpr std::array<Traits, 9> kTraits = {{{"substation", "transformers", 30, 60},
                                                     {"generator_yard", "generators", 7, 20},
                                                     {"cooling_yard", "heat-rejection units", 10, 16},
                                                     {"water_storage", "tanks", 28, 28},
                                                     {"pond"},
                                                     {"office"},
                                                     {"parking", "parking bays", 3, 9},
                                                     {"planting", "trees", 14, 14},
                                                     {"road"}}};

  Kind kind = Kind::kRoad;
  std::string name;
  Rect ground;
  std::size_t units = 0;
  double height = 0;  // of an office

  const Traits& traits() const { return kTraits[static_cast<std::size_t>(kind)]; }
  Grid grid() const { return {ground, traits().cell_width, traits().cell_depth, units}; }
  std::size_t capacity() const {
    return traits().unit.empty()
               ? 0
               : Grid(ground, traits().cell_width, traits().cell_depth, SIZE_MAX).capacity();
  }
};

struct PlantRule {
  double unit_watts = 0;
  std::int64_t spares = 0;  // for each building
};

struct Campus {
  std::string name;
  Rect site;
  double pue = 1;
  PlantRule generators, heat_rejection;
  std::vector<RackType> rack_types;
  std::vector<Building> buildings;
  std::vector<Area> areas;
};

Campus read_campus(const TomlValue& file);

}  // namespace cnuas::predict::facility
