#include "cli/launch/recorded_job.h"

#include <algorithm>
#include <fstream>
#include <set>
#include <utility>

#include "base/error.h"

namespace cnuas::cli {
namespace {

using gpu::ccl::Kind;
using predict::ChakraCollective;
using predict::ChakraNode;
using predict::NodeId;
using predict::Pattern;

// By Kind.
constexpr std::array kNames{"all_reduce", "all_gather", "reduce_scatter", "broadcast",
                            "reduce",     "send",       "receive"};
constexpr std::array kCollectives{ChakraCollective::kAllReduce, ChakraCollective::kAllGather,
                                  ChakraCollective::kReduceScatter, ChakraCollective::kBroadcast,
                                  ChakraCollective::kReduce};
// AICB has no reduce. A reduce-scatter puts as much on each link.
constexpr std::array kPatterns{Pattern::kAllReduce, Pattern::kAllGather, Pattern::kReduceScatter,
                               Pattern::kBroadcast, Pattern::kReduceScatter};

bool read_batch(std::istream& words, std::size_t ranks, double compute_scale, Batch& batch) {
  double gap = 0;
  std::size_t count = 0;
  words >> gap >> batch.communicator >> count;
  batch.compute =
      static_cast<predict::Nanos>(std::clamp<double>(gap * compute_scale, 0, predict::kMaxComputeTime));
  for (NodeId member = 0; batch.members.size() < count; batch.members.push_back(member)) {
    if (!(words >> member) || member >= ranks) return false;
  }
  words >> count;
  for (std::size_t kind = 0, peer = 0; batch.calls.size() < count;) {
    Batch::Call& call = batch.calls.emplace_back();
    if (!(words >> kind >> peer >> call.bytes) || kind >= kNames.size() || peer >= batch.members.size())
      return false;
    call.kind = static_cast<Kind>(kind);
    call.peer = batch.members[peer];
  }
  std::ranges::sort(batch.members);
  return words && !batch.members.empty();
}

ChakraNode node_for(const Batch::Call& call, const Batch& batch, std::int64_t communicator) {
  const auto kind = static_cast<std::size_t>(call.kind);
  ChakraNode node{.name = kNames.at(kind), .bytes = call.bytes};
  if (call.kind >= Kind::kBroadcast) node.peer = call.peer;
  if (call.kind >= Kind::kSend) {
    node.kind = call.kind == Kind::kSend ? ChakraNode::Kind::kSend : ChakraNode::Kind::kReceive;
    node.tag = communicator;
    return node;
  }
  node.kind = ChakraNode::Kind::kCollective;
  node.collective = kCollectives.at(kind);
  node.group = std::to_string(communicator);
  if (call.kind == Kind::kReduceScatter) node.bytes *= std::ssize(batch.members);
  return node;
}

// The bytes that the batch sends, if it sends the same to every member.
std::optional<std::int64_t> all_to_all_bytes(const Batch& batch) {
  std::map<NodeId, std::int64_t> by_peer;
  for (const Batch::Call& call : batch.calls) {
    if (call.kind == Kind::kSend) by_peer[call.peer] += call.bytes;
  }
  const auto is_even = [&](const auto& entry) { return entry.second == by_peer.begin()->second; };
  if (by_peer.size() != batch.members.size() || !std::ranges::all_of(by_peer, is_even)) return std::nullopt;
  return by_peer.begin()->second * std::ssize(by_peer);
}

bool has_transfers(const Batch& batch) {
  return std::ranges::any_of(batch.calls, [](const Batch::Call& call) { return call.kind >= Kind::kSend; });
}

bool is_of_neighbours(const Batch& batch) {
  return batch.members.back() - batch.members.front() + 1 == batch.members.size();
}

// The size of rank 0's first communicator of neighbours that is smaller than the job.
std::size_t tensor_parallel_size(const RecordedJob& job) {
  for (const Batch& batch : job.front()) {
    const std::size_t size = batch.members.size();
    if (is_of_neighbours(batch) && size > 1 && size < job.size() && job.size() % size == 0) return size;
  }
  return 1;
}

}  // namespace

std::vector<Batch> read_notes(const std::string& path, std::size_t ranks, double compute_scale) {
  std::vector<Batch> batches;
  std::map<std::string, std::size_t> running;
  std::set<std::size_t> latest;
  std::ifstream words(path);
  for (std::string event, name; words >> event >> name;) {
    if (event == "end" && running.contains(name)) {
      const std::size_t ended = running.extract(name).mapped();
      for (const std::size_t earlier : batches[ended].after) latest.erase(earlier);
      latest.insert(ended);
      continue;
    }
    running[name] = batches.size();
    batches.push_back({.after = {latest.begin(), latest.end()}});
    if (event != "begin" || !read_batch(words, ranks, compute_scale, batches.back()))
      words.clear(std::ios::failbit);
  }
  if (!words.eof()) throw Failure("the job's notes in {} are gone or damaged, so no trace was written", path);
  return batches;
}

// A batch is a node of compute, and its calls, which wait for that.
std::vector<predict::ChakraRank> as_chakra(const RecordedJob& job) {
  std::vector<predict::ChakraRank> ranks;
  std::map<std::uint64_t, std::int64_t> communicators;
  for (const std::vector<Batch>& batches : job) {
    predict::ChakraRank& rank =
        ranks.emplace_back(predict::ChakraRank{.rank = static_cast<NodeId>(ranks.size())});
    std::vector<std::uint64_t> first_nodes;
    for (const Batch& batch : batches) {
      const std::int64_t communicator =
          communicators.try_emplace(batch.communicator, communicators.size() + 1).first->second;
      rank.groups.try_emplace(std::to_string(communicator), batch.members);
      ChakraNode compute{.id = rank.nodes.size(),
                         .name = "compute",
                         .kind = ChakraNode::Kind::kCompute,
                         .duration = batch.compute};
      for (const std::size_t earlier : batch.after) {
        for (std::size_t call = 1; call <= batches[earlier].calls.size(); ++call)
          compute.after.push_back(first_nodes[earlier] + call);
      }
      first_nodes.push_back(compute.id);
      rank.nodes.push_back(std::move(compute));
      for (const Batch::Call& call : batch.calls) {
        ChakraNode& node = rank.nodes.emplace_back(node_for(call, batch, communicator));
        node.id = rank.nodes.size() - 1;
        node.after = {first_nodes.back()};
      }
    }
  }
  return ranks;
}

std::optional<std::string> obstacle_to_aicb(const RecordedJob& job) {
  const std::size_t tp = tensor_parallel_size(job);
  for (const std::vector<Batch>& batches : job) {
    std::int64_t records = 0;
    for (const Batch& batch : batches) {
      if (has_transfers(batch) && !all_to_all_bytes(batch)) return "sends and receives";
      const std::size_t size = batch.members.size();
      // Collectives of the whole job beside tensor-parallel ones are taken for data-parallel.
      if (size != 1 && size != job.size() && size != job.size() / tp &&
          !(size == tp && is_of_neighbours(batch)))
        return fmt::format("groups of {} ranks that are neither tensor- nor data-parallel", size);
      records += has_transfers(batch) ? 1 : 0;
      records +=
          std::ranges::count_if(batch.calls, [](const Batch::Call& call) { return call.kind < Kind::kSend; });
    }
    if (records > predict::kMaxRecords) return fmt::format("more than {} operations", predict::kMaxRecords);
  }
  if (job.front().empty()) return "a job in which rank 0 takes no part";
  return std::nullopt;
}

// Only the backward pass can hold both kinds of group: tensor-parallel in the input-gradient column, and
// data-parallel in the weight-gradient one. It runs from the last record up. The header leaves the size open.
predict::Trace as_aicb(const RecordedJob& job, std::set<std::string>& remarks) {
  predict::Trace trace{.policy = predict::Trace::Policy::kTransformer,
                       .tp = static_cast<std::uint32_t>(tensor_parallel_size(job))};
  for (const Batch& batch : job.front()) {
    const bool is_tensor_parallel =
        trace.tp > 1 && is_of_neighbours(batch) && batch.members.size() == trace.tp;
    predict::Nanos compute = batch.compute;
    const auto add = [&](std::string_view name, Pattern pattern, std::int64_t bytes) {
      predict::Trace::Record& record = trace.records.emplace_back();
      record.name = fmt::format("{}_{}", name, trace.records.size());
      predict::Trace::Column& column =
          record.columns[is_tensor_parallel ? predict::kInputGradient : predict::kWeightGradient];
      column.compute = std::exchange(compute, 0);
      if (bytes == 0 || (batch.members.size() == 1 && job.size() != 1)) return;
      column.collective = pattern;
      column.bytes = bytes;
      if (!is_tensor_parallel && batch.members.size() != job.size() / trace.tp)
        remarks.insert(fmt::format("collectives of all {} ranks are those of the {} data-parallel ones",
                                   job.size(), job.size() / trace.tp));
    };
    for (const Batch::Call& call : batch.calls) {
      const auto kind = static_cast<std::size_t>(call.kind);
      const bool is_in_parts = call.kind == Kind::kAllGather || call.kind == Kind::kReduceScatter;
      if (call.kind < Kind::kSend)
        add(kNames.at(kind), kPatterns.at(kind), call.bytes * (is_in_parts ? std::ssize(batch.members) : 1));
    }
    if (const auto bytes = all_to_all_bytes(batch)) add("all_to_all", Pattern::kAllToAll, *bytes);
  }
  std::ranges::reverse(trace.records);
  return trace;
}

}  // namespace cnuas::cli
