#include "predict/facility/load.h"

#include <cmath>

namespace cnuas::predict::facility {
namespace {

void add_it_load(Load& sum, const Load& part) {
  sum.racks += part.racks;
  sum.it_watts += part.it_watts;
  sum.idle_it_watts += part.idle_it_watts;
  sum.operating_it_watts += part.operating_it_watts;
}

Load with_plant(Load load, const Campus& campus, bool with_spares) {
  // In whole watts, so that the rounding in 1.1 x 30 MW does not buy a twelfth generator of 3 MW.
  load.heat_watts = load.facility_watts = std::round(load.it_watts * campus.pue);
  const auto count = [&](const PlantRule& rule) {
    return PlantCount{std::llround(std::ceil(load.facility_watts / std::round(rule.unit_watts))),
                      with_spares && load.racks > 0 ? rule.spares : 0};
  };
  load.generators = count(campus.generators);
  load.heat_rejection = count(campus.heat_rejection);
  return load;
}

}  // namespace

Load load_of(const Campus& campus, const Hall& hall) {
  Load load;
  for (const Row& row : hall.rows) {
    const RackType& type = campus.rack_types[row.type];
    const auto racks = static_cast<double>(row.racks);
    add_it_load(load, {static_cast<std::int64_t>(row.racks), racks * type.watts, racks * type.idle_watts,
                       racks * type.watts_at(hall.utilisation)});
  }
  return with_plant(load, campus, false);
}

Load load_of(const Campus& campus, const Building& building) {
  Load load;
  for (const Hall& hall : building.halls) add_it_load(load, load_of(campus, hall));
  return with_plant(load, campus, true);
}

Load load_of(const Campus& campus) {
  Load load;
  for (const Building& building : campus.buildings) {
    const Load part = load_of(campus, building);
    add_it_load(load, part);
    load.facility_watts += part.facility_watts;
    load.heat_watts += part.heat_watts;
    for (PlantCount Load::*plant : {&Load::generators, &Load::heat_rejection}) {
      (load.*plant).duty += (part.*plant).duty;
      (load.*plant).spare += (part.*plant).spare;
    }
  }
  return load;
}

}  // namespace cnuas::predict::facility
