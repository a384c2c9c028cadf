#include "gpu/ccl/schedule.h"

#include <algorithm>
#include <utility>

#include "gpu/link/arithmetic.h"

namespace cnuas::gpu::ccl {
namespace {

constexpr std::size_t kTreeWidth = 8;
// Up to here the count of hops matters more than the count of bytes.
constexpr std::size_t kLargestForTree = 32 << 10;
// A ring passes this much round at a time, so that a rank forwards data while it is still in its cache.
constexpr std::size_t kSliceBytes = 8 * link::kMaxPieceBytes;

void copy_unless_in_place(std::uint8_t* to, const std::uint8_t* from, std::size_t bytes) {
  if (to != from && bytes != 0) std::memmove(to, from, bytes);
}

}  // namespace

Planner::Planner(const std::vector<std::uint64_t>& fabrics, bool has_fast_path, int rank,
                 Algorithms algorithms)
    : rank_(rank), algorithms_(algorithms), has_fast_path_(has_fast_path) {
  std::vector<std::vector<int>> racks;
  for (int member = 0; member < std::ssize(fabrics); ++member) {
    const auto rack = std::find_if(racks.begin(), racks.end(), [&](const std::vector<int>& known) {
      return fabrics[member] != 0 && fabrics[known.front()] == fabrics[member];
    });
    (rack == racks.end() ? racks.emplace_back() : *rack).push_back(member);
  }
  can_offload_ = racks.size() == 1;

  // Each rack is a tree, and their roots are another.
  const auto join_as_tree = [&](const std::vector<int>& members) {
    for (std::size_t index = 1; index < members.size(); ++index) {
      const int parent = members[(index - 1) / kTreeWidth];
      if (members[index] == rank) parent_ = parent;
      if (parent == rank) children_.push_back(members[index]);
    }
  };
  std::vector<int> roots;
  for (const std::vector<int>& rack : racks) {
    ring_.insert(ring_.end(), rack.begin(), rack.end());
    roots.push_back(rack.front());
    join_as_tree(rack);
  }
  join_as_tree(roots);
  place_ = static_cast<int>(std::find(ring_.begin(), ring_.end(), rank) - ring_.begin());
}

Algorithm Planner::choose(const Signature& signature) const {
  const bool reduces = signature.kind == Kind::kAllReduce;
  const bool offloadable = can_offload_ && (reduces || signature.kind == Kind::kAllGather);
  const auto allows = [&](Algorithm algorithm) { return algorithms_.allows(signature.kind, algorithm); };
  const bool tree = reduces && allows(Algorithm::kTree), offload = offloadable && allows(Algorithm::kOffload);
  if (tree && signature.bytes() <= kLargestForTree) return Algorithm::kTree;
  // For two ranks the switch would save no frames.
  if (allows(Algorithm::kRing) && (has_fast_path_ || ranks() == 2)) return Algorithm::kRing;
  if (offload) return Algorithm::kOffload;
  return tree && !allows(Algorithm::kRing) ? Algorithm::kTree : Algorithm::kRing;
}

Schedule Planner::plan(const Operation& operation) {
  const Signature& signature = operation.signature;
  if (ranks() == 1) {
    copy_unless_in_place(operation.output, operation.input, signature.bytes());
    return {};
  }
  const Algorithm algorithm = choose(signature);
  // Ranks that disagree may choose different algorithms, or send nothing. So every collective goes up and
  // down the tree, if only with its signature, and none ends until all ranks have been seen to agree.
  tree_all_reduce(operation.input, operation.output, algorithm == Algorithm::kTree ? signature.bytes() : 0);
  if (algorithm == Algorithm::kRing && signature.count != 0) {
    switch (signature.kind) {
      case Kind::kAllReduce: ring_all_reduce(operation); break;
      case Kind::kAllGather: ring_all_gather(operation); break;
      case Kind::kReduceScatter: ring_reduce_scatter(operation); break;
      case Kind::kBroadcast: chain_broadcast(operation); break;
      default: chain_reduce(operation);
    }
  }
  return {std::exchange(steps_, {}), algorithm == Algorithm::kOffload};
}

int Planner::add(Step step) {
  steps_.push_back(step);
  return static_cast<int>(steps_.size()) - 1;
}

int Planner::send(const std::uint8_t* from, std::size_t bytes, int after) {
  return add({true, Channel::kRing, along_ring(1), from, nullptr, bytes, after});
}

int Planner::receive(std::uint8_t* to, const std::uint8_t* with, std::size_t bytes, int after) {
  return add({false, Channel::kRing, along_ring(-1), with, to, bytes, after});
}

// Children are added in a fixed order, so that a sum does not depend on which of them was first.
void Planner::tree_all_reduce(const std::uint8_t* input, std::uint8_t* output, std::size_t bytes) {
  int last = Step::kNone;
  for (const int child : children_)
    last = add({false, Channel::kTree, child, std::exchange(input, output), output, bytes, last});
  if (parent_ != Step::kNone) {
    last = add({true, Channel::kTree, parent_, input, nullptr, bytes, last});
    last = add({false, Channel::kTree, parent_, nullptr, output, bytes, last});
  }
  for (const int child : children_) add({true, Channel::kTree, child, output, nullptr, bytes, last});
}

// Each rank's slice goes round once to be summed, and once more to be handed out.
void Planner::ring_all_reduce(const Operation& operation) {
  const std::size_t total = operation.signature.bytes(), element = size_of(operation.signature.element);
  for (std::size_t start = 0; start < total; start += kSliceBytes * ranks()) {
    const std::size_t elements = std::min(total - start, kSliceBytes * ranks()) / element;
    const auto edge = [&](int slice) { return start + elements * slice / ranks() * element; };
    int last = Step::kNone;
    for (int hop = 0; hop < 2 * ranks() - 1; ++hop) {
      const int slice = along_ring(-hop);
      const std::size_t at = edge(slice), bytes = edge(slice + 1) - at;
      if (bytes == 0) continue;
      if (hop != 0)
        last = receive(operation.output + at, hop < ranks() ? operation.input + at : nullptr, bytes);
      if (hop != 2 * ranks() - 2) send((hop == 0 ? operation.input : operation.output) + at, bytes, last);
    }
  }
}

void Planner::ring_all_gather(const Operation& operation) {
  const std::size_t each = operation.signature.bytes();
  copy_unless_in_place(operation.output + rank_ * each, operation.input, each);
  for (std::size_t start = 0; start < each; start += kSliceBytes) {
    const std::size_t bytes = std::min(each - start, kSliceBytes);
    for (int hop = 0; hop < ranks(); ++hop) {
      std::uint8_t* slice = operation.output + along_ring(-hop) * each + start;
      const int last = hop == 0 ? Step::kNone : receive(slice, nullptr, bytes);
      if (hop != ranks() - 1) send(slice, bytes, last);
    }
  }
}

// Others' partial sums wait in scratch slices, each of which is filled again only as it is sent.
void Planner::ring_reduce_scatter(const Operation& operation) {
  const std::size_t each = operation.signature.bytes();
  scratch_.resize(2 * kSliceBytes);
  std::array<int, 2> last_user{Step::kNone, Step::kNone};
  std::size_t uses = 0;
  for (std::size_t start = 0; start < each; start += kSliceBytes) {
    const std::size_t bytes = std::min(each - start, kSliceBytes);
    const auto own_part = [&](int hop) { return operation.input + along_ring(-hop - 1) * each + start; };
    send(own_part(0), bytes, Step::kNone);
    for (int hop = 1; hop < ranks() - 1; ++hop) {
      const std::size_t slot = uses++ % 2;
      std::uint8_t* partial = &scratch_[slot * kSliceBytes];
      last_user[slot] = send(partial, bytes, receive(partial, own_part(hop), bytes, last_user[slot]));
    }
    receive(operation.output + start, own_part(ranks() - 1), bytes);
  }
}

void Planner::chain_broadcast(const Operation& operation) {
  const std::size_t bytes = operation.signature.bytes();
  const bool is_root = rank_ == operation.signature.root;
  if (is_root) copy_unless_in_place(operation.output, operation.input, bytes);
  const int last = is_root ? Step::kNone : receive(operation.output, nullptr, bytes);
  if (along_ring(1) != operation.signature.root) send(operation.output, bytes, last);
}

void Planner::chain_reduce(const Operation& operation) {
  const std::size_t total = operation.signature.bytes();
  const int root = operation.signature.root;
  scratch_.resize(2 * kSliceBytes);
  int last = Step::kNone;
  for (std::size_t start = 0; start < total; start += kSliceBytes) {
    const std::size_t bytes = std::min(total - start, kSliceBytes);
    const std::uint8_t* own = operation.input + start;
    if (rank_ == root) {
      receive(operation.output + start, own, bytes);
    } else if (along_ring(-1) == root) {
      send(own, bytes, Step::kNone);
    } else {
      last = send(scratch_.data(), bytes, receive(scratch_.data(), own, bytes, last));
    }
  }
}

}  // namespace cnuas::gpu::ccl
