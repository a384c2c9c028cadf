// The scene from above as SVG, with names, a key and a scale.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "predict/facility/load.h"
#include "predict/facility/models.h"
#include "predict/formats/escape.h"

namespace cnuas::predict::facility {
namespace {

constexpr double kPlanSize = 1400;  // of the site's longer side, in pixels
constexpr double kMargin = 30;
constexpr double kHeading = 84;
constexpr double kKey = 76;

// The higher is painted later.
std::string draw_solids(std::vector<Solid> solids) {
  std::stable_sort(solids.begin(), solids.end(),
                   [](const Solid& a, const Solid& b) { return a.top() < b.top(); });
  std::string svg;
  for (const auto& [finish, centre, size, form] : solids) {
    svg += form == Solid::Form::kBox
               ? fmt::format(R"(<rect x="{:.2f}" y="{:.2f}" width="{:.2f}" height="{:.2f}")",
                             centre.x - size.x / 2, centre.y - size.y / 2, size.x, size.y)
               : fmt::format(R"(<ellipse cx="{:.2f}" cy="{:.2f}" rx="{:.2f}" ry="{:.2f}")", centre.x,
                             centre.y, size.x / 2, size.y / 2);
    svg += fmt::format(" fill=\"#{:06x}\"/>\n", finish->colour);
  }
  return svg;
}

std::string draw_scene(const Scene& scene) {
  std::string svg = "<defs>";
  for (std::size_t index = 0; index < scene.models.size(); ++index)
    svg += fmt::format("<g id=\"m{}\">{}</g>\n", index, draw_solids(scene.models[index].solids));
  std::vector<Solid> solids;
  std::string copies;
  for_each_shown(scene.root, [&](const Node& node) {
    solids.insert(solids.end(), node.solids.begin(), node.solids.end());
    if (!node.model) return;
    copies += fmt::format("<use xlink:href=\"#m{}\" transform=\"translate({:.2f} {:.2f}){}\"/>\n",
                          *node.model, node.origin.x, node.origin.y, node.turned ? " rotate(90)" : "");
  });
  return svg + "</defs>" + draw_solids(std::move(solids)) + copies;
}

std::string text(Point at, std::string_view style, std::string_view words) {
  return fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" class=\"{}\">{}</text>\n", at.x, at.y, style,
                     escape_markup(words));
}

class Sheet {
 public:
  explicit Sheet(const Campus& campus)
      : campus_(campus), scale_(kPlanSize / std::max(campus.site.width, campus.site.depth)) {}

  std::string draw(const Scene& scene) const {
    const Point origin = on_sheet({});
    const Load load = load_of(campus_);
    std::size_t halls = 0;
    for (const Building& building : campus_.buildings) halls += building.halls.size();
    return fmt::format(
               R"(<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" )"
               R"(viewBox="0 0 {0} {1:.0f}" width="{0}" height="{1:.0f}"><title>{2}</title><style>)"
               "text{{font:13px system-ui,sans-serif;fill:#1b2230}}.title{{font-size:26px;font-weight:600}}"
               ".name,.building{{text-anchor:middle;stroke:#fff;stroke-width:3px;stroke-linejoin:round;"
               "paint-order:stroke}}.name{{font-size:12px}}.building{{font-size:15px;font-weight:600}}</"
               "style>\n"
               R"svg(<rect width="100%" height="100%" fill="#fff"/><g transform="matrix({3} 0 0 -{3} {4} {5})">)svg",
               kPlanSize + 2 * kMargin, origin.y + kKey, escape_markup(campus_.name), scale_, origin.x,
               origin.y) +
           draw_scene(scene) + "</g>\n" + text({kMargin, 42}, "title", campus_.name) +
           text({kMargin, 66}, "",
                fmt::format("Racks: {}. Halls: {}. Buildings: {}. IT power: {}. Site: {:g} by {:g} m, north "
                            "at the top.",
                            load.racks, halls, campus_.buildings.size(), kPower.format(load.it_watts),
                            campus_.site.width, campus_.site.depth)) +
           names() + key(origin.y + 34) + "</svg>\n";
  }

 private:
  Point on_sheet(Point point) const {
    return {kMargin + point.x * scale_, kHeading + (campus_.site.depth - point.y) * scale_};
  }

  std::string above(const Rect& ground, std::string_view style, std::string_view words,
                    double down = -5) const {
    const Point edge = on_sheet({ground.centre().x, ground.north()});
    return text({edge.x, edge.y + down}, style, words);
  }

  std::string names() const {
    using enum Area::Kind;
    std::string svg;
    for (const Area& area : campus_.areas) {
      if (area.kind == kPlanting || area.kind == kRoad) continue;
      const double watts =
          (area.kind == kGeneratorYard ? campus_.generators : campus_.heat_rejection).unit_watts;
      const bool is_yard = area.kind == kGeneratorYard || area.kind == kCoolingYard;
      svg += above(
          area.ground, "name",
          is_yard ? fmt::format("{}, {} at {}", area.name, area.units, kPower.format(watts)) : area.name);
    }
    for (const Building& building : campus_.buildings) {
      svg += above(building.bounds, "building",
                   fmt::format("{}, {}", building.name, kPower.format(load_of(campus_, building).it_watts)));
      for (const Hall& hall : building.halls) {
        svg += above(hall.ground, "name", hall.name, 9);
        for (const auto& [place, name] : hall.emulated) {
          const Point at = on_sheet(hall.rows[place.first].centre_of(place.second));
          svg += fmt::format(
              R"(<circle cx="{:.1f}" cy="{:.1f}" r="4" fill="#{:06x}"><title>{}</title></circle>)", at.x,
              at.y, kEmulated.colour, escape_markup(name));
        }
      }
    }
    return svg;
  }

  std::string key(double y) const {
    std::string svg;
    double x = kMargin;
    for (const auto& [finish, words] :
         std::initializer_list<std::pair<const Finish*, std::string_view>>{{&kDataHall, "Data hall"},
                                                                           {&kSupport, "Support room"},
                                                                           {&kElectrical, "Electrical plant"},
                                                                           {&kMechanical, "Mechanical plant"},
                                                                           {&kRack, "Rack"},
                                                                           {&kEmulated, "Emulated rack"},
                                                                           {&kWater, "Water"},
                                                                           {&kLeaves, "Planting"}}) {
      svg += fmt::format(R"(<rect x="{}" y="{:.1f}" width="14" height="14" fill="#{:06x}"/>)", x, y - 12,
                         finish->colour) +
             text({x + 20, y}, "", words);
      x += 48 + 7 * static_cast<double>(words.size());
    }
    const double metres = std::pow(10, std::floor(std::log10(kPlanSize / 5 / scale_)));
    const double end = kMargin + kPlanSize;
    return svg +
           fmt::format(R"(<path d="M{:.1f} {:.1f}v6H{}v-6" fill="none" stroke="#1b2230"/>)",
                       end - metres * scale_, y - 6, end) +
           text({end - metres * scale_ / 2, y + 17}, "name", fmt::format("{:g} m", metres));
  }

  const Campus& campus_;
  double scale_;  // pixels for a metre
};

}  // namespace

std::string site_plan(const Campus& campus, const Scene& scene) { return Sheet(campus).draw(scene); }

}  // namespace cnuas::predict::facility
