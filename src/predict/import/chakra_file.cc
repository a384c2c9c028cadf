#include "predict/import/chakra_file.h"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/error.h"
#include "base/number_text.h"
#include "base/spelling.h"
#include "chakra.pb.h"
#include "predict/network/topology.h"
#include "predict/training/trace.h"

namespace cnuas::predict {
namespace {

using chakra::Attribute;
using Kind = ChakraNode::Kind;

constexpr std::string_view kEnding = ".et";

std::optional<std::int64_t> as_integer(const Attribute& attribute) {
  const auto whole = [](double value) {
    return value >= 0 && value < 9e18 ? std::optional(static_cast<std::int64_t>(value)) : std::nullopt;
  };
  switch (attribute.value_case()) {
    case Attribute::kAsDouble: return whole(attribute.as_double());
    case Attribute::kAsFloat: return whole(attribute.as_float());
    case Attribute::kAsInt32: return attribute.as_int32();
    case Attribute::kAsInt64: return attribute.as_int64();
    case Attribute::kAsUint32: return attribute.as_uint32();
    case Attribute::kAsUint64: return static_cast<std::int64_t>(attribute.as_uint64());
    case Attribute::kAsSint32: return attribute.as_sint32();
    case Attribute::kAsSint64: return attribute.as_sint64();
    case Attribute::kAsFixed32: return attribute.as_fixed32();
    case Attribute::kAsFixed64: return static_cast<std::int64_t>(attribute.as_fixed64());
    case Attribute::kAsSfixed32: return attribute.as_sfixed32();
    case Attribute::kAsSfixed64: return attribute.as_sfixed64();
    case Attribute::kAsBool: return attribute.as_bool() ? 1 : 0;
    default: return std::nullopt;
  }
}

class NodeReader {
 public:
  NodeReader(const chakra::Node& stored, ChakraRank& rank)
      : stored_(stored), rank_(rank), node_{.id = stored.id(), .name = stored.name()} {}

  ChakraNode read() {
    node_.after.assign(stored_.data_dependencies().begin(), stored_.data_dependencies().end());
    const bool on_host = integer("is_cpu_op", 0, 1).value_or(0) == 1;
    switch (stored_.type()) {
      case chakra::Node::PLACEHOLDER: break;
      case chakra::Node::METADATA: read_groups(); break;
      case chakra::Node::LOAD:
      case chakra::Node::STORE:
        if (stored_.microseconds() == 0)
          refuse("uses remote memory, which is not modelled; give it a duration");
        [[fallthrough]];
      case chakra::Node::COMPUTE: read_work(on_host); break;
      case chakra::Node::SEND: read_message(Kind::kSend, "comm_dst", "comm_src"); break;
      case chakra::Node::RECEIVE: read_message(Kind::kReceive, "comm_src", "comm_dst"); break;
      case chakra::Node::COLLECTIVE:
        // Older converters give this type also to the host's call, which comes before the kernel's own node.
        on_host&& find("comm_size") == nullptr ? read_work(true) : read_collective();
        break;
      default: refuse(fmt::format("has the unknown type {}", static_cast<int>(stored_.type())));
    }
    return std::move(node_);
  }

 private:
  [[noreturn]] void refuse(std::string_view problem) const {
    throw InputError("{}: {}", rank_.place_of(node_), problem);
  }

  const Attribute* find(std::string_view name) const {
    for (const Attribute& attribute : stored_.attributes()) {
      if (attribute.name() == name) return &attribute;
    }
    return nullptr;
  }

  std::optional<std::int64_t> integer(std::string_view name, std::int64_t min, std::int64_t max) const {
    const Attribute* attribute = find(name);
    if (attribute == nullptr) return std::nullopt;
    const auto value = as_integer(*attribute);
    if (!value || *value < min || *value > max)
      refuse(fmt::format("its {} must be a whole number from {} to {}", name, min, max));
    return value;
  }

  std::int64_t required(std::string_view name, std::int64_t max) const {
    const auto value = integer(name, 0, max);
    if (!value) refuse(fmt::format("has no {} attribute; add one", name));
    return *value;
  }

  void read_work(bool on_host) {
    if (stored_.microseconds() > kMaxComputeTime / kMicrosecond)
      refuse(fmt::format("takes longer than the limit of {}", format_time(kMaxComputeTime)));
    node_.kind = on_host ? Kind::kHost : Kind::kCompute;
    node_.duration = static_cast<Nanos>(stored_.microseconds()) * kMicrosecond;
    node_.lane = integer(on_host ? "tid" : "stream", INT64_MIN, INT64_MAX).value_or(0);
    if (on_host || node_.duration > 0) return;
    node_.operations = integer("num_ops", 0, INT64_MAX).value_or(0);
    node_.bytes = integer("tensor_size", 0, INT64_MAX).value_or(0);
  }

  void read_message(Kind kind, std::string_view peer, std::string_view self) {
    node_.kind = kind;
    node_.bytes = required("comm_size", kMaxCollectiveBytes);
    node_.peer = required(peer, kMaxGpus - 1);
    node_.tag = integer("comm_tag", INT64_MIN, INT64_MAX).value_or(0);
    if (integer(self, 0, kMaxGpus).value_or(rank_.rank) != rank_.rank)
      refuse(fmt::format("its {} is another rank; move the node to that rank's file", self));
  }

  void read_collective() {
    node_.kind = Kind::kCollective;
    node_.collective =
        static_cast<ChakraCollective>(required("comm_type", static_cast<int>(ChakraCollective::kBarrier)));
    if (node_.collective != ChakraCollective::kBarrier)
      node_.bytes = required("comm_size", kMaxCollectiveBytes);
    if (node_.collective == ChakraCollective::kBroadcast || node_.collective == ChakraCollective::kReduce)
      node_.peer = integer("comm_src", 0, kMaxGpus - 1);
    if (const Attribute* group = find("pg_name"))
      node_.group = as_integer(*group) ? std::to_string(*as_integer(*group)) : group->as_text();
    const Attribute* dimensions = find("involved_dim");
    if (node_.group.empty() && dimensions != nullptr &&
        std::ranges::count(dimensions->as_flags().flags(), false) != 0)
      refuse(
          "names its ranks by involved_dim, which means nothing without ASTRA-sim's own files; give it a "
          "pg_name");
  }

  // PyTorch lists its process groups as JSON, inside a Python list of one string.
  void read_groups() {
    const std::string& text = stored_.inputs().values();
    const std::size_t begin = text.find("[{");
    if (begin == std::string::npos || text.find("pg_name") == std::string::npos) return;
    try {
      for (const auto& group : nlohmann::json::parse(text.substr(begin, text.rfind("}]") + 2 - begin))) {
        std::vector<NodeId> ranks = group.at("ranks");
        if (ranks.empty()) {
          ranks.resize(std::min(group.value("group_size", NodeId{0}), kMaxGpus));
          std::iota(ranks.begin(), ranks.end(), 0);
        }
        if (!ranks.empty()) rank_.groups[group.at("pg_name")] = std::move(ranks);
      }
    } catch (const nlohmann::json::exception&) {
      refuse("its list of process groups cannot be read; each needs a pg_name and ranks");
    }
  }

  const chakra::Node& stored_;
  ChakraRank& rank_;
  ChakraNode node_;
};

chakra::Node stored_form(const ChakraNode& node) {
  chakra::Node stored;
  const auto add = [&](const char* name) -> Attribute& {
    stored.add_attributes()->set_name(name);
    return *stored.mutable_attributes()->rbegin();
  };
  constexpr std::array kTypes{chakra::Node::PLACEHOLDER, chakra::Node::COMPUTE, chakra::Node::COMPUTE,
                              chakra::Node::SEND,        chakra::Node::RECEIVE, chakra::Node::COLLECTIVE};
  stored.set_id(node.id);
  stored.set_name(node.name);
  stored.set_type(kTypes.at(static_cast<std::size_t>(node.kind)));
  stored.mutable_data_dependencies()->Add(node.after.begin(), node.after.end());
  stored.set_microseconds((node.duration + kMicrosecond / 2) / kMicrosecond);
  add("is_cpu_op").set_as_bool(node.kind == Kind::kHost);
  if (node.lane != 0) add(node.kind == Kind::kHost ? "tid" : "stream").set_as_int64(node.lane);
  if (node.operations != 0) add("num_ops").set_as_int64(node.operations);
  if (node.bytes != 0 || node.kind >= Kind::kSend)
    add(node.kind >= Kind::kSend ? "comm_size" : "tensor_size").set_as_int64(node.bytes);
  if (node.peer)
    add(node.kind == Kind::kSend ? "comm_dst" : "comm_src").set_as_int32(static_cast<int>(*node.peer));
  if (node.kind == Kind::kCollective) add("comm_type").set_as_int64(static_cast<int>(node.collective));
  if (node.kind == Kind::kSend || node.kind == Kind::kReceive)
    add("comm_tag").set_as_int32(static_cast<int>(node.tag));
  if (!node.group.empty()) add("pg_name").set_as_text(node.group);
  return stored;
}

// "job.12.et" gives "job" and 12.
std::optional<std::pair<std::string, NodeId>> split_name(std::string_view name) {
  if (!name.ends_with(kEnding)) return std::nullopt;
  name.remove_suffix(kEnding.size());
  const std::size_t dot = name.rfind('.');
  const auto rank = dot == std::string_view::npos ? std::nullopt : number_from<NodeId>(name.substr(dot + 1));
  if (!rank) return std::nullopt;
  return std::pair{std::string(name.substr(0, dot)), *rank};
}

std::string stem_of(const std::string& prefix) {
  const auto parts = split_name(prefix);
  return parts ? parts->first : prefix;
}

}  // namespace

std::string ChakraRank::place_of(const ChakraNode& node) const {
  return fmt::format("{}: rank {}, node {} {}", file, rank, node.id, quote_word(node.name));
}

ChakraRank parse_chakra(std::string_view bytes, const std::string& file, NodeId rank) {
  ChakraRank result{.file = file, .rank = rank};
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  const auto read = [&](google::protobuf::MessageLite& message) {
    int size = 0;
    if (!stream.ReadVarintSizeAsInt(&size)) return false;
    const char* start = bytes.data() + stream.CurrentPosition();
    return stream.Skip(size) && message.ParseFromArray(start, size);
  };
  if (chakra::Header header; !read(header))
    throw InputError("{}: rank {}'s file is cut short before its first node, or is no Chakra trace", file,
                     rank);
  bool from_pytorch = false;
  std::vector<std::pair<std::size_t, std::uint64_t>> control_dependencies;
  for (chakra::Node stored; stream.CurrentPosition() < std::ssize(bytes);) {
    const int offset = stream.CurrentPosition();
    if (!read(stored)) {
      throw InputError("{}: is cut short or damaged in {} node, at byte {}; write or copy it again",
                       result.nodes.empty() ? fmt::format("{}: rank {}", file, rank)
                                            : result.place_of(result.nodes.back()),
                       result.nodes.empty() ? "its first" : "the next", offset);
    }
    for (const std::uint64_t id : stored.control_dependencies())
      control_dependencies.emplace_back(result.nodes.size(), id);
    from_pytorch |=
        std::ranges::any_of(stored.attributes(), [](const Attribute& one) { return one.name() == "rf_id"; });
    result.nodes.push_back(NodeReader(stored, result).read());
  }
  // PyTorch's converter keeps the calling operator there, and not an order.
  if (from_pytorch) return result;
  for (const auto& [node, id] : control_dependencies) result.nodes[node].after.push_back(id);
  return result;
}

std::string render_chakra(const ChakraRank& rank) {
  std::string bytes;
  const auto write = [&](const google::protobuf::MessageLite& message) {
    std::array<std::uint8_t, 10> length{};
    bytes.append(length.data(), google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(
                                    message.ByteSizeLong(), length.data()));
    bytes += message.SerializeAsString();
  };
  chakra::Header header;
  header.set_version("0.0.4");
  write(header);
  if (!rank.groups.empty()) {
    nlohmann::json groups;
    for (const auto& [name, ranks] : rank.groups) groups.push_back({{"pg_name", name}, {"ranks", ranks}});
    chakra::Node stored;
    for (const ChakraNode& node : rank.nodes) stored.set_id(std::max(stored.id(), node.id + 1));
    stored.set_name("## process_group:init ##");
    stored.set_type(chakra::Node::METADATA);
    stored.mutable_inputs()->set_values("['" + groups.dump() + "']");
    write(stored);
  }
  for (const ChakraNode& node : rank.nodes) write(stored_form(node));
  return bytes;
}

std::string chakra_path(const std::string& prefix, NodeId rank) {
  return fmt::format("{}.{}{}", prefix, rank, kEnding);
}

std::map<NodeId, std::string> find_chakra_files(const std::string& prefix) {
  const std::filesystem::path stem = stem_of(prefix);
  std::map<NodeId, std::string> files;
  std::error_code unreadable;
  for (const auto& entry :
       std::filesystem::directory_iterator(stem.has_parent_path() ? stem.parent_path() : ".", unreadable)) {
    const auto parts = split_name(entry.path().filename().native());
    if (parts && parts->first == stem.filename()) files[parts->second] = chakra_path(stem, parts->second);
  }
  return files;
}

std::vector<std::string> chakra_paths(const std::string& prefix) {
  std::vector<std::string> paths;
  for (const auto& [rank, path] : find_chakra_files(prefix)) {
    if (rank != paths.size())
      throw InputError("{}: rank {}'s file is missing, though rank {} has one",
                       chakra_path(stem_of(prefix), static_cast<NodeId>(paths.size())), paths.size(), rank);
    paths.push_back(path);
  }
  if (paths.empty())
    throw InputError("{}: there is no such file; --chakra takes what stands before .0.et, .1.et and so on",
                     chakra_path(stem_of(prefix), 0));
  return paths;
}

}  // namespace cnuas::predict
