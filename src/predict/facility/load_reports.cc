#include <fmt/core.h>

#include <functional>

#include "base/text_table.h"
#include "predict/facility/load.h"
#include "predict/formats/escape.h"

namespace cnuas::predict::facility {
namespace {

std::vector<std::pair<std::string_view, double>> figures_of(const Load& load) {
  const auto count = [](std::int64_t number) { return static_cast<double>(number); };
  return {{"racks", count(load.racks)},
          {"it_w", load.it_watts},
          {"idle_it_w", load.idle_it_watts},
          {"operating_it_w", load.operating_it_watts},
          {"facility_w", load.facility_watts},
          {"heat_w", load.heat_watts},
          {"generators", count(load.generators.total())},
          {"spare_generators", count(load.generators.spare)},
          {"heat_rejection_units", count(load.heat_rejection.total())},
          {"spare_heat_rejection_units", count(load.heat_rejection.spare)}};
}

// Each building's halls and then the building; last, the campus. A name that does not apply is empty.
void for_each_load(
    const Campus& campus,
    const std::function<void(const std::string& building, const std::string& hall, const Load&)>& visit) {
  for (const Building& building : campus.buildings) {
    for (const Hall& hall : building.halls) visit(building.name, hall.name, load_of(campus, hall));
    visit(building.name, "", load_of(campus, building));
  }
  visit("", "", load_of(campus));
}

std::string describe(const PlantCount& count) {
  return count.spare == 0 ? std::to_string(count.duty)
                          : fmt::format("{} ({} + {})", count.total(), count.duty, count.spare);
}

// The members of a JSON object, without its braces.
std::string load_members(const Load& load) {
  std::string text;
  for (const auto& [name, value] : figures_of(load))
    text += fmt::format(R"({}"{}": {:.0f})", text.empty() ? "" : ", ", name, value);
  return text;
}

}  // namespace

std::string load_table(const Campus& campus) {
  std::vector<TableRow> rows = {{"BUILDING", "HALL", "RACKS", "OPERATING IT", "RATED IT", "FACILITY", "HEAT",
                                 "GENERATORS", "HEAT REJECTION"}};
  for_each_load(campus, [&](const std::string& building, const std::string& hall, const Load& load) {
    rows.push_back({building.empty() ? "all" : printable(building), hall.empty() ? "all" : printable(hall),
                    std::to_string(load.racks), kPower.format(load.operating_it_watts),
                    kPower.format(load.it_watts), kPower.format(load.facility_watts),
                    kPower.format(load.heat_watts), describe(load.generators),
                    describe(load.heat_rejection)});
  });
  std::string text = fmt::format("{}\n\n{}\nAssumptions\n", printable(campus.name), format_table(rows));
  for (const RackType& type : campus.rack_types) {
    text += fmt::format("  A rack of type '{}' is rated at {} and idles at {}.\n", printable(type.name),
                        kPower.format(type.watts), kPower.format(type.idle_watts));
  }
  return text + fmt::format(
                    "  Operating IT power lies between the two, at each hall's utilisation; the rest is at "
                    "the rating.\n"
                    "  Facility power is rated IT power times a PUE of {}, used as a power ratio; all of it "
                    "becomes heat.\n"
                    "  Each building has generators of {} for its facility power, and {} spare.\n"
                    "  Each building has heat-rejection units of {} for its heat, and {} spare.\n"
                    "  A hall's counts are what it alone would need, without spares.\n",
                    campus.pue, kPower.format(campus.generators.unit_watts), campus.generators.spares,
                    kPower.format(campus.heat_rejection.unit_watts), campus.heat_rejection.spares);
}

std::string load_json(const Campus& campus) {
  std::string racks, buildings;
  for (const RackType& type : campus.rack_types) {
    racks += fmt::format(R"({}{}: {{"power_w": {:.0f}, "idle_power_w": {:.0f}}})", racks.empty() ? "" : ", ",
                         json_string(type.name), type.watts, type.idle_watts);
  }
  for (const Building& building : campus.buildings) {
    std::string halls;
    for (const Hall& hall : building.halls) {
      halls += fmt::format(R"({}{{"name": {}, {}}})", halls.empty() ? "" : ", ", json_string(hall.name),
                           load_members(load_of(campus, hall)));
    }
    buildings += fmt::format(R"({}{{"name": {}, {}, "halls": [{}]}})", buildings.empty() ? "" : ", ",
                             json_string(building.name), load_members(load_of(campus, building)), halls);
  }
  return fmt::format(
      R"({{"name": {}, {}, "assumptions": {{"pue": {}, "generator_w": {:.0f}, "spare_generators": {}, )"
      R"("heat_rejection_unit_w": {:.0f}, "spare_heat_rejection_units": {}, "racks": {{{}}}}}, "buildings": [{}]}})"
      "\n",
      json_string(campus.name), load_members(load_of(campus)), campus.pue, campus.generators.unit_watts,
      campus.generators.spares, campus.heat_rejection.unit_watts, campus.heat_rejection.spares, racks,
      buildings);
}

std::string load_csv(const Campus& campus) {
  std::string text = "level,building,hall";
  for (const auto& [name, value] : figures_of({})) text += fmt::format(",{}", name);
  for_each_load(campus, [&](const std::string& building, const std::string& hall, const Load& load) {
    text += fmt::format("\n{},{},{}",
                        building.empty() ? "campus"
                        : hall.empty()   ? "building"
                                         : "hall",
                        csv_cell(building), csv_cell(hall));
    for (const auto& [name, value] : figures_of(load)) text += fmt::format(",{:.0f}", value);
  });
  return text + '\n';
}

}  // namespace cnuas::predict::facility
