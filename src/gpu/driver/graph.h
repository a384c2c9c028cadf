// Graphs: commands with dependencies, kept to be launched many times.
#pragma once

#include "gpu/driver/driver.h"

namespace cnuas::gpu::driver {

// These name the event itself, and so mean its latest record at each launch.
struct RecordEvent {
  cudaEvent_t event;
};
struct WaitForEvent {
  cudaEvent_t event;
};

using Nodes = std::span<const cudaGraphNode_t>;

// Safe to use from any thread.
class Graph {
 public:
  using Work = std::variant<Command, RecordEvent, WaitForEvent>;
  struct Node {
    std::shared_ptr<Session> session;
    Work work;
    std::vector<std::size_t> after;
  };

  Graph() = default;
  Graph(const Graph& other);

  // All refuse the nodes of another graph.
  cudaGraphNode_t add(Node node, Nodes after);
  void add_dependency(cudaGraphNode_t from, cudaGraphNode_t to);
  std::vector<cudaGraphNode_t> nodes() const;
  // Whether each of the first is one of the last, or comes before one.
  bool leads_to(Nodes first, Nodes last) const;
  // Until the graph, its executables and their launches have all ended.
  void keep(std::shared_ptr<void> object);

 private:
  friend class Executable;
  static std::uint64_t new_id();
  cudaGraphNode_t handle_of(std::size_t index) const;
  std::size_t index_of(cudaGraphNode_t node) const;

  std::uint64_t id_ = new_id();
  mutable std::mutex mutex_;
  std::vector<Node> nodes_;
  std::vector<std::shared_ptr<void>> kept_;
};

// A graph as it was when it was instantiated. Each branch has a stream, so branches run side by side.
class Executable {
 public:
  // Refuses a cycle.
  explicit Executable(const Graph& graph);

  void launch(const Stream& stream);
  // For later launches.
  void replace_kernel(cudaGraphNode_t node, KernelLaunch launch);

 private:
  std::size_t choose_branch(std::size_t index, const std::vector<std::size_t>& last_of_branches);

  std::mutex mutex_;
  Graph graph_;
  std::vector<std::size_t> order_, branch_of_;
  std::vector<Stream> branches_;
  Mark last_launch_;
};

Handles<cudaGraph_t, std::shared_ptr<Graph>>& graphs();

}  // namespace cnuas::gpu::driver
