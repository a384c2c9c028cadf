#include "predict/training/plan.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/spelling.h"
#include "predict/network/memory_need.h"

namespace cnuas::predict {

Grouping::Grouping(std::vector<Group> groups) : groups_(std::move(groups)) {
  for (std::uint32_t group = 0; group < groups_.size(); ++group) {
    for (std::uint32_t member = 0; member < groups_[group].size(); ++member)
      seats_.push_back({groups_[group].ranks[member], group, member});
  }
  std::sort(seats_.begin(), seats_.end(), [](const Seat& a, const Seat& b) { return a.rank < b.rank; });
}

Grouping::Seat Grouping::seat_of(NodeId rank) const {
  const auto seat =
      std::partition_point(seats_.begin(), seats_.end(), [&](const Seat& s) { return s.rank < rank; });
  CNUAS_CHECK(seat != seats_.end() && seat->rank == rank);
  return *seat;
}

std::string Operation::describe() const {
  return fmt::format("{} {} ({})", name_of(pattern), quote_word(name), place);
}

std::uint32_t Program::add(Step step, std::uint32_t after) {
  const auto number = static_cast<std::uint32_t>(steps.size());
  if (step.stream != Step::kNone) streams = std::max(streams, step.stream + 1);
  steps.push_back(std::move(step));
  if (after != Step::kNone) order(after, number);
  return number;
}

void Program::order(std::uint32_t first, std::uint32_t then) {
  steps[first].successors.push_back(then);
  ++steps[then].predecessors;
}

std::uint32_t servers_of(const Group& group, const Topology& topology) {
  std::set<std::uint32_t> servers;
  for (const NodeId rank : group.ranks) servers.insert(topology.server_of(rank));
  return static_cast<std::uint32_t>(servers.size());
}

Volume volume_of(const Operation& operation, const Group& group) {
  const std::int64_t members = group.size();
  const auto channels = std::max<std::int64_t>(1, std::ssize(group.rings));
  if (operation.nvls) return {2 * members * kNvlsChunks, operation.bytes / kNvlsChunks};
  switch (operation.pattern) {
    case Pattern::kSendRecv: return {1, operation.bytes};
    case Pattern::kAllToAll: return {members * (members - 1), operation.bytes / members};
    case Pattern::kBroadcast: return {channels * (members - 1), operation.bytes / channels};
    default: break;
  }
  return {channels * members * operation.ring_steps(group.size()), operation.bytes / members / channels};
}

namespace {

void check_program(const Plan& plan, const Program& program) {
  double slowest = 1;
  for (const auto& [rank, factor] : plan.compute_slowdown) slowest = std::max(slowest, factor);
  double total = 0;
  for (const Step& step : program.steps) total += static_cast<double>(step.duration) * slowest;
  if (total > static_cast<double>(kMaxDuration))
    throw InputError("a rank's compute times add up to more than the limit of {}", format_time(kMaxDuration));
}

// With PXN a rank has flows only to its own server, and to its own rail in each other one.
std::int64_t check_all_to_all(const Operation& operation, const std::vector<Group>& groups,
                              const Topology& topology, const NetworkSettings& network) {
  const std::int64_t members = groups.front().size();
  const bool relays = network.nccl && network.nccl->pxn && !operation.as_written;
  const std::int64_t servers = relays ? servers_of(groups.front(), topology) : members;
  const std::int64_t flows = std::ssize(groups) * members * (servers - 1 + members / servers - 1);
  if (flows > kMaxFlowsAtOnce) {
    throw InputError("{}: this all-to-all makes {} flows at once, past the limit of {}; use smaller groups",
                     operation.place, flows, kMaxFlowsAtOnce);
  }
  return flows;
}

void check_memory(const Operation& widest, std::int64_t messages, const Topology& topology,
                  const NetworkSettings& network) {
  const std::int64_t needed = memory_needed(topology, network, messages);
  if (const std::int64_t available = memory_available(); needed > available) {
    throw InputError(
        "{}: the run would be out of memory: {} messages at once need about {}, and {} is available; "
        "use smaller groups{}, or a larger machine",
        widest.place, messages, format_bytes(needed), format_bytes(available),
        network.queue_pairs > 1 ? " or fewer queue_pairs" : "");
  }
}

}  // namespace

double check_size(const Plan& plan, const Topology& topology, const NetworkSettings& network) {
  for (const Program& program : plan.programs) check_program(plan, program);
  double packets = 0;
  const Operation* widest = nullptr;
  std::int64_t most_at_once = 0;
  for (const Operation& operation : plan.operations) {
    const Transport& transport = network.transports[operation.transport];
    const std::vector<Group>& groups = plan.groups_of(operation);
    const Volume volume = volume_of(operation, groups.front());
    const std::int64_t members = groups.front().size();
    const bool split = operation.is_ring() || (operation.pattern == Pattern::kAllToAll && !operation.routing);
    const std::int64_t largest = split ? operation.bytes / members + members : operation.bytes;
    if (transport.packets_in(largest) > kMaxMessagePackets) {
      throw InputError("{}: a message of {} is past the limit of {} packets; use larger packets",
                       operation.place, format_bytes(largest), kMaxMessagePackets);
    }
    const std::int64_t messages = volume.messages * std::ssize(groups);
    // A ring's member has one message open on each channel.
    const std::int64_t at_once =
        operation.pattern == Pattern::kAllToAll
            ? check_all_to_all(operation, groups, topology, network)
            : std::ssize(groups) * members * std::max<std::int64_t>(1, std::ssize(groups.front().rings));
    if (at_once > most_at_once) widest = &operation;
    most_at_once = std::max(most_at_once, at_once);
    packets += static_cast<double>(messages) * static_cast<double>(transport.packets_in(volume.bytes));
  }
  if (widest != nullptr) check_memory(*widest, most_at_once, topology, network);
  return packets;
}

}  // namespace cnuas::predict
