#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/spelling.h"
#include "predict/formats/escape.h"
#include "predict/import/topologies.h"

namespace cnuas::predict {
namespace {

constexpr std::size_t kMaxYamlBytes = 1 << 20;
constexpr std::size_t kMaxDimensions = 8;
constexpr double kBitsPerGigabyte = 8.0 * (1 << 30);  // ASTRA-sim's GB

struct Dimension {
  enum class Shape { kRing, kFullyConnected, kSwitch };

  Shape shape = Shape::kRing;
  std::uint32_t size = 0;
  std::uint32_t stride = 0;  // between the ranks of neighbours
  BitRate rate;
  Duration delay{};

  std::uint32_t links_of_each() const {
    return shape == Shape::kFullyConnected ? size - 1 : std::min(size - 1, shape == Shape::kRing ? 2U : 1U);
  }
};

class DimensionReader {
 public:
  DimensionReader(const std::string& text, const std::string& file) : root_(YAML::Load(text)), file_(file) {}

  std::vector<Dimension> read() const {
    const std::vector<std::string_view> shapes = {"Ring", "FullyConnected", "Switch"};
    std::vector<Dimension> dimensions;
    std::uint32_t npus = 1;
    for (std::size_t index = 0; index < list("topology").size(); ++index) {
      const YAML::Node name = list("topology")[index];
      const auto shape = std::ranges::find(shapes, name.Scalar());
      if (shape == shapes.end())
        refuse(name, fmt::format("{} is not known; {}", quote_word(name.Scalar()),
                                 suggest_spelling(name.Scalar(), shapes)));
      const double size = number("npus_count", index, 1, kMaxGpus);
      if (size != std::floor(size) || size * npus > kMaxGpus)
        refuse(list("npus_count"),
               fmt::format("npus_count must be whole numbers, with a product up to {}", kMaxGpus));
      dimensions.push_back(
          {static_cast<Dimension::Shape>(shape - shapes.begin()), static_cast<std::uint32_t>(size), npus,
           BitRate::bps(std::llround(number("bandwidth", index, 0.001, 10'000) * kBitsPerGigabyte)),
           std::max(1ns, Duration(std::llround(number("latency", index, 0, kMaxLinkDelay.count()))))});
      npus *= dimensions.back().size;
    }
    std::erase_if(dimensions, [](const Dimension& dimension) { return dimension.size == 1; });
    if (dimensions.empty()) refuse(list("npus_count"), "npus_count makes one NPU, which needs no network");
    return dimensions;
  }

 private:
  [[noreturn]] void refuse(const YAML::Node& where, std::string_view problem) const {
    throw InputError("{}:{}: {}", file_, where.Mark().line + 1, problem);
  }

  YAML::Node list(const char* key) const {
    if (!root_.IsMap() || !root_[key])
      throw InputError("{}: has no {}; add it, with a value for each dimension", file_, key);
    const YAML::Node values = root_[key];
    if (!values.IsSequence() || values.size() == 0 || values.size() > kMaxDimensions ||
        values.size() != root_["topology"].size())
      refuse(values,
             fmt::format("{} must be a list in brackets, with one value for each of up to {} dimensions", key,
                         kMaxDimensions));
    return values;
  }

  double number(const char* key, std::size_t index, double min, double max) const {
    const YAML::Node value = list(key)[index];
    const double parsed = parse_number(value.Scalar()).value_or(-1);
    if (parsed < min || parsed > max)
      refuse(value,
             fmt::format("{} must be from {} to {}, not {}", key, min, max, quote_word(value.Scalar())));
    return parsed;
  }

  const YAML::Node root_;
  const std::string& file_;
};

// Joins the nodes from `first` on, one for each NPU, along a dimension. Its switches go at the end.
void wire(const Dimension& dimension, NodeId first, std::uint32_t& switches, Topology& topology,
          const std::string& file) {
  const bool switched = dimension.shape == Dimension::Shape::kSwitch;
  const auto join = [&](NodeId one, NodeId other) {
    if (topology.links.size() == kMaxLinks)
      throw InputError("{}: is past the limit of {} links", file, kMaxLinks);
    topology.links.push_back({one, other, dimension.rate, dimension.delay});
  };
  for (NodeId npu = 0; npu < topology.gpus; ++npu) {
    if (npu / dimension.stride % dimension.size != 0) continue;
    const auto member = [&](std::uint32_t index) {
      return first + npu + index % dimension.size * dimension.stride;
    };
    for (std::uint32_t index = 0; index < dimension.size; ++index) {
      if (switched) {
        join(member(index), topology.nodes());
      } else if (dimension.shape == Dimension::Shape::kRing && dimension.size > 2) {
        join(member(index), member(index + 1));
      } else {
        for (std::uint32_t other = 0; other < index; ++other) join(member(other), member(index));
      }
    }
    switches += switched ? 1 : 0;
  }
}

// A first dimension in which all reach all is a server. ASTRA-sim's NPUs forward one another's packets and
// GPUs do not, so to go further each gets a router, as fast as its links out of the server together.
Topology build(const std::vector<Dimension>& dimensions, const std::string& file) {
  const Dimension& inner = dimensions.front();
  const bool is_server = inner.shape != Dimension::Shape::kRing && inner.links_of_each() < kMaxPortsPerGpu;
  Topology topology{.gpus = dimensions.back().stride * dimensions.back().size,
                    .gpus_per_server = is_server ? inner.size : 1,
                    .gpu_type = "unknown"};
  if (is_server) wire(inner, 0, topology.nvswitches, topology, file);
  if (!is_server || dimensions.size() > 1) {
    BitRate outward;
    for (const Dimension& dimension : dimensions)
      outward += is_server && &dimension == &inner ? BitRate() : dimension.rate * dimension.links_of_each();
    const NodeId routers = topology.nodes();
    topology.switches = topology.gpus;
    for (NodeId gpu = 0; gpu < topology.gpus; ++gpu)
      topology.links.push_back({gpu, routers + gpu, std::min(outward, kMaxRate), 1ns});
    for (const Dimension& dimension : dimensions) wire(dimension, routers, topology.switches, topology, file);
  }
  const auto ports = topology.ports_by_node();
  if (topology.nvswitches + topology.switches > kMaxSwitches ||
      std::ranges::any_of(ports, [](const auto& of_node) { return of_node.size() > kMaxPortsPerSwitch; }))
    throw InputError("{}: is past the limit of {} switches and routers, or of {} ports on one", file,
                     kMaxSwitches, kMaxPortsPerSwitch);
  return topology;
}

}  // namespace

Topology parse_astra_topology(std::string text, const std::string& file) {
  if (text.size() > kMaxYamlBytes)
    throw InputError("{}: is longer than the limit of {} bytes", file, kMaxYamlBytes);
  // YAML allows a carriage return alone as a line's end, and yaml-cpp does not.
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  try {
    return build(DimensionReader(text, file).read(), file);
  } catch (const YAML::Exception& error) {
    throw InputError("{}:{}: is not YAML: {}", file, error.mark.line + 1, printable(error.msg));
  }
}

}  // namespace cnuas::predict
