#include "gpu/driver/graph.h"

#include <algorithm>

#include "gpu/driver/capture.h"
#include "gpu/driver/events.h"

namespace cnuas::gpu::driver {
namespace {

// Each has a thread while it is busy. Further branches share these.
constexpr std::size_t kMostBranches = 32;

}  // namespace

Handles<cudaGraph_t, std::shared_ptr<Graph>>& graphs() {
  static auto& only = *new Handles<cudaGraph_t, std::shared_ptr<Graph>>("graph");
  return only;
}

std::uint64_t Graph::new_id() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

Graph::Graph(const Graph& other) {
  const std::lock_guard lock(other.mutex_);
  nodes_ = other.nodes_;
  kept_ = other.kept_;
}

cudaGraphNode_t Graph::handle_of(std::size_t index) const {
  return reinterpret_cast<cudaGraphNode_t>(id_ << 32 | index);
}

std::size_t Graph::index_of(cudaGraphNode_t node) const {
  const std::uint64_t index = address_of(node) - (id_ << 32);
  if (index >= nodes_.size()) refuse(cudaErrorInvalidValue, "a node is not one of this graph's");
  return index;
}

cudaGraphNode_t Graph::add(Node node, Nodes after) {
  const std::lock_guard lock(mutex_);
  for (cudaGraphNode_t earlier : after) node.after.push_back(index_of(earlier));
  nodes_.push_back(std::move(node));
  return handle_of(nodes_.size() - 1);
}

void Graph::add_dependency(cudaGraphNode_t from, cudaGraphNode_t to) {
  const std::lock_guard lock(mutex_);
  std::vector<std::size_t>& after = nodes_[index_of(to)].after;
  if (from == to || std::ranges::count(after, index_of(from)) != 0)
    refuse(cudaErrorInvalidValue, "the dependency exists already, or is of a node on itself");
  after.push_back(index_of(from));
}

std::vector<cudaGraphNode_t> Graph::nodes() const {
  const std::lock_guard lock(mutex_);
  std::vector<cudaGraphNode_t> all(nodes_.size());
  for (std::size_t index = 0; index < all.size(); ++index) all[index] = handle_of(index);
  return all;
}

void Graph::keep(std::shared_ptr<void> object) {
  const std::lock_guard lock(mutex_);
  kept_.push_back(std::move(object));
}

bool Graph::leads_to(Nodes first, Nodes last) const {
  const std::lock_guard lock(mutex_);
  std::vector<bool> is_reached(nodes_.size());
  std::vector<std::size_t> pending;
  for (cudaGraphNode_t node : last) pending.push_back(index_of(node));
  while (!pending.empty()) {
    const std::size_t index = pending.back();
    pending.pop_back();
    if (!is_reached[index])
      pending.insert(pending.end(), nodes_[index].after.begin(), nodes_[index].after.end());
    is_reached[index] = true;
  }
  return std::ranges::all_of(first, [&](cudaGraphNode_t node) { return is_reached[index_of(node)]; });
}

Executable::Executable(const Graph& graph) : graph_(graph), branch_of_(graph_.nodes_.size()) {
  graph_.id_ = graph.id_;
  const std::vector<Graph::Node>& nodes = graph_.nodes_;
  std::vector<std::size_t> unmet(nodes.size()), last_of_branches;
  std::vector<std::vector<std::size_t>> later(nodes.size());
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    for (const std::size_t earlier : nodes[index].after) later[earlier].push_back(index);
    if ((unmet[index] = nodes[index].after.size()) == 0) order_.push_back(index);
  }
  for (std::size_t done = 0; done < order_.size(); ++done) {
    const std::size_t index = order_[done];
    branch_of_[index] = choose_branch(index, last_of_branches);
    last_of_branches.resize(branches_.size());
    last_of_branches[branch_of_[index]] = index;
    for (const std::size_t next : later[index]) {
      if (--unmet[next] == 0) order_.push_back(next);
    }
  }
  if (order_.size() != nodes.size()) refuse(cudaErrorInvalidValue, "the graph has a cycle");
}

std::size_t Executable::choose_branch(std::size_t index, const std::vector<std::size_t>& last_of_branches) {
  const Graph::Node& node = graph_.nodes_[index];
  for (const std::size_t earlier : node.after) {
    const std::size_t branch = branch_of_[earlier];
    if (last_of_branches[branch] == earlier && branches_[branch].session == node.session) return branch;
  }
  for (std::size_t tried = 0; branches_.size() >= kMostBranches && tried < branches_.size(); ++tried) {
    if (const std::size_t branch = (index + tried) % branches_.size();
        branches_[branch].session == node.session)
      return branch;
  }
  branches_.push_back(node.session->new_stream(false));
  return branches_.size() - 1;
}

void Executable::launch(const Stream& stream) {
  refuse_if_captured(stream, "a graph cannot be launched in a stream that is being captured");
  const std::lock_guard lock(mutex_);
  for (const Stream& branch : branches_) {
    if (the_driver().session(branch.session->context()) != branch.session)
      refuse(cudaErrorInvalidResourceHandle, "the graph is from before a cudaDeviceReset");
  }
  std::vector<Stream> streams = branches_;
  if (!streams.empty() && streams[0].session == stream.session) streams[0] = stream;
  const auto wait = [](const Stream& waiter, const Mark& mark) {
    if (mark.queue != waiter.queue) waiter.session->submit(waiter, WaitForMark{mark});
  };
  // Launches of one executable never overlap.
  const Mark start = stream.session->submit(stream, WaitForMark{last_launch_});
  for (const Stream& branch : streams) wait(branch, start);
  std::vector<Mark> ends(order_.size());
  for (const std::size_t index : order_) {
    const Graph::Node& node = graph_.nodes_[index];
    const Stream& branch = streams[branch_of_[index]];
    for (const std::size_t earlier : node.after) wait(branch, ends[earlier]);
    if (const auto* command = std::get_if<Command>(&node.work)) branch.session->submit(branch, *command);
    if (const auto* record = std::get_if<RecordEvent>(&node.work)) record_event(record->event, branch);
    if (const auto* event = std::get_if<WaitForEvent>(&node.work)) wait_for_event(branch, event->event);
    ends[index] = {branch.queue, branch.queue->last()};
  }
  for (const Stream& branch : streams) wait(stream, {branch.queue, branch.queue->last()});
  last_launch_ = stream.session->submit(stream, Cleanup{[kept = graph_.kept_] {}});
}

void Executable::replace_kernel(cudaGraphNode_t node, KernelLaunch launch) {
  const std::lock_guard lock(mutex_);
  Graph::Node& found = graph_.nodes_[graph_.index_of(node)];
  auto* old = std::get_if<KernelLaunch>(std::get_if<Command>(&found.work));
  if (old == nullptr || found.session != the_driver().session())
    refuse(cudaErrorInvalidValue, "the node is not a kernel's, or is another device's");
  *old = std::move(launch);
}

}  // namespace cnuas::gpu::driver
