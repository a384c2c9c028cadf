// The scene as OpenUSD text. Everything is under the default prim, so that another stage can reference it.
#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <set>

#include "predict/facility/scene.h"
#include "predict/formats/escape.h"

namespace cnuas::predict::facility {
namespace {

constexpr int kCylinderSides = 32;

std::string quoted(std::string_view text) {
  std::string literal = "\"";
  for (const char letter : printable(text)) {
    if (letter == '"' || letter == '\\') literal += '\\';
    literal += letter;
  }
  return literal + '"';
}

// To a tenth of a millimetre, without trailing zeros.
double tidy(double value) { return std::round(value * 1e4) / 1e4 + 0.0; }
std::string tuple(const Vector& v) { return fmt::format("({}, {}, {})", tidy(v.x), tidy(v.y), tidy(v.z)); }
double degrees(double radians) { return radians * 180 / std::numbers::pi; }

std::string linear_colour(std::uint32_t srgb) {
  const auto channel = [&](int shift) {
    const double value = (srgb >> shift & 0xFF) / 255.0;
    return value <= 0.04045 ? value / 12.92 : std::pow((value + 0.055) / 1.055, 2.4);
  };
  return tuple({channel(16), channel(8), channel(0)});
}

// The names of one prim's children: ASCII identifiers, and all different.
class Identifiers {
 public:
  std::string make(std::string_view name) {
    std::string base = name.empty() || std::isdigit(static_cast<unsigned char>(name.front())) != 0 ? "_" : "";
    for (const unsigned char letter : name)
      base += std::isalnum(letter) != 0 ? static_cast<char>(letter) : '_';
    std::string identifier = base;
    while (!taken_.insert(identifier).second) identifier = fmt::format("{}_{}", base, ++repeats_[base] + 1);
    return identifier;
  }

 private:
  std::set<std::string> taken_;
  std::map<std::string, int> repeats_;
};

class Writer {
 public:
  explicit Writer(const Scene& scene) : scene_(scene) {
    Identifiers names;
    for (const Model& model : scene.models) model_names_.push_back(names.make(model.name));
  }

  std::string write() {
    text_ = "#usda 1.0\n(\n  defaultPrim = \"Campus\"\n  metersPerUnit = 1\n  upAxis = \"Z\"\n";
    if (scene_.last_second) {
      line("  timeCodesPerSecond = 1\n  framesPerSecond = 1\n  startTimeCode = 0\n  endTimeCode = {}",
           std::ceil(*scene_.last_second));
    }
    line(")\n");
    open("def Xform", "Campus", "displayName = " + quoted(scene_.root.name));
    write_contents(scene_.root);
    write_cameras();
    write_lights();
    write_models();
    write_looks();
    close();
    return std::move(text_);
  }

 private:
  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_.append(depth_, ' ');
    text_ += fmt::format(format, std::forward<Args>(args)...);
    text_ += '\n';
  }

  void open(std::string_view what, std::string_view name, const std::string& metadata = "") {
    line("{} \"{}\" {}{{", what, name, metadata.empty() ? "" : "(" + metadata + ") ");
    ++depth_;
  }

  void close() {
    --depth_;
    line("}}");
  }

  void write_operations(const Vector& translation, std::string_view second = "",
                        const std::string& value = "") {
    line("double3 xformOp:translate = {}", tuple(translation));
    if (!second.empty())
      line("{} xformOp:{} = {}", value.starts_with('(') ? "float3" : "float", second, value);
    line(R"(uniform token[] xformOpOrder = ["xformOp:translate"{}])",
         second.empty() ? "" : fmt::format(R"(, "xformOp:{}")", second));
  }

  void write_track(std::string_view name, const Track& track) {
    using enum Track::Type;
    const std::string declaration = fmt::format("{} {}",
                                                track.type == kVisibility ? "token"
                                                : track.type == kFlag     ? "custom bool"
                                                                          : "custom double",
                                                name);
    const auto literal = [&](const std::optional<double>& value) -> std::string {
      if (!value) return "None";
      if (track.type == kVisibility) return *value != 0 ? "\"inherited\"" : "\"invisible\"";
      return fmt::format("{}", tidy(*value));
    };
    // The value outside time is the latest.
    line("{} = {}", declaration, literal(track.samples.back().value));
    std::string samples;
    for (const Track::Sample& sample : track.samples)
      samples += fmt::format(" {}: {},", tidy(sample.seconds), literal(sample.value));
    line("{}.timeSamples = {{{} }}", declaration, samples);
  }

  void write_attribute(const Attribute& attribute) {
    if (const auto* number = std::get_if<double>(&attribute.value)) {
      line("custom double {} = {}", attribute.name, tidy(*number));
    } else if (const auto* count = std::get_if<std::int64_t>(&attribute.value)) {
      line("custom int64 {} = {}", attribute.name, *count);
    } else if (const auto* text = std::get_if<std::string>(&attribute.value)) {
      line("custom string {} = {}", attribute.name, quoted(*text));
    } else {
      write_track(attribute.name, *std::get<const Track*>(attribute.value));
    }
  }

  void write_solids(const std::vector<Solid>& solids, Identifiers& names) {
    for (const Solid& solid : solids) {
      finishes_[solid.finish->name] = solid.finish;
      const std::string_view form =
          std::array{"Box", "Cylinder", "Ball"}[static_cast<std::size_t>(solid.form)];
      open("def", names.make(solid.finish->name), fmt::format("references = </Campus/Forms/{}>", form));
      line("rel material:binding = </Campus/Looks/{}>", solid.finish->name);
      write_operations(solid.centre, "scale", tuple(solid.size));
      close();
    }
  }

  void write_contents(const Node& node) {
    for (const Attribute& attribute : node.attributes) write_attribute(attribute);
    if (node.hidden) line(R"(token visibility = "invisible")");
    if (node.model) write_operations(node.origin, node.turned ? "rotateZ" : "", "90");
    Identifiers names;
    for (const Node& child : node.children) {
      const std::string name = names.make(child.name);
      open("def Xform", name,
           child.model          ? fmt::format("instanceable = true; references = </Campus/Models/{}>",
                                              model_names_[*child.model])
           : name != child.name ? "displayName = " + quoted(child.name)
                                : "");
      write_contents(child);
      close();
    }
    write_solids(node.solids, names);
  }

  void write_cameras() {
    open("def Scope", "Cameras");
    Identifiers names;
    for (const Camera& camera : scene_.cameras) {
      const Vector back{camera.eye.x - camera.target.x, camera.eye.y - camera.target.y,
                        camera.eye.z - camera.target.z};
      const double distance = std::hypot(back.x, back.y, back.z);
      // Apertures are in tenths of the scene's unit.
      const double aperture = camera.plan_width > 0 ? camera.plan_width * 10 : 0.36;
      open("def Camera", names.make(camera.name));
      line(R"(token projection = "{}")", camera.plan_width > 0 ? "orthographic" : "perspective");
      line("float focalLength = 0.38");
      line("float horizontalAperture = {}", tidy(aperture));
      line("float verticalAperture = {}", tidy(aperture * 9 / 16));
      line("float2 clippingRange = ({}, {})", tidy(distance / 20), tidy(distance * 100));
      const double heading = camera.plan_width > 0 ? 0 : std::atan2(back.x, -back.y);
      write_operations(camera.eye, "rotateXYZ",
                       tuple({degrees(std::acos(back.z / distance)), 0, degrees(heading)}));
      close();
    }
    close();
  }

  // The sky is a second sun from behind, because USD's own renderer ignores a dome that has no texture.
  void write_lights() {
    const auto write_light = [&](std::string_view name, double intensity, const Vector& colour,
                                 const Vector& turn) {
      open("def DistantLight", name);
      line("float inputs:intensity = {}", intensity);
      line("bool inputs:normalize = 1");
      line("color3f inputs:color = {}", tuple(colour));
      write_operations({}, "rotateXYZ", tuple(turn));
      close();
    };
    open("def Scope", "Lights");
    write_light("Sun", 2.6, {1, 0.97, 0.92}, {45, 0, 30});
    write_light("Sky", 1.4, {0.85, 0.92, 1}, {50, 0, -110});
    close();
  }

  // USD's own cylinder is drawn with ten sides, too few for a pond or a tank.
  void write_cylinder() {
    std::vector<std::string> points;
    std::vector<int> counts(kCylinderSides, 4);
    std::vector<int> indices;
    for (int side = 0; side < kCylinderSides; ++side) {
      const double angle = 2 * std::numbers::pi * side / kCylinderSides;
      for (const double z : {-0.5, 0.5})
        points.push_back(tuple({std::cos(angle) / 2, std::sin(angle) / 2, z}));
      const int next = (side + 1) % kCylinderSides;
      indices.insert(indices.end(), {2 * side, 2 * next, 2 * next + 1, 2 * side + 1});
    }
    counts.push_back(kCylinderSides);
    for (int side = 0; side < kCylinderSides; ++side) indices.push_back(2 * side + 1);
    line("point3f[] points = [{}]", fmt::join(points, ", "));
    line("int[] faceVertexCounts = [{}]", fmt::join(counts, ", "));
    line("int[] faceVertexIndices = [{}]", fmt::join(indices, ", "));
    line(R"(uniform token subdivisionScheme = "none")");
  }

  // Classes are not drawn where they stand, only where they are referenced.
  void write_models() {
    open("class Scope", "Models");
    for (std::size_t index = 0; index < scene_.models.size(); ++index) {
      Identifiers names;
      open("def Xform", model_names_[index]);
      write_solids(scene_.models[index].solids, names);
      close();
    }
    close();
    const auto write_form = [&](std::string_view type, std::string_view name, auto write_shape) {
      open(type, name, R"(prepend apiSchemas = ["MaterialBindingAPI"])");
      line("float3[] extent = [(-0.5, -0.5, -0.5), (0.5, 0.5, 0.5)]");
      write_shape();
      close();
    };
    open("class Scope", "Forms");
    write_form("def Cube", "Box", [&] { line("double size = 1"); });
    write_form("def Mesh", "Cylinder", [&] { write_cylinder(); });
    write_form("def Sphere", "Ball", [&] { line("double radius = 0.5"); });
    close();
  }

  void write_looks() {
    open("def Scope", "Looks");
    for (const auto& [name, finish] : finishes_) {
      open("def Material", name);
      line("token outputs:surface.connect = </Campus/Looks/{}/Surface.outputs:surface>", name);
      open("def Shader", "Surface");
      line(R"(uniform token info:id = "UsdPreviewSurface")");
      line("color3f inputs:diffuseColor = {}", linear_colour(finish->colour));
      line("float inputs:roughness = {}", finish->roughness);
      line("float inputs:metallic = {}", finish->metallic);
      line("token outputs:surface");
      close();
      close();
    }
    close();
  }

  const Scene& scene_;
  std::vector<std::string> model_names_;
  std::map<std::string_view, const Finish*> finishes_;  // those that have been used
  std::string text_;
  std::size_t depth_ = 0;
};

}  // namespace

std::string usd_text(const Scene& scene) { return Writer(scene).write(); }

}  // namespace cnuas::predict::facility
