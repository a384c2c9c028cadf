// One rank's file of a Chakra execution trace.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "predict/network/units.h"

namespace cnuas::predict {

inline constexpr std::size_t kMaxChakraBytes = 1 << 30;

// With the numbers of Chakra's comm_type.
enum class ChakraCollective : std::uint8_t {
  kAllReduce,
  kReduce,
  kAllGather,
  kGather,
  kScatter,
  kBroadcast,
  kAllToAll,
  kReduceScatter,
  kReduceScatterBlock,
  kBarrier
};

struct ChakraNode {
  enum class Kind : std::uint8_t { kMarker, kHost, kCompute, kSend, kReceive, kCollective };

  std::uint64_t id = 0;
  std::string name;
  Kind kind = Kind::kMarker;
  std::vector<std::uint64_t> after;
  Nanos duration = 0;
  std::int64_t lane = 0;  // the host's thread, or the GPU's stream

  // A kernel may give these two in place of a duration.
  std::int64_t operations = 0;
  std::int64_t bytes = 0;  // of a collective, what one rank puts in

  ChakraCollective collective = ChakraCollective::kAllReduce;
  std::string group;           // empty for all ranks
  std::optional<NodeId> peer;  // of a send or a receive; or a collective's root
  std::int64_t tag = 0;
};

struct ChakraRank {
  std::string file;
  NodeId rank = 0;
  std::vector<ChakraNode> nodes;
  std::map<std::string, std::vector<NodeId>> groups;  // those that the file declares

  std::string place_of(const ChakraNode& node) const;  // "job.3.et: rank 3, node 17 'all_reduce'"
};

ChakraRank parse_chakra(std::string_view bytes, const std::string& file, NodeId rank);
std::string render_chakra(const ChakraRank& rank);

std::string chakra_path(const std::string& prefix, NodeId rank);  // "PREFIX.3.et"
// The files that there are, by rank. The name of any one of them may stand for the prefix.
std::map<NodeId, std::string> find_chakra_files(const std::string& prefix);
// The same for ranks 0, 1 and so on. Throws InputError if there is none, or a gap.
std::vector<std::string> chakra_paths(const std::string& prefix);

}  // namespace cnuas::predict
