#include "predict/import/chakra_plan.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

#include "base/error.h"
#include "base/spelling.h"
#include "predict/import/plan_builder.h"

namespace cnuas::predict {
namespace {

using Kind = ChakraNode::Kind;

constexpr std::string_view kMayBeCut = "a file may be cut short, or from another run";

// A node, whose step has the same number.
struct Call {
  NodeId rank = 0;
  std::uint32_t node = 0;
};

// ASTRA-sim's generators declare no group, but name a collective as in "all_reduce_4npus_1MB". Else 0.
std::int64_t ranks_in_name(std::string_view name) {
  const std::size_t end = name.rfind("npus_");
  if (end == std::string_view::npos) return 0;
  const std::size_t begin = name.rfind('_', end) + 1;
  return parse_whole_number(name.substr(begin, end - begin)).value_or(0);
}

class ChakraLowering {
 public:
  ChakraLowering(const std::vector<ChakraRank>& ranks, std::uint32_t gpus,
                 const std::optional<Roofline>& roofline, Notes& notes)
      : ranks_(ranks), roofline_(roofline), notes_(notes), builder_(gpus) {}

  Plan lower() {
    for (const ChakraRank& rank : ranks_) add_rank(rank);
    for (const auto& [name, calls] : calls_by_group_) match_collectives(name, calls);
    for (const auto& [route, ends] : calls_by_route_) match_messages(ends[0], ends[1]);
    check_declared_groups();
    return builder_.take();
  }

 private:
  using CallsByRank = std::map<NodeId, std::vector<Call>>;

  const ChakraNode& node_of(Call call) const { return ranks_[call.rank].nodes[call.node]; }
  std::string place_of(Call call) const { return ranks_[call.rank].place_of(node_of(call)); }
  std::string short_place_of(Call call) const {
    return fmt::format("{}, node {}", ranks_[call.rank].file, node_of(call).id);
  }
  void note_once(std::string_view kind, const std::string& note) {
    if (noted_.insert(kind).second) notes_.push_back(note);
  }

  std::vector<std::vector<std::uint32_t>> dependencies_of(const ChakraRank& rank) const {
    std::unordered_map<std::uint64_t, std::uint32_t> by_id;
    for (const ChakraNode& node : rank.nodes) {
      if (!by_id.emplace(node.id, by_id.size()).second)
        throw InputError("{}: an earlier node has this id too; give each its own", rank.place_of(node));
    }
    std::vector<std::vector<std::uint32_t>> waits_for;
    for (const ChakraNode& node : rank.nodes) {
      std::vector<std::uint32_t>& earlier = waits_for.emplace_back();
      for (const std::uint64_t id : node.after) {
        if (!by_id.contains(id))
          throw InputError("{}: depends on node {}, which is not there; the file may be cut short",
                           rank.place_of(node), id);
        earlier.push_back(by_id[id]);
      }
    }
    return waits_for;
  }

  Nanos duration_of(Call call) const {
    const ChakraNode& node = node_of(call);
    if (node.operations == 0 && node.bytes == 0) return node.duration;
    if (!roofline_)
      throw InputError(
          "{}: has num_ops or tensor_size and no duration, so it needs a GPU's rates; add --system",
          place_of(call));
    const double time = std::max(static_cast<double>(node.operations) / roofline_->operations_per_ns,
                                 static_cast<double>(node.bytes) / roofline_->bytes_per_ns);
    if (time > kMaxComputeTime)
      throw InputError("{}: takes longer than the limit of {}", place_of(call), format_time(kMaxComputeTime));
    return std::llround(time);
  }

  void add_rank(const ChakraRank& rank) {
    const auto waits_for = dependencies_of(rank);
    const auto order = dependency_order(waits_for, [&](std::uint32_t node, std::uint32_t cause) {
      throw InputError(
          "{}: depends on itself through node {}, a cycle that could never start; remove one dependency",
          rank.place_of(rank.nodes[node]), rank.nodes[cause].id);
    });
    Program& program = builder_.program(rank.rank);
    std::map<std::pair<Kind, std::int64_t>, std::uint32_t> streams;
    for (std::uint32_t index = 0; index < rank.nodes.size(); ++index) {
      const ChakraNode& node = rank.nodes[index];
      Step step;
      if (node.kind == Kind::kHost || node.kind == Kind::kCompute) {
        step = {.activity = node.kind == Kind::kHost ? Activity::kWaiting : Activity::kCompute,
                .label = builder_.label(node.name),
                .stream = streams.try_emplace({node.kind, node.lane}, streams.size()).first->second,
                .duration = duration_of({rank.rank, index})};
      }
      program.add(std::move(step));
    }
    for (const std::uint32_t index : order) {
      for (const std::uint32_t earlier : waits_for[index]) program.order(earlier, index);
      file_call({rank.rank, index});
    }
    for (const auto& [name, members] : rank.groups) declared_.try_emplace(name, members);
  }

  void file_call(Call call) {
    const ChakraNode& node = node_of(call);
    if (node.peer >= ranks_.size())
      throw InputError("{}: names rank {}, which has no file; add it", place_of(call), *node.peer);
    if (node.kind == Kind::kSend)
      calls_by_route_[{call.rank, node.peer.value(), node.tag}][0].push_back(call);
    if (node.kind == Kind::kReceive)
      calls_by_route_[{node.peer.value(), call.rank, node.tag}][1].push_back(call);
    if (node.kind != Kind::kCollective) return;
    if (ranks_in_name(node.name) > std::ssize(ranks_))
      throw InputError("{}: its name says that there are {} ranks, but rank {} has no file; add it",
                       place_of(call), ranks_in_name(node.name), ranks_.size());
    // As on a communicator, a group's collectives run one at a time, in the order of their calls.
    std::vector<Call>& calls = calls_by_group_[node.group][call.rank];
    if (!calls.empty()) builder_.program(call.rank).order(calls.back().node, call.node);
    calls.push_back(call);
  }

  // A group that no collective names still shows how large the job was.
  void check_declared_groups() const {
    for (const ChakraRank& rank : ranks_) {
      for (const auto& [name, members] : rank.groups) {
        if (!members.empty() && std::ranges::max(members) >= ranks_.size())
          throw InputError("{}: declares the group {} with rank {}, which has no file; add it", rank.file,
                           quote_word(name), std::ranges::max(members));
      }
    }
  }

  void attach(const Step& part, Call call) {
    Step& step = builder_.program(call.rank).steps[call.node];
    step.activity = part.activity;
    step.in_background = part.in_background;
    step.operation = part.operation;
    step.label = part.label;
  }

  void match_messages(const std::vector<Call>& sends, const std::vector<Call>& receives) {
    if (sends.size() != receives.size()) {
      const bool unreceived = sends.size() > receives.size();
      const Call alone = unreceived ? sends[receives.size()] : receives[sends.size()];
      throw InputError("{}: rank {} has no {} for this {}; {}", place_of(alone), node_of(alone).peer.value(),
                       unreceived ? "receive" : "send", unreceived ? "send" : "receive", kMayBeCut);
    }
    for (std::size_t turn = 0; turn < sends.size(); ++turn) {
      const ChakraNode& send = node_of(sends[turn]);
      if (send.bytes != node_of(receives[turn]).bytes)
        throw InputError("{}: receives {} bytes, but rank {}'s node {} sends {}; make them agree",
                         place_of(receives[turn]), node_of(receives[turn]).bytes, sends[turn].rank, send.id,
                         send.bytes);
      if (sends[turn].rank == receives[turn].rank) continue;
      const Step part = builder_.add_operation({.name = send.name,
                                                .place = short_place_of(sends[turn]),
                                                .pattern = Pattern::kSendRecv,
                                                .bytes = std::max<std::int64_t>(1, send.bytes)},
                                               {sends[turn].rank, receives[turn].rank});
      attach(part, sends[turn]);
      attach(part, receives[turn]);
    }
  }

  // A group that no file declares is the ranks that use its name.
  std::vector<NodeId> members_of(const std::string& name, const CallsByRank& calls) {
    std::set<NodeId> members;
    const Call first = calls.begin()->second.front();
    if (declared_.contains(name)) {
      members.insert(declared_[name].begin(), declared_[name].end());
    } else {
      for (const ChakraRank& rank : ranks_) {
        if (name.empty() || calls.contains(rank.rank)) members.insert(rank.rank);
      }
      if (members.size() == 1)
        note_once("alone",
                  place_of(first) + ": no other rank's file has this group, so its collectives take no time");
    }
    if (*members.rbegin() >= ranks_.size())
      throw InputError("{}: its group has rank {}, which has no file; add it", place_of(first),
                       *members.rbegin());
    for (const auto& [rank, own] : calls) {
      if (!members.contains(rank))
        throw InputError("{}: this rank is not in the group {}; correct the pg_name", place_of(own.front()),
                         quote_word(name));
    }
    return {members.begin(), members.end()};
  }

  void match_collectives(const std::string& name, const CallsByRank& calls) {
    const std::vector<NodeId> members = members_of(name, calls);
    const auto& longest =
        std::ranges::max_element(calls, {}, [](const auto& entry) { return entry.second.size(); })->second;
    for (const NodeId rank : members) {
      const std::size_t count = calls.contains(rank) ? calls.at(rank).size() : 0;
      if (count < longest.size())
        throw InputError("{}: rank {} has no part in this collective, and has only {} of the group's {}; {}",
                         place_of(longest[count]), rank, count, longest.size(), kMayBeCut);
    }
    for (std::size_t turn = 0; turn < longest.size() && members.size() > 1; ++turn) {
      std::vector<Call> parts;
      parts.reserve(members.size());
      for (const NodeId rank : members) parts.push_back(calls.at(rank)[turn]);
      add_collective(parts, members);
    }
  }

  void add_collective(const std::vector<Call>& parts, std::vector<NodeId> members) {
    const ChakraNode& first = node_of(parts.front());
    Operation operation{
        .name = first.name, .place = short_place_of(parts.front()), .pattern = pattern_of(parts.front())};
    for (const Call part : parts) {
      const ChakraNode& node = node_of(part);
      const bool may_differ = node.collective == ChakraCollective::kAllToAll;
      if (node.collective != first.collective || node.peer != first.peer ||
          (node.bytes != first.bytes && !may_differ))
        throw InputError(
            "{}: has another comm_type, comm_size or root than rank {}'s node {}, which it meets; {}",
            place_of(part), parts.front().rank, first.id, kMayBeCut);
      if (node.bytes != first.bytes)
        note_once("uneven",
                  place_of(part) + ": an all-to-all whose ranks differ in size runs at the largest");
      operation.bytes = std::max(operation.bytes, node.bytes);
    }
    if (operation.pattern == Pattern::kAllGather) operation.bytes *= std::ssize(members);
    if (operation.bytes > kMaxCollectiveBytes)
      throw InputError("{}: is past the limit of {}", place_of(parts.front()),
                       format_bytes(kMaxCollectiveBytes));
    // Even a barrier sends each rank something.
    operation.bytes = std::max(operation.bytes, std::ssize(members));
    const auto root = std::ranges::find(members, first.peer.value_or(members.front()));
    if (root == members.end()) throw InputError("{}: its root is not in its group", place_of(parts.front()));
    std::rotate(members.begin(), root, members.end());
    const Step step = builder_.add_operation(std::move(operation), members);
    for (const Call part : parts) attach(step, part);
  }

  Pattern pattern_of(Call call) {
    switch (node_of(call).collective) {
      case ChakraCollective::kAllReduce:
      case ChakraCollective::kBarrier: return Pattern::kAllReduce;
      case ChakraCollective::kAllGather: return Pattern::kAllGather;
      case ChakraCollective::kBroadcast: return Pattern::kBroadcast;
      case ChakraCollective::kAllToAll: return Pattern::kAllToAll;
      case ChakraCollective::kReduceScatter:
      case ChakraCollective::kReduceScatterBlock: return Pattern::kReduceScatter;
      case ChakraCollective::kReduce:
        note_once("reduce",
                  place_of(call) + ": a reduce runs as a broadcast, which is the same chain backwards");
        return Pattern::kBroadcast;
      default:
        throw InputError(
            "{}: a gather or a scatter is not supported; write it as sends and receives, as PyTorch runs it",
            place_of(call));
    }
  }

  const std::vector<ChakraRank>& ranks_;
  const std::optional<Roofline>& roofline_;
  Notes& notes_;
  PlanBuilder builder_;
  std::set<std::string_view> noted_;
  std::map<std::string, std::vector<NodeId>> declared_;
  std::map<std::string, CallsByRank> calls_by_group_;
  // The sends and the receives, by sender, receiver and tag.
  std::map<std::tuple<NodeId, NodeId, std::int64_t>, std::array<std::vector<Call>, 2>> calls_by_route_;
};

}  // namespace

Plan plan_for_chakra(const std::vector<ChakraRank>& ranks, std::uint32_t gpus,
                     const std::optional<Roofline>& roofline, Notes& notes) {
  if (ranks.size() > gpus)
    throw InputError("{}: the trace has {} ranks and the topology {} GPUs; use a larger one",
                     ranks.back().file, ranks.size(), gpus);
  if (std::ranges::all_of(ranks, [](const ChakraRank& rank) { return rank.nodes.empty(); }))
    throw InputError("{}: rank 0 has no node, and nor has any other, so there is nothing to run",
                     ranks.front().file);
  return ChakraLowering(ranks, gpus, roofline, notes).lower();
}

}  // namespace cnuas::predict
