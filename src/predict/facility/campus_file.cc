#include <fmt/core.h>

#include <algorithm>

#include "base/file_version.h"
#include "base/spelling.h"
#include "predict/facility/campus.h"
#include "predict/facility/load.h"
#include "predict/formats/names.h"

namespace cnuas::predict::facility {
namespace {

// These bound the scene, and the search for overlaps, which compares all pairs.
constexpr std::int64_t kMaxRacks = 250'000;
constexpr std::int64_t kMaxUnits = 250'000;
constexpr std::size_t kMaxNeighbours = 2000;
constexpr std::size_t kMaxTypes = 1000;
constexpr double kMinLength = 0.1;
constexpr double kMaxLength = 100'000;

const Dimension kLength{R"(metres, or a length such as "600 mm" or "30 ft")",
                        {{"km", 1e3}, {"m", 1}, {"mm", 1e-3}},
                        {{"", 1}, {"cm", 0.01}, {"ft", 0.3048}, {"in", 0.0254}}};

double length_or(const TomlValue& table, std::string_view key, double fallback, double min = kMinLength) {
  const TomlValue* value = table.find(key);
  return value != nullptr ? kLength.read(*value, min, kMaxLength) : fallback;
}

Point read_pair(const TomlValue& value, double min) {
  if (value.list().size() != 2) value.refuse("must be two lengths, east then north, as in [120, 45.5]");
  return {kLength.read(value.list()[0], min, kMaxLength), kLength.read(value.list()[1], min, kMaxLength)};
}

// `at` is the south-west corner, from that of `parent`.
Rect read_ground(const TomlValue& table, const TomlValue& size, const Rect& parent) {
  const Point corner = read_pair(table.at("at"), 0);
  const Point extent = read_pair(size, kMinLength);
  return {parent.x + corner.x, parent.y + corner.y, extent.x, extent.y};
}

std::vector<std::string_view> keys_of(const TomlValue& table) {
  std::vector<std::string_view> keys;
  for (const TomlValue& member : table.members()) keys.emplace_back(member.key());
  if (keys.empty() || keys.size() > kMaxTypes)
    table.refuse(fmt::format("must hold from 1 to {} types", kMaxTypes));
  return keys;
}

// The ground of the site or of a building, as it is given out.
class Parcel {
 public:
  Parcel(std::string name, Footprint footprint, const Rect& bounds)
      : name_(std::move(name)), footprint_(std::move(footprint)), origin_{bounds.x, bounds.y} {}

  // Roads may cross one another.
  void claim(const TomlValue& table, const std::string& name, const std::vector<Rect>& pieces,
             bool is_road = false) {
    if (claims_.size() == kMaxNeighbours)
      table.refuse(fmt::format("{} holds more than the limit of {} things", name_, kMaxNeighbours));
    for (const Rect& piece : pieces) {
      if (!footprint_.contains(piece)) {
        std::string room;
        for (const Rect& part : footprint_.pieces) room += (room.empty() ? "" : ", ") + describe(part);
        table.refuse(
            fmt::format("{} takes {}, which does not fit in {}: that has {}; move it or make it smaller",
                        quote_word(name), describe(piece), name_, room));
      }
      for (const Claim& other : claims_) {
        for (const Rect& taken : other.pieces) {
          if (!piece.overlaps(taken) || (is_road && other.is_road)) continue;
          table.refuse(fmt::format("{} takes {}, which overlaps {} (line {}) at {}; move one of them",
                                   quote_word(name), describe(piece), quote_word(other.name), other.line,
                                   describe(taken)));
        }
      }
    }
    claims_.push_back({name, table.line(), pieces, is_road});
  }

 private:
  struct Claim {
    std::string name;
    std::uint32_t line;
    std::vector<Rect> pieces;
    bool is_road;
  };

  std::string describe(const Rect& rect) const {
    return fmt::format("[{:g}, {:g}] to [{:g}, {:g}]", rect.x - origin_.x, rect.y - origin_.y,
                       rect.east() - origin_.x, rect.north() - origin_.y);
  }

  std::string name_;
  Footprint footprint_;
  Point origin_;
  std::vector<Claim> claims_;
};

class UniqueNames {
 public:
  std::string read(const TomlValue& value) {
    const auto [known, fresh] = lines_.emplace(read_name(value), value.line());
    if (!fresh)
      value.refuse(fmt::format("line {} has the name {} already; choose another", known->second,
                               quote_word(known->first)));
    return known->first;
  }

 private:
  std::map<std::string, std::uint32_t> lines_;
};

RackType read_rack_type(const TomlValue& table) {
  table.allow_keys({"power", "idle_power", "width", "depth", "height"});
  RackType type{table.key(), kPower.read(table.at("power"), 1, 1e7)};
  const TomlValue* idle = table.find("idle_power");
  type.idle_watts = idle != nullptr ? kPower.read(*idle, 0, type.watts) : type.watts;
  type.width = length_or(table, "width", type.width);
  type.depth = length_or(table, "depth", type.depth);
  type.height = length_or(table, "height", type.height);
  return type;
}

Footprint read_footprint(const TomlValue& table, const Rect& bounds) {
  enum Shape : std::size_t { kLinear, kH, kE };
  const std::size_t shape = table.choice_or("shape", kLinear, {"linear", "H", "E"});
  if (shape == kLinear) {
    for (const char* key : {"wing", "spine"}) {
      if (table.find(key) != nullptr) table.at(key).refuse("is only for the shapes H and E; remove it");
    }
    return Footprint::linear(bounds);
  }
  const double wing = kLength.read(table.at("wing"), kMinLength, kMaxLength);
  const double spine = kLength.read(table.at("spine"), kMinLength, kMaxLength);
  const double widest_wing = shape == kH ? bounds.width / 2 : bounds.depth / 3;
  const double widest_spine = shape == kH ? bounds.depth : bounds.width;
  if (wing >= widest_wing)
    table.at("wing").refuse(
        fmt::format("leaves no court between the wings; make it less than {:g} m", widest_wing));
  if (spine >= widest_spine)
    table.at("spine").refuse(fmt::format("leaves no wings; make it less than {:g} m", widest_spine));
  return shape == kH ? Footprint::h_shaped(bounds, wing, spine) : Footprint::e_shaped(bounds, wing, spine);
}

class Reader {
 public:
  explicit Reader(const TomlValue& file) : file_(file) {}

  Campus read() {
    check_version(file_);
    std::vector<std::string_view> keys = {"version", "name", "site",    "assumptions",
                                          "rack",    "hall", "building"};
    for (const Area::Traits& traits : Area::kTraits) keys.push_back(traits.key);
    file_.allow_keys(keys);
    campus_.name = read_name(file_.at("name"));
    file_.at("site").allow_keys({"size"});
    const Point size = read_pair(file_.at("site").at("size"), kMinLength);
    campus_.site = {0, 0, size.x, size.y};
    read_assumptions(file_.at("assumptions"));
    rack_names_ = keys_of(file_.at("rack"));
    for (const TomlValue& table : file_.at("rack").members())
      campus_.rack_types.push_back(read_rack_type(table));
    hall_names_ = keys_of(file_.at("hall"));
    for (const TomlValue& table : file_.at("hall").members()) hall_rows_.push_back(read_rows(table));

    Parcel site("the site", Footprint::linear(campus_.site), campus_.site);
    UniqueNames names;
    if (file_.at("building").list().empty()) file_.at("building").refuse("is empty; add a [[building]]");
    for (const TomlValue& table : file_.at("building").list())
      campus_.buildings.push_back(read_building(table, names.read(table.at("name")), site));
    for (std::size_t kind = 0; kind < Area::kTraits.size(); ++kind)
      read_areas(static_cast<Area::Kind>(kind), site);
    return std::move(campus_);
  }

 private:
  void read_assumptions(const TomlValue& table) {
    table.allow_keys(
        {"pue", "generator", "spare_generators", "heat_rejection_unit", "spare_heat_rejection_units"});
    const TomlValue& pue = table.at("pue");
    if (pue.number(-1e300, 1e300) < 1)
      pue.refuse(
          "is under 1, but PUE is the facility's power over the IT power that is part of it; give 1 or more");
    campus_.pue = pue.number(1, 10);
    campus_.generators = {kPower.read(table.at("generator"), 1e3, 1e10),
                          table.integer_or("spare_generators", 0, 0, 1000)};
    campus_.heat_rejection = {kPower.read(table.at("heat_rejection_unit"), 1e3, 1e10),
                              table.integer_or("spare_heat_rejection_units", 0, 0, 1000)};
  }

  // The rows of a type of hall, in the middle of it, from its own corner. There is an aisle all round each.
  std::vector<Row> read_rows(const TomlValue& table) {
    table.allow_keys({"size", "aisle", "gap", "rows"});
    const Point size = read_pair(table.at("size"), kMinLength);
    const double aisle = length_or(table, "aisle", 1.8);
    const double gap = length_or(table, "gap", 0, 0);
    std::vector<Row> rows;
    double north = aisle;
    for (const TomlValue& group : table.at("rows").list()) {
      group.allow_keys({"rack", "count", "racks"});
      const std::size_t type = group.at("rack").choice(rack_names_);
      const RackType& rack = campus_.rack_types[type];
      const std::int64_t racks = group.at("racks").integer(1, kMaxRacks);
      const std::int64_t count = group.integer_or("count", 1, 1, kMaxRacks);
      if ((rows_ += count) > kMaxRacks) group.refuse(fmt::format("passes the limit of {} rows", kMaxRacks));
      const double length = static_cast<double>(racks) * (rack.width + gap) - gap;
      if (length + 2 * aisle > size.x + kSlack) {
        group.refuse(
            fmt::format("{} racks and an aisle at each end need {:g} m, and do not fit in a hall {:g} m "
                        "wide; widen it or shorten the row",
                        racks, length + 2 * aisle, size.x));
      }
      for (std::int64_t row = 0; row < count; ++row, north += rack.depth + aisle) {
        rows.push_back({type,
                        static_cast<std::size_t>(racks),
                        {(size.x - length + rack.width) / 2, north + rack.depth / 2},
                        rack.width + gap});
      }
    }
    if (north > size.y + kSlack) {
      table.at("rows").refuse(
          fmt::format("{} rows and their aisles need {:g} m, and do not fit in a hall {:g} m "
                      "deep; deepen it or take rows away",
                      rows.size(), north, size.y));
    }
    for (Row& row : rows) row.first.y += (size.y - north) / 2;
    return rows;
  }

  Hall read_hall(const TomlValue& table, std::string name, const Building& building) {
    table.allow_keys({"name", "type", "at", "utilisation", "emulated"});
    const std::size_t type = table.at("type").choice(hall_names_);
    Hall hall{std::move(name),
              read_ground(table, file_.at("hall").members()[type].at("size"), building.bounds),
              table.number_or("utilisation", 1, 0, 1), hall_rows_[type]};
    for (Row& row : hall.rows) {
      row.first = {hall.ground.x + row.first.x, hall.ground.y + row.first.y};
      if ((racks_ += static_cast<std::int64_t>(row.racks)) > kMaxRacks)
        table.refuse(fmt::format("the campus passes the limit of {} racks", kMaxRacks));
      if (const RackType& rack = campus_.rack_types[row.type]; rack.height > building.height) {
        table.refuse(
            fmt::format("its racks are {:g} m high, and do not fit in a building of {:g} m; raise it",
                        rack.height, building.height));
      }
    }
    for (const TomlValue& place : table.list_or_empty("emulated")) {
      place.allow_keys({"rack", "row", "position"});
      const std::size_t row = place.at("row").integer(1, std::ssize(hall.rows)) - 1;
      const std::size_t position =
          place.at("position").integer(1, static_cast<std::int64_t>(hall.rows[row].racks)) - 1;
      const auto [there, fresh] =
          hall.emulated.emplace(std::pair{row, position}, emulated_.read(place.at("rack")));
      if (!fresh)
        place.refuse(fmt::format("the rack {} stands there already; move one", quote_word(there->second)));
    }
    return hall;
  }

  Building read_building(const TomlValue& table, std::string name, Parcel& site) {
    table.allow_keys({"name", "shape", "at", "size", "wing", "spine", "height", "halls", "rooms"});
    Building building{std::move(name), read_ground(table, table.at("size"), campus_.site)};
    building.footprint = read_footprint(table, building.bounds);
    building.height = length_or(table, "height", 9, 2);
    site.claim(table, building.name, building.footprint.pieces);
    Parcel floor(quote_word(building.name), building.footprint, building.bounds);
    UniqueNames names;
    for (const TomlValue& entry : table.list_or_empty("halls")) {
      const Hall& hall =
          building.halls.emplace_back(read_hall(entry, names.read(entry.at("name")), building));
      floor.claim(entry, hall.name, {hall.ground});
    }
    for (const TomlValue& entry : table.list_or_empty("rooms")) {
      entry.allow_keys({"name", "kind", "at", "size"});
      const std::size_t kind = entry.choice_or("kind", 0, {"support", "electrical", "mechanical"});
      const Room& room =
          building.rooms.emplace_back(Room{read_name(entry.at("name")), static_cast<Room::Kind>(kind),
                                           read_ground(entry, entry.at("size"), building.bounds)});
      floor.claim(entry, room.name, {room.ground});
    }
    return building;
  }

  void read_areas(Area::Kind kind, Parcel& site) {
    using enum Area::Kind;
    const Area::Traits& traits = Area{kind}.traits();
    const bool is_yard = kind == kGeneratorYard || kind == kCoolingYard;
    const bool is_counted = kind == kSubstation || kind == kWaterStorage;
    std::vector<std::string_view> keys = {"name", "at", "size"};
    if (is_yard) keys.emplace_back("building");
    if (is_counted) keys.push_back(traits.unit);
    if (kind == kOffice) keys.emplace_back("height");
    std::vector<std::string_view> buildings;
    for (const Building& building : campus_.buildings) buildings.emplace_back(building.name);

    // A building's yards are filled in order, and the last must take what is left.
    const std::vector<TomlValue>& tables = file_.list_or_empty(traits.key);
    std::map<std::size_t, std::size_t> placed;
    std::map<std::size_t, const TomlValue*> last_yard;
    for (const TomlValue& table : tables) {
      table.allow_keys(keys);
      if (is_yard) last_yard[table.at("building").choice(buildings)] = &table;
    }
    for (const TomlValue& table : tables) {
      Area area{kind, std::string(traits.key), read_ground(table, table.at("size"), campus_.site)};
      std::replace(area.name.begin(), area.name.end(), '_', ' ');
      area.height = length_or(table, "height", 12, 2);
      const std::size_t capacity = area.capacity();
      area.units = is_counted ? table.at(traits.unit).integer(0, kMaxUnits) : capacity;
      if (is_yard) {
        const std::size_t served = table.at("building").choice(buildings);
        const Load load = load_of(campus_, campus_.buildings[served]);
        area.name = fmt::format("{} {}", buildings[served], area.name);
        area.units =
            (kind == kGeneratorYard ? load.generators : load.heat_rejection).total() - placed[served];
        if (last_yard[served] != &table) area.units = std::min(area.units, capacity);
        placed[served] += area.units;
      }
      if (table.find("name") != nullptr) area.name = read_name(table.at("name"));
      site.claim(table, area.name, {area.ground}, kind == kRoad);
      if (area.units > capacity) {
        table.refuse(fmt::format(
            "{} {} do not fit: each needs {} by {} m, so there is room for {}; enlarge it{}", area.units,
            traits.unit, traits.cell_width, traits.cell_depth, capacity, is_yard ? " or add a yard" : ""));
      }
      if ((units_ += static_cast<std::int64_t>(area.units)) > kMaxUnits)
        table.refuse(
            fmt::format("the campus passes the limit of {} trees, bays and units of plant", kMaxUnits));
      campus_.areas.push_back(std::move(area));
    }
  }

  const TomlValue& file_;
  Campus campus_;
  std::vector<std::string_view> rack_names_, hall_names_;
  std::vector<std::vector<Row>> hall_rows_;  // by type of hall
  UniqueNames emulated_;
  std::int64_t rows_ = 0, racks_ = 0, units_ = 0;
};

}  // namespace

Campus read_campus(const TomlValue& file) { return Reader(file).read(); }

}  // namespace cnuas::predict::facility
