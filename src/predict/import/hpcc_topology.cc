#include <algorithm>

#include "base/error.h"
#include "predict/import/topologies.h"
#include "predict/network/word_reader.h"

namespace cnuas::predict {

Topology parse_hpcc_topology(std::string_view text, const std::string& file, Notes& notes) {
  WordReader words(text, file);
  const std::int64_t nodes = words.integer("the node count", 2, kMaxGpus + kMaxSwitches);
  const std::int64_t switches = words.integer("the switch count", std::max<std::int64_t>(0, nodes - kMaxGpus),
                                              std::min<std::int64_t>(nodes - 1, kMaxSwitches));
  const auto links = static_cast<std::uint32_t>(words.integer("the link count", 1, kMaxLinks));
  Topology topology{.gpus = static_cast<std::uint32_t>(nodes - switches),
                    .gpus_per_server = 1,
                    .switches = static_cast<std::uint32_t>(switches),
                    .gpu_type = "unknown"};

  std::vector<bool> is_switch(nodes);
  for (std::int64_t count = 0; count < switches; ++count) {
    const std::int64_t node = words.integer("a switch's id", 0, nodes - 1);
    if (is_switch[node]) words.refuse(fmt::format("node {} is listed twice", node));
    is_switch[node] = true;
  }
  // Here the hosts come first, and HPCC lets switches stand anywhere.
  std::vector<NodeId> renumbered;
  renumbered.reserve(nodes);
  NodeId next_host = 0;
  NodeId next_switch = topology.gpus;
  for (const bool node_is_switch : is_switch)
    renumbered.push_back(node_is_switch ? next_switch++ : next_host++);
  if (!std::ranges::is_sorted(renumbered))
    notes.push_back(
        fmt::format("{}: the hosts, in their order, are ranks 0 to {}, and the switches follow them", file,
                    topology.gpus - 1));

  read_links(words, links, topology, renumbered);
  if (!words.at_end()) {
    words.word("");
    notes.push_back(
        fmt::format("{}: as in HPCC, what follows the {} declared links is not read", words.place(), links));
  }
  return topology;
}

}  // namespace cnuas::predict
