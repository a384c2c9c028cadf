#include "predict/network/topology.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <unordered_set>

#include "base/error.h"
#include "base/spelling.h"
#include "predict/network/word_reader.h"

namespace cnuas::predict {
namespace {

// value / 10^decimals, exactly and without trailing zeros.
std::string exact_decimal(std::int64_t value, std::size_t decimals) {
  std::string text = fmt::format("{:0{}}", value, decimals + 1);
  text.insert(text.size() - decimals, ".");
  text.erase(text.find_last_not_of('0') + 1);
  if (text.back() == '.') text.pop_back();
  return text;
}

std::uint32_t read_count(WordReader& words, std::string_view what, std::uint32_t min, std::uint32_t max) {
  return static_cast<std::uint32_t>(words.integer(what, min, max));
}

void read_switch_ids(WordReader& words, std::string_view what, NodeId first, std::uint32_t count) {
  std::vector<bool> seen(count);
  for (std::uint32_t i = 0; i < count; ++i) {
    const NodeId node = read_count(words, what, first, first + count - 1);
    if (seen[node - first]) words.refuse(fmt::format("node {} is listed twice", node));
    seen[node - first] = true;
  }
}

Link read_link(WordReader& words, const Topology& topology) {
  Link link;
  link.a = read_count(words, "a link's first node", 0, topology.nodes() - 1);
  link.b = read_count(words, "a link's second node", 0, topology.nodes() - 1);
  link.rate = words.rate("a link's rate");
  link.delay = words.time("a link's delay", 1ns, kMaxLinkDelay);
  link.loss = words.number("a link's error rate", 0, 1);
  if (link.a == link.b) words.refuse(fmt::format("this link joins node {} to itself; remove it", link.a));
  return link;
}

}  // namespace

void read_links(WordReader& words, std::uint32_t count, Topology& topology,
                const std::vector<NodeId>& renumbered) {
  std::unordered_set<std::uint32_t> joined;
  std::vector<std::uint32_t> ports(topology.nodes());
  std::vector<std::string_view> error_rates;
  while (topology.links.size() < count) {
    if (words.at_end()) {
      words.refuse(fmt::format("the file ends after {} of the {} links that its first line declares",
                               topology.links.size(), count));
    }
    Link& link = topology.links.emplace_back(read_link(words, topology));
    words.refuse_cut_number(error_rates);
    if (!joined.insert(std::min(link.a, link.b) << 16 | std::max(link.a, link.b)).second) {
      words.refuse(
          fmt::format("nodes {} and {} are joined twice, and SimAI would use only one link; "
                      "give one link their summed rate",
                      link.a, link.b));
    }
    if (!renumbered.empty()) std::tie(link.a, link.b) = std::pair(renumbered[link.a], renumbered[link.b]);
    for (const NodeId node : {link.a, link.b}) {
      const std::uint32_t limit = topology.is_gpu(node) ? kMaxPortsPerGpu : kMaxPortsPerSwitch;
      if (++ports[node] > limit)
        words.refuse(fmt::format("{} has more than the limit of {} links", topology.node_name(node), limit));
    }
  }
}

std::vector<std::vector<PortId>> Topology::ports_by_node() const {
  std::vector<std::vector<PortId>> by_node(nodes());
  for (PortId port = 0; port < ports(); ++port) by_node[node_of(port)].push_back(port);
  return by_node;
}

std::optional<std::uint32_t> Topology::find_link(NodeId one, NodeId other) const {
  for (std::uint32_t index = 0; index < links.size(); ++index) {
    if (std::minmax(links[index].a, links[index].b) == std::minmax(one, other)) return index;
  }
  return std::nullopt;
}

std::string Topology::explain_missing_link(NodeId one, NodeId other) const {
  if (std::max(one, other) >= nodes())
    return fmt::format("there is no node {}; they go from 0 to {}", std::max(one, other), nodes() - 1);
  constexpr std::size_t kMostListed = 16;
  std::vector<NodeId> neighbours;
  for (PortId port = 0; port < ports(); ++port) {
    if (node_of(port) == one) neighbours.push_back(node_of(far_end(port)));
  }
  const std::size_t listed = std::min(neighbours.size(), kMostListed);
  const std::size_t more = neighbours.size() - listed;
  neighbours.resize(listed);
  return fmt::format("no link joins nodes {} and {}; {} is joined to {}{}{}", one, other, node_name(one),
                     listed == 0 ? "nothing" : "", fmt::join(neighbours, ", "),
                     more > 0 ? fmt::format(" and {} more", more) : "");
}

std::string Topology::node_name(NodeId node) const {
  return fmt::format("{} {}", is_gpu(node) ? "GPU" : is_nvswitch(node) ? "NVSwitch" : "switch", node);
}

Topology parse_topology(std::string_view text, const std::string& file) {
  WordReader words(text, file);
  Topology topology;
  const std::uint32_t nodes = read_count(words, "the node count", 1, kMaxGpus + kMaxSwitches);
  topology.gpus_per_server = read_count(words, "the GPUs per server", 1, kMaxGpus);
  topology.nvswitches = read_count(words, "the NVSwitch count", 0, kMaxSwitches);
  topology.switches = read_count(words, "the switch count", 0, kMaxSwitches - topology.nvswitches);
  const std::uint32_t links = read_count(words, "the link count", 1, kMaxLinks);
  if (words.at_line_end()) words.refuse("the first line must end with the GPU type, such as A100");
  topology.gpu_type = words.word("the GPU type");
  const std::int64_t gpus = std::int64_t{nodes} - topology.nvswitches - topology.switches;
  if (gpus < 1 || gpus > kMaxGpus)
    words.refuse(fmt::format("these counts leave {} GPUs; there must be from 1 to {}", gpus, kMaxGpus));
  topology.gpus = static_cast<std::uint32_t>(gpus);
  if (topology.gpus % topology.gpus_per_server != 0)
    words.refuse(fmt::format("{} GPUs do not fill whole servers of {}", gpus, topology.gpus_per_server));

  read_switch_ids(words, "an NVSwitch's id (they follow the GPUs)", topology.gpus, topology.nvswitches);
  read_switch_ids(words, "a switch's id (they follow the NVSwitches)", topology.gpus + topology.nvswitches,
                  topology.switches);
  read_links(words, links, topology);
  if (!words.at_end()) {
    words.word("");
    words.refuse(fmt::format("the first line declares {} links, but more follows; correct the count", links));
  }
  return topology;
}

std::string render_topology(const Topology& topology) {
  std::string text =
      fmt::format("{} {} {} {} {} {}\n", topology.nodes(), topology.gpus_per_server, topology.nvswitches,
                  topology.switches, topology.links.size(), topology.gpu_type);
  const auto out = std::back_inserter(text);
  for (NodeId node = topology.gpus; node < topology.nodes(); ++node) fmt::format_to(out, "{} ", node);
  text += '\n';
  for (const Link& link : topology.links) {
    fmt::format_to(out, "{} {} {}Gbps {}ms {}\n", link.a, link.b,
                   exact_decimal(link.rate.bits_per_second(), 9), exact_decimal(link.delay.count(), 6),
                   link.loss);
  }
  return text;
}

}  // namespace cnuas::predict
